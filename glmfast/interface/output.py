"""The methods of a result that draw it or save it."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, Self

from glmfast.results.record import FitRecord
lazy from glmfast.plots.curves import plot_effect
lazy from glmfast.plots.intervals import plot_coefficients
lazy from glmfast.plots.residuals import plot_diagnostics
lazy from glmfast.storage.results import save_result
lazy from glmfast.storage.rows import with_data


class Output:
    """A part of `GlmResult`."""

    record: FitRecord

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, without its training rows, as JSON that `glmfast.load` reads."""
        save_result(self.record, path)

    def with_data(
        self,
        data: Any,
        y: Any = None,
        *,
        weights: Any = None,
        freq_weights: Any = None,
        offset: Any = None,
    ) -> Self:
        """A loaded result with its training rows back, checked to be the same.

        Pass `X, y` for a fit of arrays, and the fit's own `weights` and `freq_weights`, and
        `offset` if it was a vector.

        Examples
        --------
        >>> import pickle
        >>> import glmfast as gf
        >>> data = {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}
        >>> without_rows = pickle.loads(pickle.dumps(gf.glm("y ~ x", data)))
        >>> without_rows.with_data(data).residuals().round(6).tolist()
        [-1.0, 1.0, -1.0, 1.0]
        """
        record = with_data(self.record, data, y, weights, freq_weights, offset)
        return replace(self, record=record)  # type: ignore[type-var]

    def plot_effect(
        self,
        term: str,
        by: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        ax: Any = None,
    ) -> Any:
        """Draw the mean against one predictor, with its band, optionally for each level of `by`.

        `at` holds other predictors at given values, or chooses among the levels that are drawn.
        """
        return plot_effect(self.record, term, by, at, level, ax)

    def plot_coefficients(
        self, *, exponentiate: bool = False, level: float = 0.95, ax: Any = None
    ) -> Any:
        """Draw the coefficients with their intervals."""
        return plot_coefficients(self.record, exponentiate, level, ax)

    def plot_diagnostics(self, *, axes: Any = None, rng: Any = None) -> Any:
        """Draw a panel of residual plots."""
        return plot_diagnostics(self.record, axes, rng)
