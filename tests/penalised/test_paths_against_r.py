"""Paths against tightly converged glmnet, as recorded by tests/reference/paths.R."""

import numpy as np
import pytest
from r_reference import dataset, fit_case, recorded

CASES = recorded("paths.json", "paths")


def fit_path(case, **changes):
    return fit_case(case, "glm_path", **case.get("options", {}), **changes)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("given", [False, True], ids=["own alphas", "given alphas"])
def test_path_matches_glmnet(name, given):
    case = CASES[name]
    path = fit_path(case, alphas=case["alphas"] if given else None)
    steps = slice(None) if given else case["steps"]
    np.testing.assert_allclose(path.alphas[steps], case["alphas"], rtol=1e-6)
    expected = np.array(case["params"])
    error = abs(path.params.to_numpy()[steps] - expected)
    assert (error <= 1e-4 * np.minimum(abs(expected).max(axis=0), 1) + 1e-15).all()
    explained = path.deviance_explained.iloc[steps]
    np.testing.assert_allclose(explained, case["deviance_explained"], atol=1e-6)
    assert path.n_nonzero.iloc[steps].tolist() == case["n_nonzero"]


@pytest.mark.parametrize("name", [name for name in CASES if "folds" in CASES[name]])
def test_cross_validation_matches_glmnet(name):
    case = CASES[name]
    labels = np.arange(len(dataset(case["model"]["data"]))) % case["folds"]
    path = fit_path(case, alphas=case["alphas"], cv=labels)
    np.testing.assert_allclose(path.cv_deviance, case["cv_deviance"], rtol=1e-5)
    np.testing.assert_allclose(path.cv_std_error, case["cv_std_error"], rtol=1e-4)
    assert (path.best_alpha, path.alpha_1se) == (case["best_alpha"], case["alpha_1se"])
