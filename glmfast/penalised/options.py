"""The arguments of a path that say what its penalty is."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.errors import DataError
from glmfast.families import Family, JointFamily, Multinomial
from glmfast.inputs.model import Model
from glmfast.inputs.options import check_flag


@dataclass(frozen=True, slots=True)
class Options:
    """`alphas` fall. `factors` is as the caller gave it, and like `alphas` None for the default."""

    l1_ratio: float
    standardize: bool
    alphas: Floats | None
    factors: Any


def read_options(
    family: Family, l1_ratio: Any, standardize: Any, alphas: Any, factors: Any = None
) -> Options:
    if isinstance(family, JointFamily) and not isinstance(family, Multinomial):
        raise DataError(
            f"the {family.name} family has several parts; a path takes a family with one linear "
            "predictor, or the multinomial"
        )
    if family.shape is None:
        raise DataError(
            "a path does not estimate a theta or a power; give it, as in "
            "NegativeBinomial(theta=2) or Tweedie(power=1.5)"
        )
    if not (isinstance(l1_ratio, Real) and 0 <= float(l1_ratio) <= 1):
        raise DataError(f"l1_ratio must be a number from 0 to 1, not {l1_ratio!r}")
    check_flag("standardize", standardize)
    alphas = None if alphas is None else _read_alphas(alphas)
    return Options(float(l1_ratio), bool(standardize), alphas, factors)


def read_factors(given: Any, model: Model, n_columns: int) -> Floats | None:
    """One for each column but the intercept, or None if all are 1."""
    spec = model.spec
    first = int(spec.intercept)
    if n_columns == first:
        raise DataError("the model has no columns to penalise")
    if given is None:
        return None
    factors = np.ones(n_columns)
    if isinstance(given, Mapping) or (
        isinstance(given, pd.Series) and given.index.inferred_type == "string"
    ):
        places = {name: slice(k, k + 1) for k, name in enumerate(spec.names) if k >= first}
        places |= {term.label: slice(term.start, term.stop) for term in spec.terms}
        named = dict(given.items())
        for name, value in zip(
            named, _as_numbers([*named.values()], "penalty_factor"), strict=True
        ):
            if name not in places:
                raise DataError(f"penalty_factor names {name!r}, which is no term or column")
            factors[places[name]] = value
    else:
        values = _as_numbers(given, "penalty_factor")
        if len(values) != len(factors) - first:
            raise DataError(
                f"penalty_factor has {len(values):,} values, but the model has "
                f"{len(factors) - first:,} columns besides any intercept"
            )
        factors[first:] = values
    if not factors[first:].any():
        raise DataError("penalty_factor is zero for every column; for that fit use glm")
    return factors[first:]


def _as_numbers(values: Any, name: str) -> Floats:
    try:
        numbers = np.atleast_1d(np.asarray(values, np.float64))
    except TypeError, ValueError:
        numbers = np.array([np.nan])
    if numbers.ndim != 1 or not (numbers >= 0).all():
        raise DataError(f"{name} must be a vector of numbers that are not negative or missing")
    return numbers


def _read_alphas(alphas: Any) -> Floats:
    values = _as_numbers(alphas, "alphas")
    if not len(values) or values.max() > 1e100:
        raise DataError("alphas must have at least one value, and none above 1e100")
    return (np.unique(values) if len(values) > 1 else values)[::-1].copy()
