"""Checks of a result for overdispersion, excess zeros and collinearity."""

import pandas as pd

from glmfast.arrays import FloatSeries
from glmfast.inference import checks, collinearity
from glmfast.interface.result import GlmResult, record_of


def check_overdispersion(fit: GlmResult) -> FloatSeries:
    """Test whether counts vary more than a Poisson, binomial or negative binomial model allows.

    Pearson's statistic is referred to a chi-squared that is scaled to have its variance. With large
    counts that is the usual test; with small ones the usual test rejects far too often.

    Returns
    -------
    Series
        `ratio`, which is `statistic` over `df` and about 1 under the model, and a one-sided
        `pvalue`.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ 1", {"y": [2, 30, 5, 3]}, family="poisson")
    >>> gf.check_overdispersion(fit).round(2).to_dict()
    {'ratio': 17.93, 'statistic': 53.8, 'df': 3.0, 'pvalue': 0.0}
    """
    return checks.check_overdispersion(record_of(fit, "check_overdispersion"))


def check_zeros(fit: GlmResult) -> FloatSeries:
    """Test whether there are more zeros than a Poisson or negative binomial model expects.

    Returns
    -------
    Series
        The `observed` and `expected` numbers and their `ratio`; a z `statistic`, which allows for
        the estimation of the coefficients and of theta; and a one-sided `pvalue`.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ 1", {"y": [0, 0, 0, 4, 3, 5]}, family="poisson")
    >>> gf.check_zeros(fit)[["observed", "expected"]].round(2).tolist()
    [3.0, 0.81]
    """
    return checks.check_zeros(record_of(fit, "check_zeros"))


def vif(fit: GlmResult) -> pd.DataFrame:
    """How far the other terms of its part inflate each term's variance.

    Returns
    -------
    DataFrame
        Fox and Monette's generalised `vif`, the term's `df`, and `se_factor`, which is
        `vif ** (1 / (2 * df))` and can be compared between terms.

    Examples
    --------
    >>> import glmfast as gf
    >>> data = {"a": [1, 2, 3, 4], "b": [1, 3, 2, 4], "y": [2, 1, 4, 6]}
    >>> gf.vif(gf.glm("y ~ a + b", data))["vif"].round(3).to_dict()
    {'a': 2.778, 'b': 2.778}
    """
    return collinearity.vif(record_of(fit, "vif"))
