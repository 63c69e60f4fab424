"""A model of format 1 goes on reading its columns as it did when it was fitted."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from old_readings import CASES
from saved_models import SAVED

import glmfast as gf

pytestmark = pytest.mark.filterwarnings("ignore::glmfast.LevelWarning")


def load(name):
    return gf.load(SAVED / "version-1" / f"read-{name}.json")


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_it_predicts_and_takes_its_rows_back(name, is_saved_again, tmp_path):
    (first, second), _, means = CASES[name]
    fit, means = load(name), np.array(means, float)
    if is_saved_again:
        fit.save(tmp_path / "again.json")
        fit = gf.load(tmp_path / "again.json")
    assert_allclose(fit.predict(second if fit.formula else first), means)
    whole = fit.with_data(second) if fit.formula else fit.with_data(first, second)
    assert_allclose(whole.fitted, means[~np.isnan(means)])


@pytest.mark.parametrize(
    ("name", "text", "mean"),
    [
        ("blank-level", "", 2),
        ("blank-level", " ", 6),
        ("blank-compared", " ", 4),
        ("blank-present", "", 4),
    ],
)
def test_one_row_with_a_blank(name, text, mean):
    assert load(name).predict({"a": text}) == pytest.approx(mean)


def test_means_of_blank_levels():
    assert_allclose(load("blank-level").marginal_means("a")["fit"], [2, 6, 12])
