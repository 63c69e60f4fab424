"""The numbers of an effect plot: marginal means along one predictor."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.data.factor import Level, plain_level
from glmfast.errors import DataError
from glmfast.families import Hurdle, Multinomial
from glmfast.formula.syntax import Call, Name, Node
from glmfast.inference.grid import reference_grid, typical
from glmfast.inference.means import marginal_means
from glmfast.plots import style
from glmfast.results.record import FitRecord
from glmfast.results.typical import Typical

_POINTS_ON_CURVE = 150
_GROUP_WIDTH = 0.6  # of the marks of one level together, where levels are 1 apart


@dataclass(frozen=True, slots=True)
class Effect:
    """`bands[k]` has the rows fit, lower and upper of the k-th of the `curves`.

    For a factor, `x` has the positions of its levels.
    """

    fit: FitRecord
    along: Typical
    by: Typical | None
    x: Floats
    classes: Sequence[Any]
    groups: Sequence[Any]
    bands: Floats

    @property
    def curves(self) -> list[tuple[Any, Any]]:
        return list(itertools.product(self.classes, self.groups))

    @property
    def slot(self) -> float:
        """The width of each curve's place, where they stand side by side at a level."""
        return _GROUP_WIDTH / len(self.bands)

    def shift(self, k: int) -> float:
        return self.slot * (k + 0.5) - _GROUP_WIDTH / 2


def find_effect(
    fit: FitRecord, along: Typical, by: Typical | None, at: Mapping[str, Any] | None, level: float
) -> Effect:
    focal = [along.name] if by is None else [by.name, along.name]
    values = reference_grid(fit, focal, at).values
    at = {name: values[name] for name in (typical(fit, key).name for key in at or ())}
    if along.name in at and not along.levels:
        raise DataError(f"the curve spans all of {along.name!r}; narrow it with ax.set_xlim")
    along, by = _with_levels(along, at), by and _with_levels(by, at)
    classes = fit.family.classes if isinstance(fit.family, Multinomial) else (None,)
    if by is not None:
        at.setdefault(by.name, by.levels or _low_mean_high(by))
    groups = at[by.name] if by else (None,)
    if (n_curves := len(classes) * len(groups)) > len(style.COLOURS):
        raise DataError(
            f"the plot would have {n_curves:,} curves, and at most {len(style.COLOURS)} can be "
            "told apart; choose levels with at=, or take the numbers from marginal_means()"
        )
    x: Floats = np.arange(len(along.levels), dtype=np.float64)
    if not along.levels:
        span = along.low, along.high, _POINTS_ON_CURVE
        spaced = np.geomspace(*span) if is_logged(fit, along) else np.linspace(*span)
        x = at[along.name] = np.unique(spaced)
    means = marginal_means(fit, focal, None, at, level, "response", None)[["fit", "lower", "upper"]]
    bands = means.to_numpy().reshape(n_curves, len(x), 3)
    if is_rate(fit):
        offsets = reference_grid(fit, focal, at).mean_rows()[1]
        bands = bands / np.exp(offsets).reshape(n_curves, len(x), 1)
    return Effect(fit, along, by, x, classes, groups, bands.transpose(0, 2, 1))


def _with_levels(column: Typical, at: Mapping[str, Any]) -> Typical:
    is_chosen = column.levels and column.name in at
    return replace(column, levels=tuple(at[column.name])) if is_chosen else column


def is_rate(fit: FitRecord) -> bool:
    """Whether the mean is proportional to exp(offset), so that rows compare per unit of that."""
    return fit.model.has_offset and fit.family.link == "log" and not isinstance(fit.family, Hurdle)


def is_logged(fit: FitRecord, column: Typical) -> bool:
    """Whether the formula takes the log of a column that spans more than a factor of 10."""
    specs = fit.model.formula_specs
    logged = {name for spec in specs for v in spec.variables for name in _logged(v.expression)}
    return column.name in logged and not column.levels and 0 < 10 * column.low < column.high


def _logged(node: Node) -> Iterator[str]:
    match node:
        case Call(function="log" | "log2" | "log10", operands=[Name(name=name), *_]):
            yield name
    for operand in getattr(node, "operands", ()):
        yield from _logged(operand)


def _low_mean_high(column: Typical) -> tuple[Level, ...]:
    """Rounded to a hundredth of the range or better, to read well in a legend."""
    size = min(column.high - column.low, abs(column.low) or math.inf)
    digits = 2 - math.floor(math.log10(size or 1))
    values = (column.low, column.mean, column.high)
    return tuple(dict.fromkeys(plain_level(round(value, digits)) for value in values))
