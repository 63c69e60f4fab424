"""Whether one model's columns lie in the span of another's, by least squares over partitions."""

import itertools
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.products import column_spans, multiplier
from glmfast.distributed.fitting import solve
from glmfast.distributed.learning import SpreadRows
from glmfast.distributed.partitions import Partition, Partitions
from glmfast.distributed.problem import View, survey_rows
from glmfast.distributed.reading import Piece
from glmfast.families import Family, Gaussian
from glmfast.fitting.problem import Predictor, Settings
from glmfast.inference.nested import SPAN_TOLERANCE, offset_gap
from glmfast.inputs.model import Rows
from glmfast.kernel import compiled
from glmfast.progress import progress


@dataclass(frozen=True, slots=True)
class FittedPartitions:
    """What the record of a fit keeps of a Dask frame, for `lrtest`."""

    rows: SpreadRows

    @property
    def lengths(self) -> tuple[int, ...]:
        return self.rows.lengths

    def reproduces(self, inner: FittedPartitions, family: Family, n_parts: int) -> bool:
        return _reproduces(self.rows, inner.rows, family, n_parts)


def _reproduces(outer: SpreadRows, inner: SpreadRows, family: Family, n_parts: int) -> bool:
    """Both have partitions of the same lengths. `family` is the inner model's."""
    passes: Any = progress(itertools.count(), "Dask passes")
    settings = Settings(compiled.Pool(1))
    with closing(passes):
        inner = replace(inner, partitions=replace(inner.partitions, passes=passes))
        whole = survey_rows(inner, View(family), settings).view.whole
        assert whole
        columns = column_spans(predictor.matrix for predictor in inner.example.predictors)
        for part, predictor in enumerate(inner.example.predictors[:n_parts]):
            shifts, scales = whole[0][columns[part]], whole[1][columns[part]]
            # No column cancels another in this combination, and each has a like share.
            generic = np.random.default_rng(0).uniform(1, 2, len(scales))
            generic /= np.where(scales > 0, scales, np.inf)
            if predictor.matrix.intercept:
                generic[0] -= shifts @ generic
            targets: list[Floats | None] = [generic] if len(generic) else []
            if predictor.offset is not None or outer.example.predictors[part].offset is not None:
                targets.append(None)
            for target in targets:
                rows = _regression(outer, inner, part, target, passes)
                if not _is_exact(rows, settings):
                    return False
    return True


def _is_exact(rows: SpreadRows, settings: Settings) -> bool:
    square = rows.partitions.total(lambda piece: np.square(piece.rows.y).sum())
    if not square:
        return True
    problem = survey_rows(rows, View(Gaussian()), settings)
    labels = tuple(range(problem.example.matrix.n_columns))
    return bool(solve(problem, None, labels)[0].deviance < SPAN_TOLERANCE**2 * square)


def _regression(
    outer: SpreadRows, inner: SpreadRows, part: int, generic: Floats | None, passes: Any
) -> SpreadRows:
    """Of a combination of the inner columns, or else the offsets' gap, on the outer columns."""
    members = (
        Partition(a.number, a.frames + b.frames, partial(_read, a.read, b.read, part, generic))
        for a, b in zip(outer.partitions.members, inner.partitions.members, strict=True)
    )
    example = _with_response(outer.example, part, np.zeros(1))
    return replace(outer, partitions=Partitions(tuple(members), passes), example=example)


def _read(
    read_outer: Any, read_inner: Any, part: int, generic: Floats | None, outer: Any, inner: Any
) -> Piece:
    piece: Piece = read_outer(outer)
    large, small = piece.rows.predictors[part], read_inner(inner).rows.predictors[part]
    if generic is not None:
        y = multiplier(small.matrix, compiled.Pool(1))(generic, None, True)
    else:
        gap = offset_gap(large, small)
        y = np.zeros(len(piece.rows.y)) if gap is None else gap
    return replace(piece, rows=_with_response(piece.rows, part, y))


def _with_response(rows: Rows, part: int, y: Floats) -> Rows:
    predictors = (Predictor(rows.predictors[part].matrix),)
    return replace(rows, predictors=predictors, y=y, weights=None, frequencies=None, trials=None)
