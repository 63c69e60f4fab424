"""The likelihood-ratio test of nested models."""

from __future__ import annotations

import itertools
import math

import numpy as np
import pandas as pd

from glmfast.errors import DataError
from glmfast.fitting.problem import Problem
from glmfast.results.distributions import deviance_test
from glmfast.results.result import GlmResult

# A combination of columns is in another model's span if less than this share of it is left over.
_SPAN_TOLERANCE = 1e-7


def lrtest(*fits: GlmResult) -> pd.DataFrame:
    """Test each model against the one before it.

    The statistic is the fall in deviance, or F with the largest model's dispersion where the
    family estimates one. The models may come in any order, but each must be nested in its
    neighbour or contain it, and all must be fitted to the same rows.

    Returns
    -------
    DataFrame
        A row for each model, with the columns `model`, `df_resid`, `deviance`, `df`, `statistic`
        and `pvalue`.

    Examples
    --------
    >>> import glmfast as gf
    >>> data = {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}
    >>> fits = [gf.glm(formula, data, family="poisson") for formula in ["y ~ 1", "y ~ x"]]
    >>> print(gf.lrtest(*fits).round(3))
       model  df_resid  deviance   df  statistic  pvalue
    0  y ~ 1         3     5.567  NaN        NaN     NaN
    1  y ~ x         2     1.381  1.0      4.186   0.041
    """
    if len(fits) < 2 or not all(isinstance(fit, GlmResult) for fit in fits):
        raise DataError("lrtest needs two or more results of glm, each as its own argument")
    names = [" ".join((fit.formula or f"model {k}").split()) for k, fit in enumerate(fits)]
    largest = min(fits, key=lambda fit: fit.df_resid)
    tests = [(math.nan, math.nan, math.nan)]
    for pair in itertools.pairwise(zip(fits, names, strict=True)):
        (small, small_name), (large, large_name) = sorted(pair, key=lambda p: -p[0].df_resid)
        _check_comparable(small, large, f"{small_name!r} and {large_name!r}")
        if not _may_be_nested(small, large):
            raise DataError(
                f"{small_name!r} is not nested in {large_name!r}: the larger model cannot "
                "reproduce the columns and offset of the smaller; compare them by AIC instead"
            )
        df, gain = large._estimate.rank - small._estimate.rank, small.deviance - large.deviance
        tests.append((df, *deviance_test(gain, df, largest.dispersion, largest._test_df)))
    models = {
        "model": names,
        "df_resid": [fit.df_resid for fit in fits],
        "deviance": [fit.deviance for fit in fits],
    }
    return pd.DataFrame(
        models | dict(zip(["df", "statistic", "pvalue"], np.array(tests).T, strict=True))
    )


def _check_comparable(a: GlmResult, b: GlmResult, both: str) -> None:
    if a.family.name != b.family.name or (a.family.link != b.family.link and not _is_constant(a)):
        raise DataError(f"{both} are not nested: one is {a.family} and the other {b.family}")
    if a._figures.firth or b._figures.firth:
        raise DataError(
            "a bias-reduced fit does not maximise the likelihood; test fits without firth=True, "
            "which is valid under separation too"
        )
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
    if small._rows is None or large._rows is None:
        gain = small.deviance - large.deviance
        noise = 1e-8 * max(
            small.deviance, large.deviance, 1e-8 * np.nan_to_num(large.null_deviance)
        )
        return gain >= -noise and (small.df_resid > large.df_resid or gain <= noise)
    with small._problem() as inner, large._problem() as outer:
        return _spans(outer, inner)


def _spans(outer: Problem, inner: Problem) -> bool:
    """Whether a generic combination of the inner columns, and the offsets' gap, are in the span."""
    from glmfast.fitting.rank import find_basis, unexplained_share

    pool = outer.settings.pool
    vectors = []
    if inner.matrix.n_columns:
        vectors.append(find_basis(inner.matrix, pool).generic_column(pool))
    offsets = [0.0 if problem.offset is None else problem.offset for problem in (inner, outer)]
    gap = np.subtract(offsets[0], offsets[1])
    if np.max(abs(gap)) > 1e-12 * np.max(np.abs(offsets[0])):
        vectors.append(gap)
    basis = find_basis(outer.matrix, pool)
    return all(unexplained_share(basis, vector, pool) < _SPAN_TOLERANCE for vector in vectors)
