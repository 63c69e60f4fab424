"""Files that earlier releases wrote open whole. If these fail, mend the reader, not the files."""

import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from r_reference import assert_matches, dataset, new_rows, recorded
from saved_models import FROM_R, IN_VERSION_1, OTHERS, SAVED, fit_afresh
from scipy import stats

import glmfast as gf
from glmfast.storage.envelope import VERSION


def each(names):
    files = [file for name in names for file in sorted(SAVED.glob(f"version-*/{name}.json"))]
    return pytest.mark.parametrize("file", files, ids=lambda f: f"{f.parent.name}-{f.stem}")


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_every_version_has_its_files(version):
    files = list(SAVED.glob(f"version-{version}/*.json"))
    assert {file.stem for file in files} >= (IN_VERSION_1 if version == 1 else {*FROM_R, *OTHERS})
    assert {json.loads(file.read_text())["version"] for file in files} == {version}


@each(FROM_R)
def test_r_s_numbers(file):
    fit, case = gf.load(file), FROM_R[file.stem]
    for name, expected in (case["by_term"] | case["scalars"]).items():
        assert_matches(getattr(fit, name), expected, name)
    predicted = fit.predict(new_rows(case["model"]["data"]))
    if "classes" in case:
        assert_matches(predicted[case["classes"]], case["probabilities"], "probabilities")
    else:
        assert_matches(predicted, case.get("mean") or case["predictions"]["response"], "mean")


@each([*FROM_R, *OTHERS])
def test_it_takes_its_rows_back_and_equals_a_new_fit(file):
    loaded, fresh = gf.load(file), fit_afresh(file.stem)
    if file.stem in FROM_R:
        model = FROM_R[file.stem]["model"]
        weights = {key: model[key] for key in ["weights", "freq_weights"] if key in model}
        whole = loaded.with_data(dataset(model["data"]), **weights)
    else:
        arguments, options = OTHERS[file.stem]
        given = arguments()[1:] if loaded.formula else arguments()
        whole = loaded.with_data(*given, weights=options.get("weights"))
    assert_allclose(whole.fitted, fresh.fitted, rtol=1e-6, atol=1e-9)
    assert loaded.params.index.equals(fresh.params.index)
    if (file.parent.name, file.stem) == ("version-1", "clustered"):  # its tests counted rows
        assert_allclose(loaded.cov, fresh.cov, rtol=1e-5)
        assert_allclose(loaded.pvalues, 2 * stats.t.sf(abs(fresh.statistics), fresh.df_resid), 1e-5)
    else:
        assert_allclose(loaded.tidy(), fresh.tidy(), rtol=1e-5, atol=1e-9)
        assert loaded.summary().model == fresh.summary().model
    assert loaded.summary().notes == fresh.summary().notes
    # lrtest compares these.
    assert loaded.record.figures.fingerprint == fresh.record.figures.fingerprint


@each(["array", "frame", "robust"])
def test_least_squares(file):
    fit, rows = gf.load(file), new_rows("trees")[["Girth", "Height"]]
    expected = recorded("glm.json", "fits")["gaussian-identity"]["predictions"]["response"]
    assert_matches(fit.predict(rows), expected, "mean")
    if file.stem == "robust":
        trees = dataset("trees")
        X = np.c_[np.ones(len(trees)), trees[["Girth", "Height"]]]
        influence = np.linalg.pinv(X) * (trees.Volume - fit.predict(trees)).to_numpy()
        assert_allclose(fit.cov, influence @ influence.T, rtol=1e-8)


@each(["separated", "boundary", "firth", "theta", "hurdle-separated"])
def test_one_factor_gives_the_means_of_its_groups(file):
    sprays = OTHERS[file.stem][0]()[1]
    counts = sprays.groupby("spray")["count"]
    extra = 0.5 if file.stem == "firth" else 0
    expected = (counts.transform("sum") + extra) / counts.transform("size")
    assert_allclose(gf.load(file).predict(sprays), expected, rtol=1e-8)


@each(["array"])
def test_the_sketch_is_the_one_that_the_manual_defines(file):
    def key(i):
        return (i * i * 0x9E3779B97F4A7C15 % 2**64 >> 11) / 2**53 - 0.5

    def value(x):
        size = sum(map(abs, x)) or 1
        return sum(key(i) * v for i, v in enumerate(x, 1)) / size + math.log(size)

    X, y = OTHERS["array"][0]()
    zeros, ones = 0 * y, 0 * y + 1
    groups = {
        "response": [y],
        "weights": [ones] * 2,
        "offsets": [zeros],
        "predictors": [zeros, *X.T],
    }
    for name, stored in json.loads(file.read_text())["content"]["sketch"].items():
        expected = sum((1 + key(j)) * value(x) for j, x in enumerate(groups[name], 1))
        assert stored == pytest.approx(expected, abs=1e-13)
