"""The training rows of a fit, checked to be what they were, and what is read from them late."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.data import Table
from glmfast.design.products import multiply
from glmfast.errors import DataError
from glmfast.fitting.problem import Problem, Settings
from glmfast.fitting.solve import take_checksum
from glmfast.formula import Spec
from glmfast.formula.missing import is_finite
from glmfast.inputs.model import Rows
from glmfast.inputs.new_rows import NewRows, read_new_rows
from glmfast.inputs.problem import as_problem
from glmfast.kernel.threads import thread_pool
from glmfast.results.figures import Figures
from glmfast.results.prediction import linear_predictors
from glmfast.results.record import FitRecord
from glmfast.results.sketch import take_sketch
from glmfast.results.typical import TypicalRow, find_typical_row

_CHANGED = "the data has been changed in place since the fit; fit it again"


@contextmanager
def checked_problem(fit: FitRecord) -> Iterator[Problem]:
    """The problem that was fitted, with a pool of threads that is open meanwhile."""
    if fit.partitions:
        raise DataError(
            "this needs the training rows in memory, but the fit was of a Dask frame; pass the "
            "frame to predict(), or fit frame.compute()"
        )
    if fit.rows is None:
        raise DataError(
            "a saved or pickled result holds no training rows; give them back with with_data()"
        )
    with thread_pool() as pool:
        problem = as_problem(fit.rows, fit.family, Settings(pool))
        if identify(problem) != (fit.figures.fingerprint, fit.figures.checksum):
            raise DataError(_CHANGED)
        yield problem


def identify(problem: Problem) -> tuple[int, int]:
    """Its fingerprint and its checksum."""
    return problem.response.survey["fingerprint"], take_checksum(problem)


def checked_rows(fit: FitRecord) -> Rows:
    with checked_problem(fit):
        assert fit.rows is not None
        return fit.rows


def checked_columns(fit: FitRecord) -> Rows:
    """The training rows, with their table checked too: X may hold only a copy of a column."""
    return _check_table(fit, checked_rows(fit))


def _check_table(fit: FitRecord, rows: Rows) -> Rows:
    for k, (spec, part) in enumerate(zip(fit.model.specs, rows.predictors, strict=True)):
        if isinstance(spec, Spec) and not (k and part.matrix is rows.predictors[0].matrix):
            matrix, offset, _ = spec.replay(rows.table)
            probe = np.random.default_rng(0).uniform(1, 2, matrix.n_columns)
            if fit.model.offset and not k:
                offset = part.offset
            now, then = multiply(matrix, probe, offset), multiply(part.matrix, probe, part.offset)
            if not (
                np.array_equal(now, then) or np.allclose(now, then, 1e-9, 1e-12 * abs(then).max())
            ):
                raise DataError(_CHANGED)
    return rows


def rows_and_predictors(fit: FitRecord, data: Any, offset: Any) -> tuple[NewRows, list[Floats]]:
    """The given rows, or else the training rows, and the linear predictor of each part."""
    estimate = fit.estimate
    if data is not None:
        with thread_pool():
            rows = read_new_rows(fit.model, data, offset)
    elif offset is not None:
        raise DataError("offset= needs the data that it belongs to")
    else:
        training = checked_rows(fit)
        labels = training.table.row_labels()
        rows = NewRows(list(training.predictors), None, Table(len(labels), labels), False)
        estimate = estimate.of_training_rows()
    etas = linear_predictors(estimate, fit.fitted_family, rows.predictors)
    if rows.array is not None and not is_finite(etas[0]):
        rows.refuse_infinite()
    return rows, etas


def typical_row(fit: FitRecord) -> TypicalRow:
    if fit.figures.typical is None:
        fit.figures.typical = _find_typical(fit, checked_rows(fit))
    return fit.figures.typical


def complete_figures(fit: FitRecord) -> Figures:
    """With all that must outlive the rows, unless those have gone or changed."""
    figures = fit.figures
    if not (figures.sketch and figures.typical):
        with suppress(DataError):
            rows = checked_rows(fit)
            figures.sketch = figures.sketch or take_sketch(rows)
            figures.typical = figures.typical or _find_typical(fit, rows)
    return figures


def _find_typical(fit: FitRecord, rows: Rows) -> TypicalRow:
    return find_typical_row(fit.model, _check_table(fit, rows), bool(fit.estimate.aliasing))
