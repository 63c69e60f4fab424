"""Links and variances written in Python give R's numbers, which tests/reference/custom.R has."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from r_reference import assert_matches, dataset, recorded

import glmfast as gf

LOGLOG = gf.CustomLink(
    "loglog",
    lambda mu: -np.log(-np.log(mu)),
    lambda eta: np.exp(-np.exp(-eta)),
    lambda eta: np.exp(-eta - np.exp(-eta)),
)
CUBE_ROOT = gf.CustomLink("cube root", np.cbrt, lambda eta: eta**3, lambda eta: 3 * eta**2)
OWN_LOG = gf.CustomLink("own log", np.log, np.exp, np.exp)
FAMILIES = {
    "binomial-loglog": gf.Binomial(LOGLOG),
    "trials-loglog": gf.Binomial(LOGLOG),
    "poisson-power": gf.Poisson(CUBE_ROOT),
    "gamma-power": gf.Gamma(CUBE_ROOT),
    "tweedie-power": gf.Tweedie(CUBE_ROOT, 1.5),
    "quasi-mu": gf.Quasi("log", variance=lambda mu: mu),
    "quasi-1.5": gf.Quasi("log", variance=lambda mu: mu**1.5),
    "quasi-mu^2": gf.Quasi(CUBE_ROOT, variance=np.square),
    "quasi-mu^3": gf.Quasi(variance=lambda mu: mu**3),
    "quasi-binary": gf.Quasi("logit", variance=lambda mu: mu * (1 - mu)),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_against_r(name):
    case = recorded("custom.json", "fits")[name]
    fit = gf.glm(case["formula"], dataset(case["data"]), family=FAMILIES[name], weights="copies")
    quantities = ["params", "std_errors", "deviance", "null_deviance"]
    for quantity in quantities + ["aic"] * (name != "tweedie-power"):
        assert_matches(getattr(fit, quantity), case[quantity], quantity)
    assert str(fit.family.link) in str(fit.summary())


def test_separation_and_aliasing_are_reported_as_with_the_built_in_link():
    formula, data = "Deaths ~ Temp + I(2 * Temp) + factor(Exposure == 1)", dataset("snails")
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        own, known = (gf.glm(formula, data, family=gf.Poisson(link)) for link in (OWN_LOG, "log"))
    for quantity in ["params", "std_errors", "deviance", "fitted"]:
        assert_allclose(getattr(own, quantity), getattr(known, quantity), 1e-6)


def test_a_maximum_at_the_edge_of_a_link_is_not_reported_as_ordinary():
    identity = gf.CustomLink("same", lambda mu: mu, lambda eta: eta, np.ones_like)
    with pytest.raises(gf.ConvergenceError):
        gf.glm(np.arange(6), [0, 0, 0, 3, 8, 12], family=gf.Poisson(identity))


@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("at", [0, 30, 700])
def test_one_exception_on_any_thread_surfaces(kind, at):
    calls, rng = itertools.count(), np.random.default_rng(0)

    def inverse(eta):
        if next(calls) == at:
            raise kind("mine")
        return np.exp(eta)

    family = gf.Poisson(gf.CustomLink("fragile", np.log, inverse, np.exp))
    with pytest.raises(kind, match="mine"):
        gf.glm(rng.normal(size=(60_000, 3)), rng.poisson(2, 60_000), family=family, n_threads=2)


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (gf.Poisson(gf.CustomLink("a", np.log, np.exp, lambda eta: 1 / eta)), "derivative"),
        (gf.Poisson(gf.CustomLink("b", np.log2, np.exp, np.exp)), "does not undo"),
        (gf.Quasi("log", variance=lambda mu: mu[:2]), "one real number for each"),
        (gf.Quasi("log", variance=np.square), "deviance of y = 0 is infinite"),
    ],
)
def test_bad_functions(family, message):
    with pytest.raises(gf.DataError, match=message):
        gf.glm([0, 0, 1, 1], [0, 3, 5, 7], family=family)


def test_a_given_deviance():
    def deviance(y, mu):
        return 2 * (y / mu - 1 + np.log(mu / np.where(y > 0, y, 0.01)))

    family = gf.Quasi("log", variance=np.square, deviance=deviance)
    assert_allclose(gf.glm([0, 0, 1, 1], [0, 3, 5, 7], family=family).predict([0, 1]), [1.5, 6])


def test_a_given_deviance_may_be_negative():
    def deviance(y, mu):
        return 2 * (y / mu - 1 + np.log(mu / np.where(y > 0, y, 1)))

    family = gf.Quasi("log", variance=np.square, deviance=deviance)
    data = {"x": np.repeat([0, 1], 3), "y": np.array([0, 0, 3, 0, 5, 7]) / 1000}
    rows, null = deviance(data["y"], np.repeat([0.001, 0.004], 3)), deviance(data["y"], 0.0025)
    small, fit = (gf.glm(formula, data, family=family) for formula in ("y ~ 1", "y ~ x"))
    assert rows.sum() < 0
    assert_allclose([fit.deviance, fit.null_deviance], [rows.sum(), null.sum()])
    assert_allclose(gf.lrtest(small, fit)["statistic"][1], (null - rows).sum() / fit.dispersion)
    assert_allclose(fit.residuals() ** 2, np.maximum(rows, 0))
    path = gf.glm_path("y ~ x", data, family=family, alphas=[0])
    assert_allclose([*path.deviance, path.null_deviance], [rows.sum(), null.sum()], 1e-6)
    assert path.deviance_explained.isna().all()


def test_a_given_deviance_is_measured_from_the_response():
    family = gf.Quasi("log", variance=lambda mu: mu, deviance=lambda y, m: 2 * (m - y * np.log(m)))
    x, y = [0, 1, 2, 3, 4], [0, 30, 11, 52, 47]
    fit, expected = (gf.glm(x, y, family=f) for f in (family, "quasipoisson"))
    assert_allclose([fit.deviance, fit.null_deviance], [expected.deviance, expected.null_deviance])
    assert_allclose(fit.residuals(), expected.residuals())


@pytest.mark.parametrize("y", [[1, 3, 2, 6], [-2, 1, -1, 2]])
def test_a_given_deviance_must_belong_to_the_variance(y):
    def family(scale):
        return gf.Quasi(variance=np.ones_like, deviance=lambda y, mu: scale * (y - mu) ** 2)

    assert_allclose(gf.glm(range(4), y, family=family(1)).deviance, gf.glm(range(4), y).deviance)
    with pytest.raises(gf.DataError, match="does not belong to the variance"):
        gf.glm(range(4), y, family=family(0.5))


def test_a_mean_that_equals_its_response_on_the_edge_has_no_deviance():
    family = gf.Quasi("logit", variance=lambda mu: mu * (1 - mu))
    assert family.unit_deviance([0.0, 1.0], [0.0, 1.0]).tolist() == [0, 0]
