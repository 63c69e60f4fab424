"""Tests of terms and hypotheses, and comparisons between results."""

from collections.abc import Sequence
from typing import Any, Literal

import pandas as pd

from glmfast.errors import DataError
from glmfast.inference import criteria, nested, refit_tests, wald
from glmfast.interface.result import GlmResult, record_of


def lrtest(*fits: GlmResult) -> pd.DataFrame:
    """Test each model against the one before it.

    The statistic is the fall in deviance, or F with the largest model's dispersion where the family
    estimates one. Where theta or a power is estimated, it is twice the gain in log-likelihood; a
    Poisson against a negative binomial uses the boundary mixture. The models may come in any order,
    but each must be nested in its neighbour or contain it, and all must be fitted to the same rows.
    Fits with a sandwich get Rao and Scott's correction.

    Returns
    -------
    DataFrame
        A row for each model, with the columns `model`, `df_resid`, `deviance`, `df`, `statistic`,
        `pvalue` and `test`, and `loglik` where that is what is compared.

    Examples
    --------
    >>> import glmfast as gf
    >>> data = {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}
    >>> fits = [gf.glm(formula, data, family="poisson") for formula in ["y ~ 1", "y ~ x"]]
    >>> print(gf.lrtest(*fits).round(3).iloc[:, :-1])
       model  df_resid  deviance   df  statistic  pvalue
    0  y ~ 1         3     5.567  NaN        NaN     NaN
    1  y ~ x         2     1.381  1.0      4.186   0.041
    """
    if len(fits) < 2 or not all(isinstance(fit, GlmResult) for fit in fits):
        raise DataError("lrtest needs two or more results of glm, each as its own argument")
    return nested.lrtest([fit.record for fit in fits])


def anova(fit: GlmResult) -> pd.DataFrame:
    """Test each term against the model of the terms before it.

    The statistic is that of `lrtest`. An estimated theta, precision or power is estimated again in
    each refit.

    Returns
    -------
    DataFrame
        A row for the null model and one for each term, with the columns `df_resid`, `deviance`,
        `df`, `statistic`, `pvalue` and `test`, and `loglik` where that is what is compared.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
    >>> print(gf.anova(fit).round(3).iloc[:, :-1])
            df_resid  deviance   df  statistic  pvalue
    (null)         3     5.567  NaN        NaN     NaN
    x              2     1.381  1.0      4.186   0.041
    """
    return refit_tests.anova(record_of(fit, "anova"))


def drop1(fit: GlmResult, terms: str | Sequence[Any] | None = None) -> pd.DataFrame:
    """Test each term by leaving it out of the full model.

    Parameters
    ----------
    terms : str or list, optional
        By default, every term that no interaction contains. A named term that some do
        contain is tested in the model without those, which is a test of type II.

    Returns
    -------
    DataFrame
        A row for the full model and one for each term, with the columns of `anova` and `aic`.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
    >>> print(gf.drop1(fit).round(3).iloc[:, :-1])
            df_resid  deviance     aic   df  statistic  pvalue
    (full)         2     1.381  17.661  NaN        NaN     NaN
    x              3     5.567  19.847  1.0      4.186   0.041
    """
    return refit_tests.drop1(record_of(fit, "drop1"), terms)


def wald_test(fit: GlmResult, hypothesis: Any = None, value: Any = 0.0) -> pd.DataFrame:
    """Test that some coefficients, or combinations of them, all equal `value`.

    It uses the fit's covariance, robust or not, and needs no training rows. The statistic is
    chi-squared, or F where the family estimates a dispersion or the fit has clusters. A term inside
    an interaction is tested as if that were not there (type II), so no reference level matters.

    Parameters
    ----------
    hypothesis : str, list of str or matrix, optional
        Terms or coefficients by name, tested together; or a matrix with a column for each
        coefficient, which as a frame or dict need only name those that it uses. By default each
        term is tested in a row of its own, with NaN where it has no test.
    value : float or vector

    Returns
    -------
    DataFrame
        The columns `df`, `statistic`, `pvalue` and `test`.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
    >>> print(gf.wald_test(fit, "x").round(3))
        df  statistic  pvalue         test
    x  1.0      3.621   0.057  chi-squared
    """
    return wald.wald_test(record_of(fit, "wald_test"), hypothesis, value)


def compare(*fits: GlmResult, criterion: Literal["aic", "aicc", "bic"] = "aic") -> pd.DataFrame:
    """Compare models, nested or not, by their information criteria.

    Returns
    -------
    DataFrame
        A row for each model, in the order given: `model`, `family`, `df` (its parameters),
        `loglik`, `aic`, `aicc` and `bic`, then by `criterion` its distance `delta` from the best
        and its Akaike `weight`.

    Examples
    --------
    >>> import glmfast as gf
    >>> data = {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}
    >>> fits = [gf.glm(formula, data, family="poisson") for formula in ["y ~ 1", "y ~ x"]]
    >>> gf.compare(*fits)["weight"].round(2).tolist()
    [0.25, 0.75]
    """
    if not fits or not all(isinstance(fit, GlmResult) for fit in fits):
        raise DataError("compare needs results of glm, each as its own argument")
    return criteria.compare([fit.record for fit in fits], criterion)
