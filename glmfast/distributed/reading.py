"""What a worker makes of one partition: the rows that count, and then the model's columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Indices, Mask
from glmfast.data import Column, Factor, Table, as_factor, as_table, level_label, read_vector
from glmfast.errors import DataError
from glmfast.families import Multinomial
from glmfast.fitting.problem import Predictor
from glmfast.formula import Spec, parse
from glmfast.formula.build import complete_rows, evaluate_response
from glmfast.formula.evaluate import evaluate_numbers, evaluate_variable
from glmfast.formula.missing import any_of, find_missing
from glmfast.formula.scope import Learnt, Scope
from glmfast.formula.syntax import Node
from glmfast.inputs.arguments import counted_rows
from glmfast.inputs.clusters import read_clusters
from glmfast.inputs.model import Model, Rows
from glmfast.inputs.parts import complete_parts
from glmfast.inputs.response import Outcome, event_codes, read_outcome
from glmfast.inputs.training import collect_rows
from glmfast.kernel import compiled


@dataclass(frozen=True, slots=True)
class Recipe:
    """`columns` are those that are read, and `vectors` pairs a role such as "weights" with one.

    Rows that have no trials under the recipe `earlier` are left out before anything is learnt.
    """

    formula: str
    columns: tuple[str, ...]
    vectors: tuple[tuple[str, Any], ...]
    clusters: tuple[str, ...]
    missing: str
    learnt: tuple[tuple[str, Learnt], ...] = ()
    earlier: Recipe | None = None


@dataclass(frozen=True, slots=True)
class Counted:
    """The rows of a partition whose weight is not zero, which are at `positions` in `whole`."""

    whole: Table
    positions: Indices
    scope: Scope
    vectors: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Evaluated:
    """`variables` includes the offsets. `complete` flags the rows without a missing value."""

    response: Column
    variables: list[Column]
    complete: Mask

    @property
    def without_trials(self) -> Mask:
        if isinstance(self.response, Factor) or self.response.ndim == 1:
            return np.zeros_like(self.complete)
        return np.asarray(self.complete & ~self.response.any(axis=1))


@dataclass(frozen=True, slots=True)
class Piece:
    """The rows of one partition, of which the first is row `first_row` of the fit."""

    rows: Rows
    first_row: int


def count_rows(recipe: Recipe, frame: Any) -> Counted:
    whole = as_table(frame)
    vectors: dict[str, Any] = {
        role: read_vector(value, role, whole, whole.n_rows, whole.index)
        for role, value in recipe.vectors
    }
    if recipe.clusters:
        vectors |= read_clusters(recipe.clusters, whole, has_columns=True)
    kept = counted_rows(vectors, whole)
    kept = np.ones(whole.n_rows, np.bool_) if kept is None else kept
    if recipe.earlier:
        before = count_rows(recipe.earlier, whole)
        kept[before.positions[evaluate(recipe.earlier, before).without_trials]] = False
    table, positions = whole, np.flatnonzero(kept)
    if len(positions) < whole.n_rows:
        table, vectors = whole.take(positions), {k: v[positions] for k, v in vectors.items()}
    scope = Scope(table, dict(recipe.learnt), True, vectors.get("freq_weights"))
    return Counted(whole, positions, scope, vectors)


def evaluate(recipe: Recipe, counted: Counted) -> Evaluated:
    formula, scope = parse(recipe.formula), counted.scope
    assert formula.response
    columns: list[tuple[Node, Column]] = []
    response = evaluate_response(formula.response, scope, columns)
    n_responses = len(columns)
    for part in formula.expand(scope.table):
        columns += [(node, evaluate_variable(node, scope)[0]) for node in part.variables]
        columns += [(node, evaluate_numbers(node, scope)) for node in part.offsets]
    gaps = find_missing(scope, columns, counted.vectors)
    if gaps and recipe.missing == "raise":
        complete_rows(gaps, scope.table, "raise")
    complete = ~any_of(gaps.values()) if gaps else np.ones(scope.table.n_rows, np.bool_)
    return Evaluated(response, [column for _, column in columns[n_responses:]], complete)


def take_digest(table: Table, names: tuple[str, ...]) -> int:
    """A checksum of the rows in any order, since a shuffle in Dask need not repeat its order."""
    keys = np.zeros(table.n_rows, np.uint64)
    for name in names:
        column = table.column(name)
        if isinstance(column, Factor):
            labels = np.array([*map(level_label, column.levels), ""], object)
            # A partition's codes may change with its order, but its labels do not.
            hashes = pd.util.hash_array(labels, categorize=False).astype(np.float64)
            column = hashes.take(column.codes)
        compiled.mix_column(keys, column)
    return int(keys.sum())


def read_piece(recipe: Recipe, model: Model, digest: int, first_row: int, frame: Any) -> Piece:
    counted = count_rows(recipe, frame)
    if take_digest(counted.whole, recipe.columns) != digest:
        raise DataError(
            "the rows have changed since they were first read; if they are computed with "
            "randomness or from files that change, call .persist() and fit again"
        )
    return Piece(read_rows(recipe, model, counted), first_row)


def read_rows(recipe: Recipe, model: Model, counted: Counted) -> Rows:
    """The complete rows, under the levels and knots of all partitions."""
    evaluated = evaluate(recipe, counted)
    table, vectors, response = counted.scope.table, counted.vectors, evaluated.response
    if not evaluated.complete.all():
        rows = np.flatnonzero(evaluated.complete)
        table, response = table.take(rows), response[rows]
        vectors = {role: vector[rows] for role, vector in vectors.items()}
    specs, predictors = list(model.specs[: len(parse(recipe.formula).parts)]), []
    for spec in specs:
        assert isinstance(spec, Spec)
        predictors.append(Predictor(*spec.replay(table)[:2]))
    predictors = complete_parts(model.family, specs, predictors, vectors)[1]
    n_dropped = counted.scope.table.n_rows - table.n_rows
    return collect_rows(
        predictors, _read_outcome(response, model, table), vectors, table, n_dropped
    )


def _read_outcome(column: Column, model: Model, table: Table) -> Outcome:
    family = model.family
    if isinstance(family, Multinomial):
        factor, classes = as_factor(column), (family.reference, *family.parts)
        codes = {level_label(level): code for code, level in enumerate(classes)}
        positions = [codes.get(level_label(level), -1) for level in factor.levels]
        return Outcome(factor.recode(positions, classes).codes)
    if model.event is not None:
        return Outcome(event_codes(as_factor(column), model.event))
    return read_outcome(column, model.response_name, family, table, None)
