"""The methods of a result that draw it or save it. Their modules are loaded on use."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from glmfast.results.result import GlmResult


class Output:
    """A part of `GlmResult`."""

    def save(self: Any, path: str | PathLike[str]) -> None:
        """Write the model, without its training rows, as JSON that `glmfast.load` reads."""
        from glmfast import storage

        storage.save(self, path)

    def with_data(
        self: Any,
        data: Any,
        y: Any = None,
        *,
        weights: Any = None,
        freq_weights: Any = None,
        offset: Any = None,
    ) -> GlmResult:
        """A loaded result with its training rows back, checked to be the same."""
        from glmfast import storage

        return storage.with_data(
            self, data, y, weights=weights, freq_weights=freq_weights, offset=offset
        )

    def plot_effect(
        self: Any,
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
        from glmfast import plots

        return plots.effect(self, term, by, at=at, level=level, ax=ax)

    def plot_coefficients(
        self: Any, *, exponentiate: bool = False, level: float = 0.95, ax: Any = None
    ) -> Any:
        """Draw the coefficients with their intervals."""
        from glmfast import plots

        return plots.coefficients(self, exponentiate=exponentiate, level=level, ax=ax)

    def plot_diagnostics(self: Any, *, axes: Any = None, rng: Any = None) -> Any:
        """Draw a panel of residual plots."""
        from glmfast import plots

        return plots.diagnostics(self, axes=axes, rng=rng)
