"""Any text gives a model that replays to itself, or one of our errors, and never runs code."""

import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from glmfast.data import as_table
from glmfast.errors import DataError, FormulaError
from glmfast.formula import build, parse
from glmfast.formula.functions import FUNCTIONS

DATA = pd.DataFrame(
    {
        "y": [1.0, 0, 2, 5, 3, 1, 0, 4],
        "x": [0.5, -1, 2, 0, np.nan, 1, 1e150, 3],
        "z": np.linspace(1, 2, 8, dtype=np.float32),
        "k": np.array([1, 2, 3, 200] * 2, np.uint8),
        "a": ["p", "q", None, "r"] * 2,
        "b": pd.Categorical([1, 1, 2, 2] * 2, [2, 1, 3]),
        "f": [True, False] * 4,
    }
)
CONSTANTS = ["0", "1", "2", "3", "0.5", "-1", "1e400", "(0/0)", "'p'", "''", "TRUE", "F", "NULL"]
CONSTANTS += ["c()", "c(1, 2)", "c('p', 'q')", "0:3", "pi", "sum", "poly", "Treatment('q')", "."]
CONSTANTS += ["NA", "(0, 2)", "[[1], [0]]", "Sum(-1)", "Poly([1, 2, 4])", "contr.SAS(3)", "Diff"]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "%/%", "==", "!=", "<", ">=", "&", "|"]
WITH_OPTIONS = [name for name, function in FUNCTIONS.items() if len(function.parameters) > 2]


def expression(rng, depth):
    kind = rng.random()
    if depth == 0 or kind < 0.25:
        return rng.choice(CONSTANTS if rng.random() < 0.25 else list(DATA))
    if kind < 0.5:
        text = f"{expression(rng, depth - 1)} {rng.choice(OPERATORS)} {expression(rng, depth - 1)}"
        return rng.choice(["{}", "({})", "I({})", "I({})", "offset({})"]).format(text)
    name = rng.choice(WITH_OPTIONS if kind < 0.8 else list(FUNCTIONS))
    arguments = [expression(rng, depth - 1)]
    for parameter in FUNCTIONS[name].parameters[1:]:
        if rng.random() < 1.2 / len(FUNCTIONS[name].parameters):
            value = rng.choice(CONSTANTS) if rng.random() < 0.8 else expression(rng, depth - 1)
            arguments.append(f"{parameter}={value}" if parameter.isidentifier() else value)
    return f"{name.strip('(')}({', '.join(arguments)})"


def random_formula(rng):
    response = "y" if rng.random() < 0.9 else expression(rng, 2)
    text = list(f"{response} ~ {expression(rng, rng.randint(1, 3))}")
    while rng.random() < 0.2:
        start = rng.randrange(len(text) + 1)
        text[start : start + rng.randint(0, 2)] = rng.choice("()[]`'\"\\~=,.$%e1 \n\0é²\ud800")
    return "".join(text)


@pytest.mark.filterwarnings("ignore::glmfast.LevelWarning")
@pytest.mark.parametrize("seed", range(4))
def test_random_formulas(seed):
    rng = random.Random(seed)
    table = as_table(DATA)
    n_models = 0
    for _ in range(700):
        text = random_formula(rng)
        try:
            frame = build(parse(text), table)
        except FormulaError, DataError:
            continue
        n_models += 1
        kept = table if frame.rows is None else table.take(frame.rows)
        for matrix, spec in zip(frame.matrices, frame.specs, strict=True):
            fitted = matrix.to_sparse().toarray()
            replayed, _, missing = spec.replay(kept)
            assert fitted.shape == (kept.n_rows, len(spec.names)), text
            assert np.isfinite(fitted).all(), text
            assert missing is None, text
            assert_allclose(replayed.to_sparse().toarray(), fitted, rtol=1e-12, err_msg=text)
    assert n_models > 100


@pytest.mark.parametrize(
    "code", ["open({}, 'w')", "I(open({}, 'w'))", "np.save({}, x)", "x.tofile({})", "`open({})`"]
)
def test_python_is_not_run(tmp_path, code):
    with pytest.raises(FormulaError):
        build(parse("y ~ " + code.format(repr(str(tmp_path / "made")))), as_table(DATA))
    assert not list(tmp_path.iterdir())
