"""A file that is truncated, altered, foreign, newer or forged gets a clear error."""

import contextlib
import copy
import hashlib
import json
import pickle

import numpy as np
import pytest
from models import BY_NAME

import glmfast as gf

DATA = BY_NAME["poisson-log"].data(200)
DATA["y"] *= DATA.copies > 1


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.json"
    gf.glm("y ~ ns(x, 2) + a", DATA, family="poisson").save(path)
    return path


def forge(path, document):
    """With the checksum that docs/saving.md defines."""
    document = {key: value for key, value in document.items() if key != "sha256"}
    text = json.dumps(document, sort_keys=True, separators=(",", ":"))
    path.write_text(json.dumps(document | {"sha256": hashlib.sha256(text.encode()).hexdigest()}))


def test_truncated(path):
    text = path.read_bytes().rstrip()
    for length in [*range(1, len(text), 23), len(text) - 1]:
        path.write_bytes(text[:length])
        with pytest.raises(gf.DataError, match=r"model.json.*truncated"):
            gf.load(path)


@pytest.mark.parametrize(("old", "new"), [('"q"', '"s"'), ("200", "201"), ('"sha256"', '"sha"')])
def test_altered(path, old, new):
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(gf.DataError, match="altered or damaged"):
        gf.load(path)


def test_reformatting_is_no_alteration(path):
    params = gf.load(path).params
    text = json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True)
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert gf.load(path).params.equals(params)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"x,y\n1,2", "not a model"),
        (pickle.dumps({}), "not a model"),
        (b'{"format": "other", "version": 1}', "not a model"),
        (b'{"a": NaN}', "valid JSON"),
        (b'{"a": "\xff"}', "valid JSON"),
        (b'{"a":' + b"[" * 200_000, "valid JSON"),
        (b'{"a":' + b"9" * 200_000 + b"}", "valid JSON"),
        (b'{"format": "glmfast", "version": 99, "written_by": "9.0"}', "newer glmfast '9.0'"),
    ],
    ids=range(9),
)
def test_other_files(path, content, message):
    path.write_bytes(content)
    with pytest.raises(gf.DataError, match=message):
        gf.load(path)


def test_unknown_kinds_and_fields(path):
    document = json.loads(path.read_text())
    forge(path, document | {"kind": "forest"})
    with pytest.raises(gf.DataError, match="unknown kind of model, 'forest'"):
        gf.load(path)
    document["content"]["model"]["family"]["scale"] = 2
    forge(path, document)
    with pytest.raises(gf.DataError, match=r"content.model.family has the unknown field 'scale'"):
        gf.load(path)


def test_an_expression_runs_no_code(path):
    document = json.loads(path.read_text())
    mark = path.with_name("mark")
    expression = f"open({str(mark)!r}, 'w')"
    document["content"]["model"]["columns"]["offsets"] = [{"expression": expression}]
    forge(path, document)
    with pytest.raises(gf.FormulaError, match="cannot call 'open'"):
        gf.load(path).predict(DATA)
    assert not mark.exists()


@pytest.mark.parametrize(
    ("name", "n_levels", "n_variables"), [("a" * 100_000, 50_000, 1), ("a", 100, 30)], ids=range(2)
)
def test_a_small_file_cannot_ask_for_a_vast_model(path, name, n_levels, n_variables):
    document = json.loads(path.read_text())
    factor = {"levels": list(range(n_levels)), "coding": "sum", "reference": None}
    document["content"]["model"]["columns"] |= {
        "variables": [factor | {"column": f"{name}{k}"} for k in range(n_variables)],
        "terms": [list(range(n_variables))],
    }
    forge(path, document)
    with pytest.raises(gf.DataError, match="limit"):
        gf.load(path)


def places(value, route=()):
    keys = value if isinstance(value, dict) else range(len(value))[:8]
    for key in keys:
        yield (*route, key)
        is_vector = isinstance(value, list) and not isinstance(value[key], dict)
        if isinstance(value[key], dict | list):
            yield from places(value[key], (*route, key))
        if is_vector:
            return


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::glmfast.GlmfastWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ ns(x, 2) + poly(z, 2) + cut(w, 2) + scale(o) + I(2*o)", {"cov": "HC1"}),
        ("y ~ C(a, ref='q') * x | z", {"family": gf.ZeroInflated("negative_binomial")}),
        ("a ~ x", {"family": "multinomial"}),
        ("I(x > 0) ~ x", {"family": "binomial"}),
    ],
)
def test_any_forged_field_gives_a_model_or_our_own_error(path, formula, options):
    gf.glm(formula, DATA, **options).save(path)
    document = json.loads(path.read_text())
    rng, rows = np.random.default_rng(0), DATA[:3]
    values = [None, True, -1, 0, 7, 1e300, 10**30, "", "nan", "x", "bs(x)", [], [0], [[]], {}]
    n_refused = 0
    for *route, key in places(document["content"], ("content",)):
        for choice in rng.choice(len(values), 4, replace=False):
            parent = forged = copy.deepcopy(document)
            for step in route:
                parent = parent[step]
            parent[key] = values[choice]
            forge(path, forged)
            try:
                fit = gf.load(path)
            except gf.DataError:
                n_refused += 1
                continue
            with contextlib.suppress(gf.GlmfastError):
                assert "Estimate" in str(fit.summary())
                assert len(fit.predict(rows)) == 3
    assert n_refused > 100
