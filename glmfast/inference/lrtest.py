"""The likelihood-ratio test of nested models."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from glmfast.errors import DataError
from glmfast.families import Family, Multinomial, NegativeBinomial
from glmfast.fitting.problem import Predictor
from glmfast.inference.refit import warn_of_robust
from glmfast.results.distributions import deviance_test
from glmfast.results.result import GlmResult

# A combination of columns is in another model's span if less than this share of it is left over.
_SPAN_TOLERANCE = 1e-7


def lrtest(*fits: GlmResult) -> pd.DataFrame:
    """Test each model against the one before it.

    The statistic is the fall in deviance, or F with the largest model's dispersion where the family
    estimates one. Where theta or a power is estimated, it is twice the gain in log-likelihood; a
    Poisson against a negative binomial uses the boundary mixture. The models may come in any order,
    but each must be nested in its neighbour or contain it, and all must be fitted to the same rows.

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
    names = model_names(fits)
    largest = max(fits, key=lambda fit: fit._n_parameters)
    tests: list[tuple[float, float, float, str]] = [(math.nan, math.nan, math.nan, "")]
    for pair in itertools.pairwise(zip(fits, names, strict=True)):
        (small, small_name), (large, large_name) = sorted(pair, key=lambda p: p[0]._n_parameters)
        _check_comparable(small, large, f"{small_name!r} and {large_name!r}")
        if not _may_be_nested(small, large):
            raise DataError(
                f"{small_name!r} is not nested in {large_name!r}: the larger model cannot "
                "reproduce the columns and offset of the smaller; compare them by AIC instead"
            )
        tests.append(nested_test(small, large, largest))
    warn_of_robust(largest, "lrtest")
    table = pd.DataFrame(tests, columns=["df", "statistic", "pvalue", "test"])
    table.insert(0, "model", names)
    table.insert(1, "df_resid", [fit.df_resid for fit in fits])
    table.insert(2, "deviance", [fit.deviance for fit in fits])
    if any(fit.family.shape is None for fit in fits):
        table.insert(3, "loglik", [fit.loglik for fit in fits])
    return table


def model_names(fits: tuple[GlmResult, ...]) -> list[str]:
    return [" ".join((fit.formula or f"model {k}").split()) for k, fit in enumerate(fits)]


def nested_test(
    small: GlmResult, large: GlmResult, largest: GlmResult
) -> tuple[float, float, float, str]:
    """The degrees of freedom, statistic, p-value and name of the test."""
    df, gain = float(large._n_parameters - small._n_parameters), likelihood_gain(small, large)
    if large.family.shape is not None and large.family.estimates_dispersion:
        return df, *deviance_test(gain, df, largest.dispersion, largest._test_df), "F"
    statistic, pvalue = deviance_test(gain, df, 1, math.inf)
    if not _is_at_edge(small.family, large.family):
        return df, statistic, pvalue, "chi-squared"
    # Half the time the larger model's estimate is on the boundary too.
    fewer = deviance_test(gain, df - 1, 1, math.inf)[1] if df > 1 else float(gain <= 1e-9)
    name = f"boundary mixture of chi-squared({df - 1:.0f}) and chi-squared({df:.0f})"
    return df, statistic, (pvalue + fewer) / 2, name


def likelihood_gain(small: GlmResult, large: GlmResult) -> float:
    """The fall in deviance, or where a shape is estimated twice the rise in log-likelihood."""
    if large.family.shape is None:
        return 2 * (large.loglik - small.loglik)
    return small.deviance - large.deviance


def _is_at_edge(small: Family, large: Family) -> bool:
    """Whether the smaller is the larger at theta = inf."""
    return large.shape is None and large.is_count and small == large.with_shape(math.inf)


def _are_families_nested(small: GlmResult, large: GlmResult) -> bool:
    inner, outer = small.family, large.family
    if isinstance(inner, Multinomial) and isinstance(outer, Multinomial):
        return True
    if type(inner) is type(outer) and inner.shape == outer.shape and _is_constant(small):
        return True
    frees_theta = isinstance(inner, NegativeBinomial) and outer == NegativeBinomial(inner.link)
    return inner == outer or frees_theta or _is_at_edge(inner, outer)


def _check_comparable(a: GlmResult, b: GlmResult, both: str) -> None:
    if not _are_families_nested(a, b):
        raise DataError(
            f"{both} are not nested in a way that this test allows: one is {a.family} and the "
            f"other {b.family}; compare them by AIC instead"
        )
    if a._figures.firth or b._figures.firth:
        raise DataError(
            "a bias-reduced fit does not maximise the likelihood; test fits without firth=True, "
            "which is valid under separation too"
        )
    check_same_rows(a, b, both)


def check_same_rows(a: GlmResult, b: GlmResult, both: str) -> None:
    if a.nobs != b.nobs:
        advice = "; drop the rows with missing values first" if a.n_dropped != b.n_dropped else ""
        raise DataError(
            f"{both} were fitted to different rows ({a.nobs:,} and {b.nobs:,} of them){advice}"
        )
    if a._figures.fingerprint != b._figures.fingerprint:
        raise DataError(
            f"{both} were fitted to different rows: their responses, their weights or the order "
            "of their rows differ"
        )


def _is_constant(fit: GlmResult) -> bool:
    """A single mean is the same model under every link."""
    spec = fit._model.spec
    has_offset = fit._model.offset or getattr(spec, "has_offset", False)
    return spec.names == ("Intercept",) and not has_offset


def _may_be_nested(small: GlmResult, large: GlmResult) -> bool:
    """Without the rows, only the deviances can show that they are not."""
    n_parts = 1 if isinstance(small.family, Multinomial) else len(small._model.specs)
    if small._partitions and large._partitions:
        from glmfast.distributed.nesting import spans

        if small._partitions.lengths == large._partitions.lengths:
            return spans(
                large._partitions, small._partitions, small.family, n_parts, _SPAN_TOLERANCE
            )
    if small._rows is None or large._rows is None:
        gain = likelihood_gain(small, large)
        noise = 1e-8 * max(
            abs(small.deviance), abs(large.deviance), 1e-8 * np.nan_to_num(large.null_deviance)
        )
        return gain >= -noise and (small._n_parameters < large._n_parameters or gain <= noise)
    with small._problem() as inner, large._problem() as outer:
        pool = outer.settings.pool
        pairs = zip(outer.predictors[:n_parts], inner.predictors[:n_parts], strict=True)
        return all(reproduces(*pair, pool) for pair in pairs)


def reproduces(outer: Predictor, inner: Predictor, pool: Any) -> bool:
    """Whether a generic combination of the inner columns, and the offsets' gap, are in the span."""
    from glmfast.fitting.rank import find_basis, unexplained_share

    vectors = []
    if inner.matrix.n_columns:
        vectors.append(find_basis(inner.matrix, pool).generic_column(pool))
    offsets = [0.0 if part.offset is None else part.offset for part in (inner, outer)]
    gap = np.subtract(offsets[0], offsets[1])
    if np.max(abs(gap)) > 1e-12 * np.max(np.abs(offsets[0])):
        vectors.append(gap)
    basis = find_basis(outer.matrix, pool)
    return all(unexplained_share(basis, vector, pool) < _SPAN_TOLERANCE for vector in vectors)
