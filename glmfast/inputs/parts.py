"""What a formula does not spell out: `offset=`, and the other parts of a joint model."""

from dataclasses import replace
from typing import Any

from glmfast.errors import DataError
from glmfast.families import Beta, Family, JointFamily, Multinomial
from glmfast.fitting.problem import Predictor
from glmfast.formula import Spec
from glmfast.formula.limits import MAX_OTHER_COLUMNS
from glmfast.inputs.matrix import ArraySpec
from glmfast.inputs.model import add_offsets

CONSTANT = ArraySpec(0, True)


def complete_parts(
    family: Family,
    specs: list[Spec | ArraySpec],
    predictors: list[Predictor],
    vectors: dict[str, Any],
    most_columns: int = MAX_OTHER_COLUMNS,
) -> tuple[list[Spec | ArraySpec], list[Predictor]]:
    """Add `offset=` to the first part, and the parts that the formula leaves unsaid."""
    for spec in specs:
        if isinstance(spec, Spec):
            spec.layout.check_coupling(most_columns)
    if "offset" in vectors:
        first, *others = predictors
        predictors = [
            Predictor(first.matrix, add_offsets(first.offset, vectors["offset"])),
            *others,
        ]
    if isinstance(family, JointFamily):
        return _fill_parts(family, specs, predictors, most_columns)
    return specs, predictors


def _fill_parts(
    family: JointFamily, specs: list[Spec | ArraySpec], predictors: list[Predictor], limit: int
) -> tuple[list[Spec | ArraySpec], list[Predictor]]:
    """Without a bar a precision is constant, and other parts repeat the first less its offset."""
    spec, first = specs[0], predictors[0]
    if isinstance(family, Multinomial) and first.offset is not None:
        raise DataError("a multinomial model takes no offset")
    n_missing = len(family.parts) - len(specs)
    if isinstance(family, Beta):
        spec, other = CONSTANT, Predictor.constant(first.matrix.n_rows)
    else:
        spec = replace(spec, offsets=()) if isinstance(spec, Spec) and spec.offsets else spec
        other = Predictor(first.matrix)
    specs, predictors = specs + [spec] * n_missing, predictors + [other] * n_missing
    widths = [part.matrix.n_columns for part in predictors]
    if sum(widths) > limit and sum(widths) > max(widths) + 1:
        raise DataError(
            f"the {len(widths)} parts of this model have {sum(widths):,} coefficients, and the "
            f"limit is {limit:,}; merge rare levels or classes"
        )
    return specs, predictors
