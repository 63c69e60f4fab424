"""The arguments of a fitting function that are not data."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.errors import DataError
from glmfast.families import Family


def read_threads(n_threads: Any) -> int | None:
    """None for all, which joblib calls -1."""
    return None if n_threads is None or n_threads == -1 else _read_count("n_threads", n_threads)


def read_limits(tol: Any, max_iter: Any) -> tuple[float | None, int]:
    """The tolerance and the most iterations, as `Settings` takes them."""
    if tol is not None and not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise DataError(f"tol must lie between 0 and 1, not {tol!r}")
    return None if tol is None else float(tol), min(_read_count("max_iter", max_iter), 10**9)


def check_flag(name: str, flag: Any) -> None:
    if flag not in (True, False):
        raise DataError(f"{name} must be True or False, not {flag!r}")


def check_firth(firth: Any, family: Family) -> None:
    check_flag("firth", firth)
    if firth and not family.has_bias_reduction:
        raise DataError(
            "firth=True needs the Poisson family with the log link, or the binomial family with "
            f"the logit, probit, cloglog or cauchit link, not {family}"
        )


def _read_count(name: str, count: Any) -> int:
    if not (isinstance(count, int | Integral) and int(count) >= 1):
        raise DataError(f"{name} must be a whole number of at least 1, not {count!r}")
    return int(count)


def read_start(start: Any, names: tuple[Any, ...]) -> Floats | None:
    if start is None:
        return None
    if isinstance(start, pd.Series) and set(start.index) == set(names):
        start = start[list(names)]
    try:
        values = np.asarray(start, np.float64)
    except TypeError, ValueError:
        values = np.empty(())
    if values.shape != (len(names),):
        raise DataError(f"start needs one number for each of the {len(names)} coefficients")
    return np.where(np.isfinite(values), values, 0)  # an earlier fit's params may have gaps
