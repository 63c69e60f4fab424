"""The kernel's branch-free elementary functions are good to a few ulp over their whole range."""

from functools import cache
from importlib import import_module

import mpmath
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

from glmfast.kernel import LEVELS

MOST_ULP = 4
LARGEST, SMALLEST = np.finfo(float).max, 5e-324
LAST_FINITE_EXP = 709.782712893384


def mills_ratio(z):
    if z > 1e6:  # mpmath's erfc overflows; the series' next term is 15 / z^7
        return 1 / z - 1 / z**3 + 3 / z**5
    return mpmath.ncdf(-z) / mpmath.npdf(z)


def even(low, high):
    return np.append(np.random.default_rng(0).uniform(low, high, 500), [low, high])


def octaves(low, high):
    return np.append(np.exp(even(np.log(low), np.log(high))[:-2]), [low, high])


def around(*points):
    """Where an argument reduction changes its branch."""
    return np.concatenate([np.nextafter(points, -inf), points, np.nextafter(points, inf)])


TINY = octaves(SMALLEST, 1.0)
POSITIVE = octaves(SMALLEST, LARGEST)
NEAR_ZERO = np.concatenate([octaves(1e-16, 0.99), -octaves(1e-16, 0.99)])
HALF_OCTAVES = around(*(np.arange(-8, 8) + 0.5) * np.log(2))
CASES = {
    "exp": (mpmath.exp, [even(-746, LAST_FINITE_EXP), even(-2, 2), NEAR_ZERO, HALF_OCTAVES]),
    "expm1": (
        mpmath.expm1,
        [even(-50, 50), even(700, LAST_FINITE_EXP), even(-2, 2), TINY, -TINY, HALF_OCTAVES],
    ),
    "log": (mpmath.log, [POSITIVE, even(0.4, 3), 1 + NEAR_ZERO, around(0.75, 1.5, 1e-300)]),
    "log1p": (mpmath.log1p, [POSITIVE, even(-0.99, 3), NEAR_ZERO, octaves(2e-16, 0.5) - 1]),
    "arccot": (
        lambda x: mpmath.acot(abs(x)),
        [POSITIVE, even(-6, 6), around(0.2, 0.67, 1, 1 / 0.67, 5)],
    ),
    "mills_ratio": (mills_ratio, [POSITIVE, even(0, 5), even(5, 50), octaves(50, 1e8)]),
}
SPECIAL = {
    "exp": {0: 1, -inf: 0, inf: inf, nan: nan, 709.79: inf, -745.2: 0, 1e300: inf, -1e300: 0},
    "expm1": {0: 0, -inf: -1, inf: inf, nan: nan, 709.79: inf, 1e300: inf, -1e300: -1},
    "log": {1: 0, 0: -inf, inf: inf, nan: nan, -1: nan, -SMALLEST: nan, -inf: nan},
    "log1p": {0: 0, -1: -inf, inf: inf, nan: nan, -1.5: nan, -inf: nan},
    "arccot": {0: np.pi / 2, 1: np.pi / 4, inf: 0, -inf: 0, nan: nan},
    "mills_ratio": {inf: 0, nan: nan},
}


@pytest.fixture(params=LEVELS)
def function(request):
    return import_module(f"glmfast.kernel.{request.param}").elementary_function


@cache
def exact_values(name):
    exact, ranges = CASES[name]
    x = np.concatenate(ranges)
    with mpmath.workdps(50):
        return x, np.array([float(exact(mpmath.mpf(value))) for value in x])


@pytest.mark.parametrize("name", CASES)
def test_accuracy(function, name):
    x, exact = exact_values(name)
    ulp = abs(function(name, x) - exact) / np.spacing(abs(exact))
    assert ulp.max() <= MOST_ULP, f"{ulp.max()} ulp at {x[ulp.argmax()]!r}"


@pytest.mark.parametrize("name", SPECIAL)
def test_special_values(function, name):
    assert_array_equal(function(name, list(SPECIAL[name])), list(SPECIAL[name].values()))
