"""The distributions behind quantile residuals and simulation, against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from glmfast.families import laws

MU, SHARE = np.array([1e-3, 0.7, 4, 30]), np.array([1e-6, 0.2, 0.5, 0.999])
SPREAD, TRIALS = np.array([0.3, 2, 0.05, 1]), np.array([7.0, 1, 60, 2])
COUNTS = [0, 1, 2, 7, 60]
CASES = {
    "poisson": (laws.poisson(MU), stats.poisson(MU), COUNTS),
    "negative_binomial": (laws.negative_binomial(MU, 2), stats.nbinom(2, 2 / (2 + MU)), COUNTS),
    "bernoulli": (laws.bernoulli(SHARE), stats.bernoulli(SHARE), [0, 1]),
    "binomial": (laws.binomial(SHARE, TRIALS), stats.binom(TRIALS, SHARE), COUNTS),
    "beta": (laws.beta(SHARE, MU), stats.beta(SHARE * MU, (1 - SHARE) * MU), [1e-9, 0.4, 0.9999]),
    "gaussian": (laws.gaussian(MU, SPREAD), stats.norm(MU, np.sqrt(SPREAD)), [-3, 4, 9]),
    "gamma": (laws.gamma(MU, SPREAD), stats.gamma(1 / SPREAD, scale=MU * SPREAD), [1e-4, 3, 90]),
}


@pytest.mark.parametrize("name", CASES)
def test_both_tails_keep_their_digits(name):
    law, expected, values = CASES[name]
    for value in values:
        y = np.full(4, float(value))
        assert_allclose([law.cdf(y), law.sf(y)], [expected.cdf(y), expected.sf(y)], rtol=1e-9)
