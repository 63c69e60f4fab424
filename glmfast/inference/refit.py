"""Fits of a result's own rows and design with some coefficients left out or held."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import multiply
from glmfast.errors import DataError
from glmfast.families import JointFamily
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.fitted import Fitted
from glmfast.fitting.models import fit_problem
from glmfast.fitting.problem import Predictor, Problem
from glmfast.fitting.solve import NULL_TOLERANCE
from glmfast.inputs.model import add_offsets
from glmfast.results.figures import find_figures
from glmfast.results.record import FitRecord
from glmfast.results.rows import checked_problem

_FEW_ROWS = 20_000


@dataclass(frozen=True, slots=True)
class Refitter:
    """A refit is a record whose scalars and rows hold, but whose labels are the whole model's."""

    fit: FitRecord
    problem: Problem

    def __call__(
        self,
        kept: Mask,
        start: Floats | None,
        held: Floats | None = None,
        added: Floats | None = None,
    ) -> FitRecord:
        """`start` and `held` have an entry for every coefficient; `held` is 0 where kept.

        Each column of `added` is a combination of one part's columns, which joins that part.
        """
        fit, problem = self.fit, self.problem
        predictors = list(problem.predictors)
        selected: dict[tuple[int, bytes], ModelMatrix] = {}  # parts that share columns still do
        for k, span in enumerate(fit.model.spans):
            matrix, offset = predictors[k].matrix, predictors[k].offset
            if held is not None and held[span].any():
                offset = add_offsets(offset, multiply(matrix, held[span]))
            key = id(matrix), kept[span].tobytes()
            if key not in selected:
                selected[key] = matrix if kept[span].all() else matrix.select(kept[span])
            extra = [] if added is None else [own for own in added[span].T if own.any()]
            columns = [multiply(matrix, np.ascontiguousarray(own)) for own in extra]
            predictors[k] = Predictor(
                selected[key].append(columns) if extra else selected[key], offset
            )
        if held is None and len(predictors) == 1:
            smaller = problem.with_matrix(predictors[0].matrix)
        else:
            smaller = problem.with_predictors(predictors)
        try:
            fitted = fit_problem(smaller, None if start is None else start[kept])
        except DataError:
            if isinstance(fit.family, JointFamily) or fit.fitted_family.likelihood().is_unbounded:
                raise
            # No coefficients keep every mean in its range, so the likelihood is 0.
            zeros = np.zeros(predictors[0].matrix.n_columns)
            estimate = Estimate(zeros, zeros[:, None], zeros, math.inf, math.inf, 0)
            fitted = Fitted(estimate, math.nan, 0, -math.inf)
        assert fit.rows is not None
        figures = find_figures(fit.rows, fit.family, fitted, problem.response.survey, False)
        rows = replace(fit.rows, predictors=tuple(predictors[: len(fit.rows.predictors)]))
        return FitRecord(fit.model, fitted.estimate, figures, rows)

    def start_without(self, dropped: Mask) -> Floats | None:
        """Where the quadratic approximation peaks once these coefficients are 0.

        None where a fresh start is safer: a joint likelihood can have several peaks, and on few
        rows the search that `glm` makes costs little.
        """
        estimate, root = self.fit.estimate, self.fit.estimate.root
        if estimate.limit or estimate.on_boundary or len(self.problem.y) <= _FEW_ROWS:
            return None
        # With beta + R z + sqrt(own) e = 0 on the dropped ones, find the shortest (z, e).
        exact, loose = dropped & (estimate.own == 0), dropped & (estimate.own > 0)
        weighted = root[loose] / np.sqrt(estimate.own[loose, None])
        curvature = np.eye(root.shape[1]) + weighted.T @ weighted
        pull = weighted.T @ (estimate.beta[loose] / np.sqrt(estimate.own[loose]))
        shift, *moves = np.linalg.solve(curvature, np.vstack([-pull, root[exact]]).T).T
        if moves:
            gaps = -estimate.beta[exact] - root[exact] @ shift
            along = np.array(moves).T
            shift = shift + along @ np.linalg.lstsq(root[exact] @ along, gaps)[0]
        start: Floats = estimate.beta + root @ shift
        return start


@contextmanager
def refitting(fit: FitRecord) -> Iterator[Refitter]:
    with checked_problem(fit) as problem:
        is_plain = fit.family.shape is not None and not isinstance(fit.family, JointFamily)
        tolerance = NULL_TOLERANCE if is_plain and len(problem.y) > _FEW_ROWS else None
        settings = replace(problem.settings, tolerance=tolerance, with_null=False)
        yield Refitter(fit, replace(problem, settings=settings))


def require_maximum(fit: FitRecord, what: str) -> None:
    """`what` names a test that rests on the likelihood."""
    if fit.figures.firth:
        raise DataError(
            f"{what} needs a maximum of the likelihood, which a bias-reduced fit is not; fit "
            "without firth=True, which is valid under separation too"
        )
