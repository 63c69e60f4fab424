"""The methods of a result that analyse it further. The work is in `glmfast.inference`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pandas as pd

from glmfast.arrays import FloatSeries
from glmfast.data.lazy import is_dask
from glmfast.results.record import FitRecord
lazy from glmfast.distributed.prediction import predict_lazily
lazy from glmfast.inference.bands import predict_ci
lazy from glmfast.inference.effects import marginal_effects
lazy from glmfast.inference.means import contrasts, marginal_means
lazy from glmfast.inference.residuals import cooks_distance, leverage, residuals
lazy from glmfast.inference.responses import simulate

type Scale = Literal["response", "link"]
type Residual = Literal["deviance", "response", "pearson", "working", "standardized", "quantile"]
type Adjustment = Literal["tukey", "sidak", "bonferroni", "holm", "fdr", "none"]


class Analysis:
    """A part of `GlmResult`."""

    record: FitRecord

    def predict_ci(
        self,
        data: Any = None,
        level: float = 0.95,
        scale: Scale = "response",
        part: Any = None,
        *,
        offset: Any = None,
    ) -> pd.DataFrame:
        """What `predict` gives, with its standard error and a band formed on the link scale.

        Returns
        -------
        DataFrame
            The columns `fit`, `se`, `lower` and `upper`; for a multinomial, each for every class.

        Examples
        --------
        >>> import glmfast as gf
        >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
        >>> fit.predict_ci({"x": [0, 1]}).round(2)
           fit    se  lower  upper
        0  2.0  1.00   0.75   5.33
        1  6.0  1.73   3.41  10.57
        """
        if is_dask(data):
            options = {"level": level, "scale": scale, "part": part}
            frame: pd.DataFrame = self._lazily(Analysis.predict_ci, data, offset, **options)
            return frame
        return predict_ci(self.record, data, level, scale, part, offset)

    def residuals(self, kind: Residual = "deviance", *, rng: Any = None) -> Any:
        """A residual for each row that was used, under the data's index.

        Parameters
        ----------
        kind : {"deviance", "response", "pearson", "working", "standardized", "quantile"}
            Standardized residuals are R's `rstandard`. Quantile residuals are standard normal
            under the model, and randomised where the response is discrete.
        rng : int or numpy.random.Generator, optional
            For the quantile residuals.

        Examples
        --------
        >>> import glmfast as gf
        >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [2, 6, 6, 12]}, family="poisson")
        >>> fit.residuals("pearson").round(6).tolist()
        [-1.0, 1.0, -1.0, 1.0]
        """
        return residuals(self.record, kind, rng)

    @property
    def leverage(self) -> FloatSeries:
        """The diagonal of the hat matrix."""
        return leverage(self.record)

    @property
    def cooks_distance(self) -> FloatSeries:
        """About how far the coefficients would move without each row."""
        return cooks_distance(self.record)

    def simulate(self, n: int = 1, *, rng: Any = None) -> pd.DataFrame:
        """Draw `n` new responses from the fitted model, as columns.

        A binomial response comes as proportions. A row is repeated as its frequency weight says.

        Examples
        --------
        >>> import glmfast as gf
        >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
        >>> fit.simulate(100, rng=1).shape
        (4, 100)
        """
        return simulate(self.record, n, rng)

    def marginal_means(
        self,
        term: str | Sequence[str],
        by: str | Sequence[str] | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        scale: Scale = "response",
        part: Any = None,
    ) -> pd.DataFrame:
        """The mean at each level of `term`, within each level of `by`, as R's emmeans gives it.

        Other numbers stand at their means, and other factors are averaged over with equal weights,
        a nested one within its nest. Notes under the table say which.

        Parameters
        ----------
        at : dict, optional
            Values that replace a predictor's levels or mean, such as `{"temp": [10, 20]}`.

        Examples
        --------
        >>> import glmfast as gf
        >>> fit = gf.glm("y ~ g", {"g": list("aabb"), "y": [1, 3, 5, 7]}, family="poisson")
        >>> fit.marginal_means("g")["fit"].round(6).to_dict()
        {'a': 2.0, 'b': 6.0}
        """
        return marginal_means(self.record, term, by, at, level, scale, part)

    def contrasts(
        self,
        term: str | Sequence[str],
        by: str | Sequence[str] | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        method: Literal["pairwise", "reference", "consecutive"] = "pairwise",
        adjust: Adjustment | None = None,
        level: float = 0.95,
        scale: Scale | None = None,
        part: Any = None,
        exponentiate: bool = False,
    ) -> pd.DataFrame:
        """Differences between the marginal means of `term`, with the columns of `tidy`.

        Parameters
        ----------
        method : {"pairwise", "reference", "consecutive"}
            All pairs, each level against the reference, or each against the one before.
        adjust : {"tukey", "sidak", "bonferroni", "holm", "fdr", "none"}, optional
            Of p-values and intervals, within each level of `by`. By default Tukey's for all
            pairs, else Sidak's.
        scale : {"link", "response"}, optional
            By default the link's, or for a model with several parts the response's.
        exponentiate : bool
            Give odds or rate ratios, under a link that has them; with `scale="response"`, the
            ratios of the means under any link. The standard errors are those of their logs.

        Examples
        --------
        >>> import glmfast as gf
        >>> fit = gf.glm("y ~ g", {"g": list("aabb"), "y": [5, 7, 1, 3]}, family="poisson")
        >>> fit.contrasts("g", exponentiate=True)["estimate"].round(6).to_dict()
        {'a / b': 3.0}
        """
        return contrasts(
            self.record,
            term,
            by,
            at,
            method=method,
            adjust=adjust,
            level=level,
            scale=scale,
            part=part,
            exponentiate=exponentiate,
        )

    def marginal_effects(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        level: float = 0.95,
        part: Any = None,
    ) -> pd.DataFrame:
        """How the mean changes with each predictor, averaged over the training rows.

        That is the slope for a number, and for a factor or a number with two values the
        difference from its reference level. The table has the columns of `tidy`.

        Examples
        --------
        >>> import glmfast as gf
        >>> fit = gf.glm("y ~ g", {"g": list("aabb"), "y": [1, 3, 5, 7]}, family="poisson")
        >>> fit.marginal_effects()["estimate"].round(6).to_dict()
        {'g[T.b]': 4.0}
        """
        return marginal_effects(self.record, terms, level, part)

    def _lazily(self, method: Any, frame: Any, offset: Any, **options: Any) -> Any:
        """A method that answers for each row, over the partitions of a Dask frame."""
        without_rows = replace(self, record=self.record.without_rows())  # type: ignore[type-var]
        return predict_lazily(partial(method, without_rows, **options), frame, offset)
