"""From a formula and a table to the response and model matrices of the complete rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from glmfast.arrays import Array, Floats, Indices, Mask
from glmfast.data.ambiguity import refuse_ambiguous, warn_of_similar_levels
from glmfast.data.factor import Column, Factor
from glmfast.data.table import Table
from glmfast.design.blocks import ModelMatrix
from glmfast.errors import DataError, FormulaError
from glmfast.formula.assemble import assemble, total_offset
from glmfast.formula.bases import Basis
from glmfast.formula.contrasts import Contrast
from glmfast.formula.evaluate import evaluate_numbers, evaluate_variable
from glmfast.formula.layout import Columns, Layout, Outline, lay_out
from glmfast.formula.missing import any_of, find_missing
from glmfast.formula.scope import Learnt, Scope, label
from glmfast.formula.spec import Spec
from glmfast.formula.syntax import Call, Node
from glmfast.formula.terms import Formula, Part

type _Variables = dict[str, tuple[Column, Basis | Contrast | None]]


@dataclass(frozen=True, slots=True)
class ModelFrame:
    """The complete rows of a model. `matrices`, `offsets` and `specs` have an entry per part.

    `rows` holds the positions in the table of the rows kept, or None if all were.
    """

    response: Column | None
    response_name: str | None
    matrices: tuple[ModelMatrix, ...]
    offsets: tuple[Floats | None, ...]
    specs: tuple[Spec, ...]
    extras: dict[str, Column]
    rows: Indices | None
    n_dropped: int


def build(
    formula: Formula,
    table: Table,
    *,
    extras: Mapping[str, Column] | None = None,
    frequencies: Array | None = None,
    missing: Literal["drop", "raise"] = "drop",
    known: tuple[tuple[str, Learnt], ...] = (),
) -> ModelFrame:
    """Evaluate a formula on a table.

    `extras` are further vectors, such as weights, that share the one mask of missing rows.
    `frequencies` make knots and centres those of repeated rows. `known` has those that were
    learnt beforehand, from more rows than these.
    """
    if missing not in ("drop", "raise"):
        raise DataError(f"missing must be 'drop' or 'raise', not {missing!r}")
    if not table.n_rows:
        raise DataError("the data has no rows")
    parts = formula.expand(table)
    scope = Scope(table, dict(known), frequencies=frequencies, is_fitted=formula.is_fitted)
    evaluated: list[tuple[Node, Column]] = []
    response = evaluate_response(formula.response, scope, evaluated) if formula.response else None
    variables: _Variables = {}
    offsets: list[list[Floats]] = []
    for part in parts:
        for node in part.variables:
            if node.text not in variables:
                column, encoding = _evaluate_variable(node, scope, evaluated)
                is_ordered = scope.ordered and scope.is_ordered(node)
                variables[node.text] = column, Contrast("poly") if is_ordered else encoding
        if part.nestings and not formula.is_fitted:
            _refuse_ratios(part, variables)
        offsets.append([evaluate_numbers(node, scope) for node in part.offsets])
        scope.offsets += part.offsets
        evaluated += zip(part.offsets, offsets[-1], strict=True)

    kept = dict(extras or {})
    gaps = find_missing(scope, evaluated, kept)
    rows = complete_rows(gaps, table, missing) if gaps else None
    n_rows = table.n_rows if rows is None else len(rows)
    if rows is not None:
        response = None if response is None else response[rows]
        variables = {text: (column[rows], how) for text, (column, how) in variables.items()}
        offsets = [[offset[rows] for offset in own] for own in offsets]
        kept = {name: column[rows] for name, column in kept.items()}

    response_name = label(formula.response) if formula.response else None
    if isinstance(response, Factor):
        # Two levels say which is the event, even if only one occurs.
        response = response if len(response.levels) == 2 else response.drop_unused()
    learnt = tuple(scope.learnt.items())
    matrices, specs = [], []
    for part in parts:
        layout, matrix = _build_part(part, variables, n_rows)
        matrices.append(matrix)
        specs.append(Spec(layout, part.offsets, learnt))
    return ModelFrame(
        response,
        response_name,
        tuple(matrices),
        tuple(map(total_offset, offsets)),
        tuple(specs),
        kept,
        rows,
        table.n_rows - n_rows,
    )


def _refuse_ratios(part: Part, variables: _Variables) -> None:
    """With no factor on either side, a / was meant to divide."""
    numbers = {text for text, (column, _) in variables.items() if not isinstance(column, Factor)}
    for text, sides in part.nestings:
        if sides <= numbers:
            raise FormulaError(
                f"in {text[:80]}, / would nest one number within another; write a ratio as "
                "I(x/z), or the two terms as x + x:z"
            )


def _evaluate_variable(
    node: Node, scope: Scope, evaluated: list[tuple[Node, Column]]
) -> tuple[Column, Basis | Contrast | None]:
    column, encoding = evaluate_variable(node, scope)
    if isinstance(column, Factor):
        refuse_ambiguous(column, label(node), scope.table)
    evaluated.append((node, column))
    return column, encoding


def evaluate_response(node: Node, scope: Scope, evaluated: list[tuple[Node, Column]]) -> Column:
    if isinstance(node, Call) and node.function == "cbind":
        if len(node.operands) != 2:
            raise FormulaError(f"{node.text} must have two columns: successes and failures")
        counts = [evaluate_numbers(operand, scope) for operand in node.operands]
        evaluated += zip(node.operands, counts, strict=True)
        return np.array(counts).T
    column, encoding = _evaluate_variable(node, scope, evaluated)
    if encoding is not None:
        raise FormulaError(
            f"{node.text} cannot be the response; to reorder its levels, use relevel()"
        )
    return column


def complete_rows(gaps: dict[str, Mask], table: Table, missing: str) -> Indices:
    rows = np.flatnonzero(~any_of(gaps.values()))
    if missing == "drop" and len(rows):
        return rows
    worst = sorted(gaps, key=lambda name: -np.count_nonzero(gaps[name]))[:5]
    listed = ", ".join(
        f"{name!r} is missing in {table.describe_rows(gaps[name])}" for name in worst
    )
    if missing == "raise":
        raise DataError(f"{listed}; fill these in or leave those rows out")
    raise DataError(f"no row is left after dropping missing values: {listed}")


def _build_part(part: Part, variables: _Variables, n_rows: int) -> tuple[Layout, ModelMatrix]:
    columns: list[Array] = []
    outlines: list[Outline] = []
    bases: dict[int, Basis] = {}
    factors: list[tuple[Node, Factor]] = []
    n_levels = 0
    for k, node in enumerate(part.variables):
        column, encoding = variables[node.text]
        if isinstance(column, Factor):
            # As in R, a constant boolean keeps both levels and gives an aliased column.
            factor = column if column.is_boolean else column.drop_unused()
            contrast = encoding if isinstance(encoding, Contrast) else None
            outlines.append((factor.levels, contrast, type(factor.levels[0])))
            columns.append(factor.codes)
            factors.append((node, factor))
            n_levels += len(factor.levels)
            continue
        columns.append(column)
        if isinstance(encoding, Basis):
            bases[k] = encoding
        outlines.append(Columns.of(bases[k]) if k in bases else None)
    layout = lay_out(part, tuple(outlines), n_levels)
    for node, factor in factors:
        warn_of_similar_levels(factor.levels, label(node))
    return layout, assemble(layout, n_rows, columns, bases)
