"""The likelihood-ratio test of nested models."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.errors import DataError
from glmfast.families import Family, JointFamily, Multinomial, NegativeBinomial
from glmfast.fitting.problem import Predictor
from glmfast.fitting.rank import find_basis, unexplained_share
from glmfast.inference.design_effects import DesignEffects, find_design_effects, of_theta
from glmfast.inference.restrictions import MOST_DENSE, Restrictions, between
from glmfast.results.distributions import deviance_test
from glmfast.results.noted import NotedFrame
from glmfast.results.record import FitRecord
from glmfast.results.rows import checked_problem
from glmfast.results.tables import TEST_COLUMNS, label_index

type Test = tuple[float, float, float, str]  # as TEST_COLUMNS names them

_NO_TEST: Test = (math.nan, math.nan, math.nan, "")
_BEYOND_RANK = "none"
_WHY_NO_TEST = (
    "the sandwich cannot give the variance of all that is tested: there are too few clusters for "
    "it, both models are at a limit or boundary, or it has over 3,000 coefficients"
)
# A combination of columns is in another model's span if less than this share of it is left over.
SPAN_TOLERANCE = 1e-7


def lrtest(fits: Sequence[FitRecord]) -> pd.DataFrame:
    names = model_names(fits)
    largest = max(fits, key=lambda fit: fit.n_parameters)
    tests = []
    for pair in itertools.pairwise(zip(fits, names, strict=True)):
        (small, small_name), (large, large_name) = sorted(pair, key=lambda p: p[0].n_parameters)
        both = f"{small_name!r} and {large_name!r}"
        _check_comparable(small, large, both)
        if not _may_be_nested(small, large):
            raise DataError(
                f"{small_name!r} is not nested in {large_name!r}: the larger model cannot "
                "reproduce the columns and offset of the smaller; compare them by AIC instead"
            )
        if not large.figures.robust and (small.figures.robust or largest.figures.robust):
            raise DataError(f"{large_name!r} has no sandwich; give all the same cov= and cluster=")
        whole = large if large.figures.robust else largest
        tests.append(nested_test(small, large, whole, partial(_restrictions, small, large, both)))
        if tests[-1][-1] == _BEYOND_RANK:
            raise DataError(f"there is no test between {both}: {_WHY_NO_TEST}")
    return table_of_tests(largest, [figures_of(fit, largest) for fit in fits], tests, names=names)


def figures_of(fit: FitRecord, largest: FitRecord) -> dict[str, float]:
    """A model's row in a table of tests."""
    figures = {"df_resid": fit.df_resid, "deviance": fit.deviance}
    return figures | {"loglik": fit.loglik} if largest.family.shape is None else figures


def table_of_tests(
    largest: FitRecord,
    rows: list[dict[str, float]],
    tests: list[Test],
    index: Any = None,
    *,
    names: list[str] | None = None,
) -> NotedFrame:
    """A row for each fit, and a test for each but the first."""
    no_test = f"No test where {_WHY_NO_TEST}." * any(test[-1] == _BEYOND_RANK for test in tests)
    origin = ""
    if "loglik" in rows[0] and not isinstance(largest.family, JointFamily):
        # A deviance at a model's own theta or power can rise as terms are added.
        for row in rows:
            loss = 2 * (largest.loglik - row["loglik"])
            row["deviance"] = largest.deviance + largest.dispersion * loss
        origin = "Deviances are measured from the largest model's saturated fit."
    cells = [(*row.values(), *test) for row, test in zip(rows, [_NO_TEST, *tests], strict=True)]
    columns = (*rows[0], *TEST_COLUMNS)
    if names:
        cells = [(name, *row) for name, row in zip(names, cells, strict=True)]
        columns = ("model", *columns)
    return (
        NotedFrame(cells, index, label_index(columns))
        .noting(no_test)
        .noting(origin, about="deviance")
    )


def model_names(fits: Sequence[FitRecord]) -> list[str]:
    return [" ".join((fit.model.formula or f"model {k}").split()) for k, fit in enumerate(fits)]


def nested_test(
    small: FitRecord,
    large: FitRecord,
    whole: FitRecord,
    restrictions: Callable[[], Restrictions | None],
) -> Test:
    """`whole` gives the dispersion or the kind of sandwich. Only that asks for `restrictions`."""
    df, gain = large.n_parameters - small.n_parameters, likelihood_gain(small, large)
    has_dispersion = large.family.shape is not None and large.family.estimates_dispersion
    is_f = has_dispersion or (whole.figures.df_test or math.inf) < math.inf
    name, df_test = ("F", whole.df_test) if is_f else ("chi-squared", math.inf)
    effects = None
    if whole.figures.robust and df and math.isfinite(gain):
        found = restrictions()
        n_coefficients = large.estimate.rank - small.estimate.rank
        if found is None or len(found) != n_coefficients:
            return float(df), math.nan, math.nan, _BEYOND_RANK
        effects = find_design_effects(small, large, found, whole)
        values = np.append(effects.values, [of_theta(large)] * (df - n_coefficients))
        effects, name = DesignEffects(values, effects.df if is_f else math.inf), f"Rao-Scott {name}"
        if math.isnan(values.sum() + effects.df):
            return float(df), math.nan, math.nan, _BEYOND_RANK

    def test(count: int) -> tuple[float, float]:
        if effects:
            return replace(effects, values=effects.values[:count]).test(gain)
        return deviance_test(gain, count, whole.dispersion, df_test)

    statistic, pvalue = test(df)
    if not _is_at_edge(small.family, large.family):
        return float(df), statistic, pvalue, name
    # Half the time the larger model's estimate is on the boundary too.
    fewer = test(df - 1)[1] if df > 1 else float(gain <= 1e-9)
    name = f"boundary mixture of {name}({df - 1}) and {name}({df})"
    return float(df), statistic, (pvalue + fewer) / 2, name


def _restrictions(small: FitRecord, large: FitRecord, both: str) -> Restrictions:
    found = between(small, large)
    if found is None:
        raise DataError(
            f"to follow their sandwich, the test between {both} needs the rows in memory, and at "
            f"most {MOST_DENSE:,} coefficients; use wald_test, or formulas of which one adds "
            "terms to the other"
        )
    return found


def likelihood_gain(small: FitRecord, large: FitRecord) -> float:
    """The fall in deviance, or where a shape is estimated twice the rise in log-likelihood."""
    if large.family.shape is None:
        return 2 * (large.loglik - small.loglik)
    return small.deviance - large.deviance


def _is_at_edge(small: Family, large: Family) -> bool:
    """Whether the smaller is the larger at theta = inf."""
    return large.shape is None and large.is_count and small == large.with_shape(math.inf)


def _are_families_nested(small: FitRecord, large: FitRecord) -> bool:
    inner, outer = small.family, large.family
    if isinstance(inner, Multinomial) and isinstance(outer, Multinomial):
        return True
    if type(inner) is type(outer) and inner.shape == outer.shape and _is_constant(small):
        return True
    frees_theta = isinstance(inner, NegativeBinomial) and outer == NegativeBinomial(inner.link)
    return inner == outer or frees_theta or _is_at_edge(inner, outer)


def _check_comparable(a: FitRecord, b: FitRecord, both: str) -> None:
    if not _are_families_nested(a, b):
        raise DataError(
            f"{both} are not nested in a way that this test allows: one is {a.family} and the "
            f"other {b.family}; compare them by AIC instead"
        )
    if a.figures.firth or b.figures.firth:
        raise DataError(
            "a bias-reduced fit does not maximise the likelihood; test fits without firth=True, "
            "which is valid under separation too"
        )
    check_same_rows(a, b, both)


def check_same_rows(a: FitRecord, b: FitRecord, both: str) -> None:
    if a.nobs != b.nobs:
        advice = (
            "; drop the rows with missing values first"
            if a.figures.n_dropped != b.figures.n_dropped
            else ""
        )
        raise DataError(
            f"{both} were fitted to different rows ({a.nobs:,} and {b.nobs:,} of them){advice}"
        )
    if a.figures.fingerprint != b.figures.fingerprint:
        raise DataError(
            f"{both} were fitted to different rows: their responses, their weights or the order "
            "of their rows differ"
        )


def _is_constant(fit: FitRecord) -> bool:
    """A single mean is the same model under every link."""
    return fit.model.spec.names == ("Intercept",) and not fit.model.has_offset


def _may_be_nested(small: FitRecord, large: FitRecord) -> bool:
    """Without the rows, only the deviances can show that they are not."""
    n_parts = 1 if isinstance(small.family, Multinomial) else len(small.model.specs)
    if (
        small.partitions
        and large.partitions
        and small.partitions.lengths == large.partitions.lengths
    ):
        return large.partitions.reproduces(small.partitions, small.family, n_parts)
    if small.rows is None or large.rows is None:
        gain = likelihood_gain(small, large)
        noise = 1e-8 * max(
            abs(small.deviance),
            abs(large.deviance),
            1e-8 * np.nan_to_num(large.figures.null_deviance),
        )
        return gain >= -noise and (small.n_parameters < large.n_parameters or gain <= noise)
    with checked_problem(small) as inner, checked_problem(large) as outer:
        pool = outer.settings.pool
        pairs = zip(outer.predictors[:n_parts], inner.predictors[:n_parts], strict=True)
        return all(reproduces(*pair, pool) for pair in pairs)


def reproduces(outer: Predictor, inner: Predictor, pool: Any) -> bool:
    """Whether a generic combination of the inner columns, and the offsets' gap, are in the span."""
    vectors = []
    if inner.matrix.n_columns:
        vectors.append(find_basis(inner.matrix, pool).generic_column(pool))
    if (gap := offset_gap(outer, inner)) is not None:
        vectors.append(gap)
    basis = find_basis(outer.matrix, pool)
    return all(unexplained_share(basis, vector, pool) < SPAN_TOLERANCE for vector in vectors)


def offset_gap(outer: Predictor, inner: Predictor) -> Floats | None:
    """The inner offset less the outer, or None if they differ only by rounding."""
    own, other = (0.0 if part.offset is None else part.offset for part in (inner, outer))
    gap: Floats = np.subtract(own, other)
    return gap if np.max(abs(gap)) > 1e-12 * np.max(np.abs(own)) else None
