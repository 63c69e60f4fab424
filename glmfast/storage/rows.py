"""Give a result that was saved or pickled its training rows back."""

from dataclasses import replace
from typing import Any

import pandas as pd

from glmfast.data import as_table
from glmfast.errors import DataError
from glmfast.fitting.problem import Predictor, Settings
from glmfast.formula import Spec
from glmfast.formula.terms import Fitted
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.model import Model, Rows
from glmfast.inputs.problem import as_problem
from glmfast.inputs.training import read_training
from glmfast.kernel.threads import thread_pool
from glmfast.results.record import FitRecord
from glmfast.results.rows import complete_figures, identify
from glmfast.results.sketch import take_sketch

_NOT_THE_DATA = "this is not the data that the model was fitted to"


def with_data(
    fit: FitRecord, data: Any, y: Any, weights: Any, freq_weights: Any, offset: Any
) -> FitRecord:
    """The same result, with rows that are checked to be those that it was fitted to."""
    model, figures = fit.model, complete_figures(fit)
    if figures.sketch is None:
        raise DataError(
            "the data cannot be checked, because the result had no rows, or they had been changed "
            "in place, when it was first saved or pickled; fit it again"
        )
    arguments = _arguments(model, data, y, weights, freq_weights, offset)
    if figures.robust and isinstance(model.spec, Spec) and not isinstance(data, pd.Series):
        # Rows without a cluster label were dropped.
        names = set(map(str, as_table(data).names))
        arguments.cluster = [name for name in figures.robust.cluster_names if name in names] or None
    rows = _read_rows(model, arguments)
    nobs = rows.nobs
    advice = (
        "; pass the same rows in the same order, with the weights= and freq_weights= of the fit"
    )
    if nobs != figures.nobs:
        raise DataError(
            f"{_NOT_THE_DATA}: it has {nobs:,} usable rows and the fit had {figures.nobs:,}{advice}"
        )
    if differences := figures.sketch.differences(take_sketch(rows), len(fit.estimate.beta)):
        raise DataError(f"{_NOT_THE_DATA}: it differs in the {' and '.join(differences)}{advice}")
    with thread_pool() as pool:
        fingerprint, checksum = identify(as_problem(rows, model.family, Settings(pool)))
    figures = replace(figures, fingerprint=fingerprint, checksum=checksum)
    return FitRecord(model, fit.estimate, figures, rows)


def _arguments(
    model: Model, data: Any, y: Any, weights: Any, freq_weights: Any, offset: Any
) -> Arguments:
    offset = model.offset_argument(offset)
    if (y is None) == (model.formula is None):
        wanted = "X and y" if y is None else "the data alone, as the formula names the response"
        raise DataError(f"with_data needs {wanted}")
    first, second = (data, y) if model.formula is None else (Fitted(model.formula), data)
    intercept = model.formula is not None or model.spec.intercept
    return Arguments(
        first,
        second,
        weights,
        freq_weights,
        offset,
        "drop",
        intercept,
        known=model.spec.learnt if isinstance(model.spec, Spec) else (),
        read_column=model.read_column,
    )


def _read_rows(model: Model, arguments: Arguments) -> Rows:
    """The columns follow the model's own levels and knots, and not those learnt just now."""
    read, rows = read_training(arguments, model.family, scan=True)
    if not isinstance(model.spec, Spec):
        if read.specs != model.specs:
            n = model.spec.n_features
            raise DataError(f"{_NOT_THE_DATA}: X was an array with {n:,} columns")
        return rows
    if len(read.specs) != len(model.specs):
        raise DataError(f"{_NOT_THE_DATA}: its response has other classes")
    predictors: list[Predictor] = []
    for spec, part in zip(model.specs, rows.predictors, strict=True):
        matrix = part.matrix
        if predictors and matrix is rows.predictors[0].matrix:
            matrix = predictors[0].matrix
        elif isinstance(spec, Spec):
            matrix = spec.replay(rows.table)[0]
        predictors.append(Predictor(matrix, part.offset))
    return replace(rows, predictors=tuple(predictors))
