"""From the caller's arguments to a model and the complete rows that suit its family."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from glmfast.arrays import Mask
from glmfast.data import Factor, Table, as_factor, warn_of_similar_levels
from glmfast.errors import DataError, FormulaError
from glmfast.families import Family, JointFamily, Multinomial
from glmfast.fitting.problem import Predictor
from glmfast.formula import Spec, build
from glmfast.formula.mistakes import refuse_summed_response
from glmfast.formula.syntax import Call, Node
from glmfast.inputs.arguments import Arguments, Source, counted_rows, read_source
from glmfast.inputs.clusters import VECTOR_NAMES
from glmfast.inputs.matrix import ArraySpec, row_gaps
from glmfast.inputs.model import Model, Rows, product
from glmfast.inputs.parts import complete_parts
from glmfast.inputs.response import Outcome, read_outcome


def read_training(arguments: Arguments, family: Family, *, scan: bool) -> tuple[Model, Rows]:
    """Without `scan`, an array X is taken to be finite; the fit's first pass shows if it is."""
    source = read_source(arguments)
    counted = counted_rows(source.vectors, source.table)
    if counted is not None and not counted.all():
        source = _without_empty(source, counted)
    if scan and source.array is not None:
        gaps = row_gaps(source.array, source.table)
        if gaps is not None:
            source.vectors["X"] = gaps
    return _assemble(source, arguments, family)


def with_training[Answer](
    arguments: Arguments, family: Family, fit: Callable[[Model, Rows], Answer]
) -> Answer:
    """Scan an array X for gaps only if `fit` raises DataError, as it must at a NaN."""
    model, rows = read_training(arguments, family, scan=False)
    try:
        return fit(model, rows)
    except DataError:
        source = read_source(arguments)
        if source.array is None or row_gaps(source.array, source.table) is None:
            raise
    return fit(*read_training(arguments, family, scan=True))


def _without_empty(source: Source, counted: Mask) -> Source:
    """A row of weight zero has no say in anything, not even in levels or knots."""
    if not counted.any():
        raise DataError("every row has a weight of zero, or no trials")
    return source.take(np.flatnonzero(counted))


def _assemble(source: Source, arguments: Arguments, family: Family) -> tuple[Model, Rows]:
    n_parts = 2 if isinstance(family, JointFamily) and not isinstance(family, Multinomial) else 1
    if len(source.formula.parts) > n_parts:
        bars = "at most one |" if n_parts == 2 else "a formula without a |"
        raise FormulaError(f"the {family.name} family takes {bars}")
    if family.rows in ("binomial", "multinomial") and not source.formula.is_fitted:
        refuse_summed_response(source.formula.response)
    frequencies: Any = source.vectors.get("freq_weights")
    frame = build(
        source.formula,
        source.table,
        extras=source.vectors,
        frequencies=frequencies,
        missing=arguments.missing,
        known=arguments.known,
    )
    table = source.table if frame.rows is None else source.table.take(frame.rows)
    vectors: dict[str, Any] = frame.extras
    name = frame.response_name or source.response_name
    column = vectors["y"] if frame.response is None else frame.response
    if isinstance(column, Factor) and len(column.levels) > 2:
        column = column.drop_unused()
    if isinstance(column, Factor) and _orders_levels(source.formula.response):
        column = replace(column, source="fixed")
    outcome = read_outcome(
        column, name, family, table, product(vectors.get("weights"), vectors.get("freq_weights"))
    )
    if outcome.trials is not None and not outcome.trials.all():
        counted = np.ones(source.table.n_rows, np.bool_)
        counted[slice(None) if frame.rows is None else frame.rows] = outcome.trials > 0
        return _assemble(_without_empty(source, counted), arguments, family)

    family = outcome.family or family
    specs: list[Spec | ArraySpec] = list(frame.specs)
    predictors = [Predictor(*pair) for pair in zip(frame.matrices, frame.offsets, strict=True)]
    if source.array is not None:
        spec = specs[0] = ArraySpec(source.array.shape[1], specs[0].intercept)
        array = source.array if frame.rows is None else source.array[frame.rows]
        predictors[0] = Predictor(spec.model_matrix(array))
    specs, predictors = complete_parts(family, specs, predictors, vectors, arguments.most_columns)
    offset = arguments.offset if isinstance(arguments.offset, str) else arguments.offset is not None
    formula = arguments.first if frame.response is not None else None
    model = Model(formula, family, tuple(specs), name, outcome.event, offset)
    rows = collect_rows(predictors, outcome, vectors, table, frame.n_dropped)
    for role, clusters in zip(VECTOR_NAMES, rows.clusters, strict=False):
        warn_of_similar_levels(clusters.levels, role)
    return model, rows


def _orders_levels(node: Node | None) -> bool:
    """As in relevel(y, "yes") or factor(y, levels=...), which thereby name the event."""
    if not isinstance(node, Call):
        return False
    if node.function in ("I", "("):
        return any(map(_orders_levels, node.operands))
    orders = node.function in ("relevel", "factor", "as.factor", "ordered", "C")
    return orders and any(key in ("", "levels", "ref") for key in node.keywords[1:])


def collect_rows(
    predictors: list[Predictor],
    outcome: Outcome,
    vectors: dict[str, Any],
    table: Table,
    n_dropped: int,
) -> Rows:
    weights = vectors.get("weights")
    return Rows(
        tuple(predictors),
        outcome.y,
        product(weights, outcome.trials),
        vectors.get("freq_weights"),
        weights if outcome.trials is None else outcome.trials,
        table,
        n_dropped,
        tuple([as_factor(vectors[role]) for role in VECTOR_NAMES if role in vectors]),
    )
