"""The fits that `glm_many` returns."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.special import chdtrc, fdtrc, ndtr, stdtr

from glmfast.arrays import Floats, FloatSeries
from glmfast.errors import DataError
from glmfast.families import Family
from glmfast.interface.result import GlmResult
from glmfast.many.run import Outcomes
from glmfast.results.record import FitRecord


@dataclass(frozen=True, eq=False, repr=False)
class ManyResult:
    """Tables with a row for each fit. `fits[key]` is that fit's full `GlmResult`.

    Examples
    --------
    >>> import glmfast as gf
    >>> fits = gf.glm_many([0, 0, 1, 1], [[1, 4], [3, 4], [5, 1], [7, 3]], family="poisson")
    >>> fits.status.tolist(), round(fits[1].predict([[1]]).item(), 6)
    (['ok', 'ok'], 2.0)
    """

    family: Family
    _keys: pd.Index
    _labels: tuple[str, ...]
    _full: Outcomes
    _reduced: Outcomes | None
    _fit_one: Callable[[int], FitRecord] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return ManyResult, (self.family, self._keys, self._labels, self._full, self._reduced)

    def __copy__(self) -> ManyResult:
        return self

    def __deepcopy__(self, memo: object) -> ManyResult:
        return self

    def __repr__(self) -> str:
        return (
            f"<ManyResult {len(self):,} fits, {self.family}, {self._full.status.count('ok'):,} ok>"
        )

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys)

    def __getitem__(self, key: Any) -> GlmResult:
        """Fit that model again with `glm`, which raises the error of a fit that failed."""
        position = self._keys.get_loc(key)
        if not isinstance(position, int | np.integer):
            raise KeyError(key)
        if self._fit_one is None:
            raise DataError("a pickled result holds its tables but no rows; fit it again")
        return GlmResult(self._fit_one(int(position)))

    @property
    def params(self) -> pd.DataFrame:
        """NaN or infinite only where `status` says why."""
        return self._by_term(self._full.params)

    @property
    def std_errors(self) -> pd.DataFrame:
        return self._by_term(self._full.std_errors)

    @property
    def statistics(self) -> pd.DataFrame:
        """t where `df_test` is finite, else z."""
        return self.params / self.std_errors

    @property
    def pvalues(self) -> pd.DataFrame:
        """Two-sided, from the Wald statistics, and not adjusted for the number of fits."""
        tails, dfs = -abs(self.statistics.to_numpy()), self._full.figure("df_test")
        is_z = dfs == math.inf
        tails[is_z], tails[~is_z] = ndtr(tails[is_z]), stdtr(dfs[~is_z, None], tails[~is_z])
        return self._by_term(2 * tails)

    @property
    def status(self) -> pd.Series:
        """Either "ok" or what was unusual, such as "failed: ..." or "separated: ..."."""
        return pd.Series(self._full.status, self._keys.copy(), dtype=str, name="status")

    @property
    def deviance(self) -> FloatSeries:
        return self._by_fit("deviance")

    @property
    def dispersion(self) -> FloatSeries:
        return self._by_fit("dispersion")

    @property
    def theta(self) -> FloatSeries:
        """Of a negative binomial; unless shrunken, infinite where a Poisson fits as well."""
        return self._by_fit("theta")

    @property
    def nobs(self) -> FloatSeries:
        return self._by_fit("nobs")

    @property
    def df_resid(self) -> FloatSeries:
        return self._by_fit("df_resid")

    @property
    def df_test(self) -> FloatSeries:
        """Of t, and of the denominator of F; infinite for z and chi-squared."""
        return self._by_fit("df_test")

    @property
    def lrtest(self) -> pd.DataFrame:
        """Each fit's test against `reduced=`, as in `lrtest`: `df`, `statistic` and `pvalue`."""
        full, reduced = self._full, self._reduced
        if reduced is None:
            raise DataError("there is no model to test against; pass reduced= to glm_many")
        dfs = reduced.figure("df_resid") - full.figure("df_resid")
        gains = reduced.figure("deviance") - full.figure("deviance")
        is_f = full.figure("df_test") < math.inf
        if self.family.shape is None:  # each model has its own, unless theta is a shrunken one
            is_f &= self.family.is_count
            gains = np.where(is_f, gains, 2 * (full.figure("loglik") - reduced.figure("loglik")))
        gains = np.where(dfs == 0, np.nan, np.maximum(gains, 0))
        with np.errstate(divide="ignore", invalid="ignore"):
            statistics = np.where(is_f, gains / dfs / full.figure("dispersion"), gains)
        pvalues = np.empty(len(self))
        pvalues[is_f] = fdtrc(dfs[is_f], full.figure("df_test")[is_f], statistics[is_f])
        pvalues[~is_f] = chdtrc(dfs[~is_f], statistics[~is_f])
        for k, test in full.tests.items():
            statistics[k], pvalues[k] = test
        return pd.DataFrame(
            {"df": dfs, "statistic": statistics, "pvalue": pvalues}, self._keys.copy()
        )

    def _by_term(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self._keys.copy(), list(self._labels), copy=True)

    def _by_fit(self, name: str) -> FloatSeries:
        return pd.Series(self._full.figure(name), self._keys.copy(), name=name, copy=True)
