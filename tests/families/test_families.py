"""Links, variances, deviances and their derivatives, on arrays."""

import pickle

import mpmath
import numpy as np
import pytest
from joint_models import JOINT_MODELS
from models import LINKS, MODELS, every_model
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import glmfast as gf

# The distribution function of each link that maps the whole line onto probabilities, and 1 minus it
TAILS = {
    "logit": (lambda t: 1 / (1 + mpmath.exp(-t)), lambda t: 1 / (1 + mpmath.exp(t))),
    "probit": (mpmath.ncdf, lambda t: mpmath.ncdf(-t)),
    "cloglog": (lambda t: -mpmath.expm1(-mpmath.exp(t)), lambda t: mpmath.exp(-mpmath.exp(t))),
    "cauchit": (
        lambda t: mpmath.atan2(1, -t) / mpmath.pi,
        lambda t: mpmath.atan2(1, t) / mpmath.pi,
    ),
}
every_tail = pytest.mark.parametrize("name", TAILS)


def rows(model):
    """More than one block of responses, with a predictor for each."""
    rng = np.random.default_rng(0)
    signal = rng.uniform(-1, 1, 601)
    return model.draw(rng, signal), model.predictor(signal)


def derivative(function, eta):
    step = 1e-3 * np.ptp(eta)
    near, far = (function(eta + k * step) - function(eta - k * step) for k in (1, 2))
    return (8 * near - far) / (12 * step)


def assert_close_in_scale(values, expected, tolerance):
    """For terms that pass through zero."""
    assert_allclose(values, expected, rtol=0, atol=tolerance * abs(expected).max())


def test_the_list_of_models_has_every_family_and_link():
    exported = [getattr(gf, name) for name in dir(gf)]
    families = {kind for kind in exported if isinstance(kind, type) and issubclass(kind, gf.Family)}
    built_in = families - {gf.Family, gf.Quasi}  # a Quasi is what its user makes it
    assert {type(model.family) for model in [*MODELS, *JOINT_MODELS]} == built_in
    assert {model.family.link for model in MODELS} == set(gf.Link) == set(LINKS)


@every_model
def test_link_inverse_and_derivative(model):
    link, eta = model.family.link, rows(model)[1]
    assert_allclose(link.inverse(eta), model.link.mean(eta), rtol=1e-14)
    assert_close_in_scale(link(link.inverse(eta)), eta, 1e-14)
    assert_allclose(link.derivative(eta), model.link.slope(eta), rtol=1e-14)
    assert_allclose(link.derivative(eta), derivative(link.inverse, eta), rtol=1e-9)


@every_model
def test_variance_and_deviance(model):
    family, exact = model.family, model.distribution
    y, eta = rows(model)
    mu, weights = model.link.mean(eta), np.linspace(0, 2, len(y))
    assert_allclose(family.variance(mu), exact.variance(mu), rtol=1e-15)
    assert_close_in_scale(family.unit_deviance(y, mu), exact.unit_deviance(y, mu), 1e-14)
    assert_allclose(family.deviance(y, mu, weights), weights @ exact.unit_deviance(y, mu), 1e-13)


@every_model
def test_a_perfect_fit_has_no_deviance(model):
    y, eta = rows(model)
    values = np.append(y, model.link.mean(eta))
    rounding = 0 if "identity" in model.family.links else 1e-29  # of mu through the link and back
    assert_allclose(model.family.unit_deviance(values, values), 0, atol=rounding)


@every_model
def test_score_and_observed_curvature_are_derivatives_of_the_deviance(model):
    y, eta = rows(model)

    def term(name):
        return lambda eta: model.family.row_term(name, y, eta)

    exact = model.distribution.unit_deviance(y, model.link.mean(eta))
    assert_close_in_scale(term("deviance")(eta), exact, 1e-13)
    assert_close_in_scale(term("score")(eta), -derivative(term("deviance"), eta) / 2, 1e-8)
    assert_close_in_scale(term("observed")(eta), -derivative(term("score"), eta), 1e-8)


@every_model
def test_expected_curvature_is_the_observed_one_at_the_mean(model):
    y, eta = rows(model)
    mu = model.link.mean(eta)
    variance = model.distribution.variance(mu)
    information = model.link.slope(eta) ** 2 / variance
    assert_allclose(model.family.row_term("expected", y, eta), information, rtol=1e-13)
    assert_allclose(model.family.row_term("observed", mu, eta), information, rtol=1e-13)
    assert_close_in_scale(model.family.row_term("pearson", y, eta), (y - mu) ** 2 / variance, 1e-13)


@every_tail
def test_small_probabilities_survive_a_round_trip(name):
    link, p = gf.Link(name), np.logspace(-300, -0.31, 200)
    assert_allclose(link.inverse(link(p)), p, rtol=1e-12)


@every_tail
def test_quantiles(name):
    p = np.concatenate([np.linspace(0.001, 0.999, 200), 1 - np.logspace(-15, -3, 50)])
    assert_allclose(gf.Link(name)(p), LINKS[name].of_mean(p), rtol=1e-13, atol=1e-15)


@every_tail
def test_ends_of_the_probability_links(name):
    link = gf.Link(name)
    assert_array_equal(link([0, 1, nan, -0.1, 1.1]), [-inf, inf, nan, nan, nan])
    assert_array_equal(link.inverse([-inf, inf, nan]), [0, 1, nan])
    assert_array_equal(link.derivative([-inf, inf, nan]), [0, 0, nan])


@every_tail
@pytest.mark.parametrize("y", [0, 1])
def test_binomial_tails_are_not_clipped(name, y):
    eta = np.array([8, 20, 45, 300, 700]) * (-1.0 if y else 1.0)

    def loglik(t):
        return mpmath.log(TAILS[name][1 - y](t))

    family = gf.Binomial(name)
    with mpmath.workdps(400):  # the curvature is as small as exp(-700)
        exact = [list(mpmath.diffs(loglik, mpmath.mpf(t), 2, h=mpmath.mpf(1e-20))) for t in eta]
    expected = np.array(exact, float).T * [[-2], [1], [-1]]
    for term, values in zip(["deviance", "score"], expected, strict=False):
        assert_allclose(family.row_term(term, np.full(5, y), eta), values, rtol=1e-12)
    # The curvature only steers steps, so it is needed on the scale of the score.
    observed = family.row_term("observed", np.full(5, y), eta)
    assert_allclose((observed - expected[2]) / expected[1], 0, atol=1e-11)


def test_poisson_deviance_where_the_mean_underflows():
    deviance = gf.Poisson().row_term("deviance", np.array([3.0]), np.array([-1000.0]))
    assert_allclose(deviance, 2 * 3 * (np.log(3) + 1000 - 1), rtol=1e-14)


def test_poisson_deviance_of_large_counts_keeps_its_digits():
    y, mu = mpmath.mpf(10**9 + 30_000), mpmath.mpf(10**9)
    with mpmath.workdps(40):
        exact = float(2 * (y * mpmath.log(y / mu) - (y - mu)))
    assert_allclose(gf.Poisson().unit_deviance(float(y), float(mu)), exact, rtol=1e-10)


@every_model
def test_missing_values_stay_missing(model):
    y, eta = rows(model)
    assert np.isnan(model.family.link.inverse(nan))
    assert np.isnan(model.family.unit_deviance([nan, y[0]], [model.link.mean(eta[0]), nan])).all()


@pytest.mark.parametrize(
    ("family", "y", "mu"),
    [
        (gf.Binomial(), [1, 0, 2], [1.5, -1, 0.5]),
        (gf.Poisson(), [0, -1], [-1, 1]),
        (gf.Gamma(), [1, 0, -1], [-1, 1, 1]),
        (gf.InverseGaussian(), [1, -1], [-1, 1]),
    ],
    ids=["binomial", "poisson", "gamma", "inverse_gaussian"],
)
def test_there_is_no_deviance_outside_the_familys_range(family, y, mu):
    deviances = family.unit_deviance(y, mu)
    assert (np.isnan(deviances) | (deviances == inf)).all(), deviances


def test_arrays_keep_their_shape():
    family, mu = gf.Gamma("log"), np.arange(1, 13).reshape(3, 4).T[::2]
    assert_array_equal(family.variance(mu), mu**2.0, strict=True)
    assert_allclose(family.link(mu), np.log(mu), strict=True)
    assert family.unit_deviance(mu, [1.0, 2.0, 3.0]).shape == (2, 3)
    assert family.supports(mu).shape == (2, 3)
    assert family.link.inverse([]).shape == (0,)
    assert isinstance(family.link.inverse(0), float)
    assert isinstance(family.variance(2), float)


@pytest.mark.parametrize(
    ("family", "inside"),
    [
        (gf.Gaussian(), [-1, 0, 0.5, 1, 2]),
        (gf.Binomial(), [0, 0.5, 1]),
        (gf.Poisson(), [0, 0.5, 1, 2]),
        (gf.Gamma(), [0.5, 1, 2]),
        (gf.InverseGaussian(), [0.5, 1, 2]),
    ],
    ids=str,
)
def test_support(family, inside):
    y = np.array([nan, -inf, -1, 0, 0.5, 1, 2, inf])
    assert y[family.supports(y)].tolist() == inside


@every_model
def test_families_are_values(model):
    family = model.family
    assert pickle.loads(pickle.dumps(family)) == family
    assert type(family)(str(family.link), *filter(None, [family.shape])) in {family}
    assert sum(other.family == family for other in MODELS) == 1
    with pytest.raises(AttributeError):
        family.link = "log"
