"""`glm` for a Dask frame: from the caller's arguments to the record of an ordinary fit."""

import itertools
import math
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from glmfast.distributed.batches import PartitionBatches
from glmfast.distributed.learning import SpreadRows, learn_model
from glmfast.distributed.models import fit_problem
from glmfast.distributed.nesting import FittedPartitions
from glmfast.distributed.problem import View, survey_rows
from glmfast.distributed.reading import Piece
from glmfast.errors import DataError, FailedFitWarning, warn
from glmfast.families import Family, Totals, Tweedie
from glmfast.fitting.fitted import Fitted
from glmfast.fitting.problem import Settings
from glmfast.fitting.shapes import tweedie_loglik
from glmfast.inference.recording import finish
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.options import read_start
from glmfast.progress import progress
from glmfast.results.figures import collect_figures, sum_log_weights
from glmfast.results.rates import count_broken_rates, has_rates, saturated_loglik
from glmfast.results.record import FitRecord


def fit_frame(
    arguments: Arguments,
    family: Family,
    settings: Settings,
    start: Any,
    firth: bool,
) -> FitRecord:
    if firth or (isinstance(family, Tweedie) and family.power is None):
        what = "firth=True" if firth else "estimating the Tweedie power"
        way_out = "" if firth else "give Tweedie(power=...), or "
        raise DataError(f"{what} needs the rows in memory; {way_out}call .compute() on the frame")
    passes: Any = progress(itertools.count(), "Dask passes")
    with closing(passes):
        model, rows = learn_model(arguments, family, passes)
        family = model.family
        problem = survey_rows(rows, View(family), settings, model.response_name)
        survey = problem.survey
        fitted = fit_problem(problem, read_start(start, model.labels), model.labels)
        loglik = _loglik(rows, family, fitted, survey)
        figures = collect_figures(family, fitted, survey, rows.nobs, rows.n_dropped, loglik)
        batches = PartitionBatches(rows.partitions)
        finish(FitRecord(model, fitted.estimate, figures), arguments, survey, batches)
    if math.isnan(fitted.null_deviance) and any(spec.intercept for spec in model.specs):
        warn(
            FailedFitWarning(
                "the null model has no maximum to be found over partitions; its deviance is NaN"
            )
        )
    return FitRecord(model, fitted.estimate, figures, partitions=FittedPartitions(rows))


def _loglik(rows: SpreadRows, family: Family, fitted: Fitted, survey: Any) -> float:
    deviance, weight = fitted.estimate.deviance, survey["weight"]
    if fitted.loglik is not None:
        return fitted.loglik
    if isinstance(family, Tweedie) and family.power:
        return rows.partitions.total(partial(_tweedie_loglik, family.power, deviance / weight))
    total = PartitionBatches(rows.partitions).total
    if survey["n_fractional"] and has_rates(family) and not total(count_broken_rates):
        return total(partial(saturated_loglik, family)) - deviance / 2
    log_weights = 0.0
    if rows.example.weights is not None and family.rows == "gaussian":
        log_weights = total(sum_log_weights)
    return family.loglik(Totals(deviance, survey["constant"], weight, rows.nobs, log_weights))


def _tweedie_loglik(power: float, dispersion: float, piece: Piece) -> float:
    y, weights = piece.rows.y.astype(np.float64), piece.rows.total_weights
    share = dispersion * (len(y) if weights is None else weights.sum())
    return tweedie_loglik(y, weights, power, share)
