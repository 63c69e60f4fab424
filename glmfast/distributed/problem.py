"""A problem whose rows lie in partitions, and one run of the Newton driver on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.products import kernel_parameters
from glmfast.distributed.learning import SpreadRows
from glmfast.distributed.reading import Piece
from glmfast.families import Family
from glmfast.fitting.newton import Attempt, choose_tolerance, conclude
from glmfast.fitting.problem import Predictor, Problem, Settings
from glmfast.fitting.rank import combine_columns
from glmfast.inputs.model import Rows
from glmfast.inputs.problem import as_problem
from glmfast.inputs.response import refuse_unfit
from glmfast.kernel import compiled


@dataclass(frozen=True, slots=True)
class View:
    """How a worker makes a Problem of its rows. With `changes`, each part's X becomes X @ change.

    `whole` has the shifts, the scales and the survey of all rows, once those are known.
    """

    family: Family
    changes: tuple[Any, ...] | None = None
    whole: tuple[Floats, Floats, Any] | None = None

    def problem(self, rows: Rows) -> Problem:
        pool = compiled.Pool(1)  # the scheduler decides how many partitions run at once
        if self.changes:
            changed: dict[tuple[int, int], Any] = {}  # parts that shared a matrix still do
            predictors = []
            for part, change in zip(rows.predictors, self.changes, strict=True):
                key = id(part.matrix), id(change)
                if key not in changed:
                    changed[key] = combine_columns(part.matrix, change, pool)[0]
                predictors.append(Predictor(changed[key], part.offset))
            rows = replace(rows, predictors=tuple(predictors))
        return as_problem(rows, self.family, Settings(pool))

    def join(self, problem: Problem) -> tuple[Any, Any]:
        """Make a problem a part of the whole. Returns the kernel's parameters and response."""
        parameters = _parameters(problem)
        assert self.whole
        compiled.join_whole(parameters, problem.response, *self.whole)
        return parameters, problem.response


@dataclass(frozen=True, slots=True)
class SpreadProblem:
    rows: SpreadRows
    view: View
    settings: Settings

    @property
    def example(self) -> Problem:
        """It has the model's columns, but says nothing of the data."""
        return self.view.problem(self.rows.example)

    @property
    def survey(self) -> Any:
        assert self.view.whole
        return self.view.whole[2]

    def with_changes(self, changes: Sequence[Any]) -> SpreadProblem:
        """Each part's columns times a sparse matrix, which has its plain columns first."""
        if self.view.changes:
            changes = [old @ new for old, new in zip(self.view.changes, changes, strict=True)]
        return survey_rows(self.rows, View(self.view.family, (*changes,)), self.settings)

    def with_family(self, family: Family) -> SpreadProblem:
        return survey_rows(self.rows, replace(self.view, family=family), self.settings)


def survey_rows(
    rows: SpreadRows, view: View, settings: Settings, response_name: str = "y"
) -> SpreadProblem:
    """The pass that finds what all partitions must share."""
    shifts, scales, survey = rows.partitions.reduce(
        partial(_survey, view, response_name), _join_surveys
    )[1:]
    return SpreadProblem(rows, replace(view, whole=(shifts, scales, survey)), settings)


def run_newton(
    problem: SpreadProblem,
    start: Floats | None = None,
    *,
    patient: bool = False,
    tolerance: float | None = None,
    constant_deviance: float = math.inf,
) -> Attempt:
    fit = prepare_fit(problem, patient=patient, tolerance=tolerance)
    status = fit.run(start, constant_deviance)
    is_joint = bool(problem.example.others)
    return conclude(fit, status, problem.rows.n_rows, is_joint, problem.view.family)


def prepare_fit(problem: SpreadProblem, *, patient: bool, tolerance: float | None = None) -> Any:
    rows, view, settings = problem.rows, problem.view, problem.settings
    parameters, response = view.join(problem.example)

    def add_up(beta: Floats, kind: int) -> Any:
        return rows.partitions.total(partial(_sums, view, beta, kind))

    source = compiled.CallbackSource(parameters, response, rows.n_rows, add_up)
    tolerance = tolerance or choose_tolerance(settings, rows.n_rows)
    return compiled.Fit(parameters, response, tolerance, settings.max_iterations, patient, source)


def _parameters(problem: Problem) -> Any:
    return kernel_parameters([part.matrix for part in problem.predictors], merge=True)


def _sums(view: View, beta: Floats, kind: int, piece: Piece) -> Any:
    return compiled.partition_sums(*view.join(view.problem(piece.rows)), beta, kind)


def _survey(view: View, response_name: str, piece: Piece) -> tuple[int, Floats, Floats, Any]:
    problem = view.problem(piece.rows)
    survey = compiled.Response(
        view.family.likelihood(),
        problem.y,
        problem.weights,
        problem.trials,
        tuple(part.offset for part in problem.predictors),
        problem.settings.pool,
        piece.first_row,
    ).survey
    refuse_unfit(survey, problem.y, response_name, view.family, piece.rows.table)
    shifts, scales = compiled.column_spreads(_parameters(problem))
    return len(problem.y), shifts, scales, survey


def _join_surveys(a: Any, b: Any) -> tuple[int, Floats, Floats, Any]:
    """A column whose shift is the same everywhere keeps it exactly, so a constant one vanishes."""
    (n_a, shifts_a, scales_a, survey_a), (n_b, shifts_b, scales_b, survey_b) = a, b
    shifts = shifts_a + (shifts_b - shifts_a) * (n_b / (n_a + n_b))
    scales = np.maximum(scales_a + abs(shifts_a - shifts), scales_b + abs(shifts_b - shifts))
    return n_a + n_b, shifts, scales, compiled.add_surveys(survey_a, survey_b)
