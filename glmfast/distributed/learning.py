"""Learn a model's knots and levels from all partitions.

Knots and centres come from sums and counts. For the levels, the partitions send one row of each,
and the code for frames in memory reads those witnesses, so that it gives the same model.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from dask.dataframe.dispatch import concat

from glmfast.arrays import Array, Floats, Indices
from glmfast.data import Column, Factor, as_factor, as_table
from glmfast.distributed.partitions import Partition, Partitions
from glmfast.distributed.reading import (
    Counted,
    Evaluated,
    Piece,
    Recipe,
    count_rows,
    evaluate,
    read_piece,
    read_rows,
    take_digest,
)
from glmfast.distributed.sample import spread_sample
from glmfast.errors import DataError, FormulaError
from glmfast.families import Family, Multinomial
from glmfast.formula import Spec
from glmfast.formula.evaluate import evaluate_numbers, evaluate_variable
from glmfast.formula.limits import MAX_LEVELS
from glmfast.formula.sample import Sample, sample_of
from glmfast.formula.syntax import Node, column_names
from glmfast.inputs.arguments import Arguments, parse_with_response
from glmfast.inputs.clusters import split_clusters
from glmfast.inputs.model import Model, Rows
from glmfast.inputs.training import read_training


@dataclass(frozen=True, slots=True)
class SpreadRows:
    """The training rows. Each partition reads as a Piece, and has as many rows as `lengths` says.

    `example` is a row or two, from which the kernel takes the model's layout.
    """

    partitions: Partitions
    lengths: tuple[int, ...]
    example: Rows
    nobs: int
    n_dropped: int

    @property
    def n_rows(self) -> int:
        return sum(self.lengths)


@dataclass(frozen=True, slots=True)
class _Census:
    """Of some partitions, with an entry for each in the lists."""

    witnesses: Any
    digests: list[int]
    lengths: list[int]
    nobs: float
    n_dropped: int
    n_without_trials: int


def learn_model(
    arguments: Arguments, family: Family, passes: Iterator[Any]
) -> tuple[Model, SpreadRows]:
    recipe, frame = _plan(arguments)
    members = (Partition(k, (part,), as_table) for k, part in enumerate(frame.to_delayed()))
    partitions = Partitions(tuple(members), passes)
    has_classes = isinstance(family, Multinomial)
    while True:
        recipe, collected = _learn_transforms(recipe, partitions, arguments.second._meta)
        census = partitions.reading(lambda frame: frame).reduce(
            partial(_take_census, recipe, has_classes), partial(_join, recipe, has_classes)
        )
        if not census.n_without_trials or recipe.earlier or family.rows != "binomial":
            break
        if census.n_without_trials == sum(census.lengths):
            raise DataError("every row has a weight of zero, or no trials")
        recipe = replace(recipe, learnt=(), earlier=recipe)

    witnesses = concat([census.witnesses, *collected]) if collected else census.witnesses
    model = _read_witnesses(replace(arguments, second=witnesses), family, recipe)
    first_rows = np.cumsum([0, *census.lengths]).tolist()
    pieces = (
        replace(part, read=partial(read_piece, recipe, model, digest, first_row))
        for part, digest, length, first_row in zip(
            partitions.members, census.digests, census.lengths, first_rows, strict=False
        )
        if length
    )
    partitions = Partitions(tuple(pieces), passes)
    if isinstance(model.family, Multinomial):
        classes = model.family.classes
        totals = partitions.total(partial(_weigh_classes, len(classes)))
        family = model.family.for_classes(classes, classes.index(model.family.reference), totals)
        model = replace(model, family=family)
    counted = count_rows(recipe, census.witnesses)
    complete = counted.positions[evaluate(recipe, counted).complete]
    example = read_rows(recipe, model, count_rows(recipe, census.witnesses.iloc[complete[:1]]))
    lengths = tuple(filter(None, census.lengths))
    return model, SpreadRows(partitions, lengths, example, round(census.nobs), census.n_dropped)


def _plan(arguments: Arguments) -> tuple[Recipe, Any]:
    """The recipe, and the frame with only the columns that it needs."""
    text, frame = arguments.first, arguments.second
    if not isinstance(text, str) or not hasattr(frame, "columns"):
        raise DataError("with Dask, a fit takes a formula and a Dask DataFrame, not X and y")
    formula, table = parse_with_response(text), as_table(frame._meta)
    assert formula.response
    vectors = [
        (role, value)
        for role in ("weights", "freq_weights", "offset")
        if (value := getattr(arguments, role)) is not None
    ]
    clusters = split_clusters(arguments.cluster)
    given = [*vectors, *(("cluster", cluster) for cluster in clusters)]
    for role, value in given:
        if not isinstance(value, str if role == "cluster" else str | Real):
            raise DataError(f"with a Dask frame, {role}= must be the name of one of its columns")
    parts = formula.expand(table)
    nodes = [formula.response, *(n for part in parts for n in (*part.variables, *part.offsets))]
    used = column_names(nodes)
    used |= {value for _, value in given if isinstance(value, str)}
    columns = tuple(name for name in map(str, table.names) if name in used)
    recipe = Recipe(text, columns, tuple(vectors), tuple(clusters), arguments.missing)
    used |= {name for part in parts for name in part.removed}
    return recipe, frame[[name for name in table.names if str(name) in used]]


def _learn_transforms(
    recipe: Recipe, partitions: Partitions, empty: Any
) -> tuple[Recipe, list[Any]]:
    """Evaluate the formula on no rows, with each sample drawn from the partitions instead.

    The list has frames with a row for each value of the expressions whose levels were learnt.
    """
    counted, collected = count_rows(recipe, empty), []

    def so_far() -> Recipe:
        return replace(recipe, learnt=tuple(counted.scope.learnt.items()))

    def collect(node: Node) -> Column:
        keep = partial(_one_row_each, so_far(), node)
        frames = partitions.reading(lambda frame: frame)
        collected.append(frames.reduce(keep, lambda a, b: keep(concat([a, b]))))
        scope = count_rows(so_far(), collected[-1]).scope
        return evaluate_variable(node, replace(scope, is_replay=False))[0]

    counted.scope.sampler = lambda node: spread_sample(
        partitions.reading(partial(_sample, so_far(), node))
    )
    counted.scope.collector = collect
    evaluate(recipe, counted)
    return so_far(), collected


def _one_row_each(recipe: Recipe, node: Node, frame: Any) -> Any:
    counted = count_rows(recipe, frame)
    if not len(counted.positions):
        return frame.iloc[:0]
    factor = as_factor(evaluate_variable(node, counted.scope)[0])
    if len(factor.levels) > MAX_LEVELS:
        raise FormulaError(
            f"{node.text} has more than {MAX_LEVELS:,} values to collect; give its levels or knots"
        )
    return frame.take(counted.positions[_first_rows(factor.codes.astype(np.intp) + 1)])


def _sample(recipe: Recipe, node: Node, frame: Any) -> Sample | None:
    scope = count_rows(recipe, frame).scope
    return sample_of(evaluate_numbers(node, scope), scope.frequencies) if len(frame) else None


def _take_census(recipe: Recipe, has_classes: bool, frame: Any) -> _Census:
    counted = count_rows(recipe, frame)
    if not len(counted.positions):
        return _Census(frame.iloc[:0], [0], [0], 0, 0, 0)
    evaluated = evaluate(recipe, counted)
    complete, frequencies = evaluated.complete, counted.scope.frequencies
    n_complete = int(np.count_nonzero(complete))
    return _Census(
        frame.take(_find_witnesses(counted, evaluated, has_classes)),
        [take_digest(counted.whole, recipe.columns)],
        [n_complete],
        n_complete if frequencies is None else frequencies[complete].round().sum(),
        len(complete) - n_complete,
        int(np.count_nonzero(evaluated.without_trials)),
    )


def _join(recipe: Recipe, has_classes: bool, a: _Census, b: _Census) -> _Census:
    witnesses = concat([a.witnesses, b.witnesses])  # unites categories as .compute() does
    if len(a.witnesses) and len(b.witnesses):
        counted = count_rows(recipe, witnesses)
        witnesses = witnesses.take(_find_witnesses(counted, evaluate(recipe, counted), has_classes))
    return _Census(
        witnesses,
        a.digests + b.digests,
        a.lengths + b.lengths,
        a.nobs + b.nobs,
        a.n_dropped + b.n_dropped,
        a.n_without_trials + b.n_without_trials,
    )


def _find_witnesses(counted: Counted, evaluated: Evaluated, has_classes: bool) -> Indices:
    """The first row of each level, among the complete rows and among the others."""
    response = evaluated.response
    if has_classes and getattr(response, "ndim", 1) == 1:
        response = as_factor(response)
    keys = [np.zeros(len(response), np.int8)]
    for column in (response, *evaluated.variables):
        if isinstance(column, Factor):
            if len(column.levels) > MAX_LEVELS:
                raise FormulaError(
                    f"a factor has more than {MAX_LEVELS:,} levels, such as {column.levels[0]!r}; "
                    "leave out identifiers, and convert numbers that are stored as text"
                )
            keys.append(column.codes)
    firsts = [_first_rows(2 * (key.astype(np.intp) + 1) + evaluated.complete) for key in keys]
    return counted.positions[np.unique(np.concatenate(firsts))]


def _first_rows(keys: Array) -> Indices:
    firsts = np.full(keys.max() + 1, len(keys))
    np.minimum.at(firsts, keys, np.arange(len(keys)))
    return firsts[firsts < len(keys)]


def _read_witnesses(arguments: Arguments, family: Family, recipe: Recipe) -> Model:
    if not len(arguments.second):
        raise DataError("the data has no rows, or only rows with a weight of zero")
    try:
        model = read_training(replace(arguments, known=recipe.learnt), family, scan=False)[0]
    except DataError as error:
        if "row" not in str(error):
            raise
        raise DataError(f"{error} (counting one row of the Dask frame for each level)") from None
    assert isinstance(model.spec, Spec)
    for text in dict(model.spec.learnt).keys() - dict(recipe.learnt).keys():
        raise FormulaError(f"with a Dask frame, {text} cannot choose a coding; write out its value")
    return model


def _weigh_classes(n_classes: int, piece: Piece) -> Floats:
    return np.bincount(piece.rows.y, piece.rows.total_weights, n_classes).astype(np.float64)
