"""From the arguments of a fit in memory to its record, and the last steps of any fit."""

from dataclasses import replace
from functools import partial
from typing import Any

from glmfast.errors import DataError, warn
from glmfast.families import Family
from glmfast.fitting.models import fit_problem
from glmfast.fitting.problem import Settings
from glmfast.inference.batches import Batches, OneBatch
from glmfast.inference.weights import is_weighted_sample, warn_of_fractions
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.clusters import cluster_names
from glmfast.inputs.model import Model, Rows
from glmfast.inputs.options import read_start
from glmfast.inputs.problem import as_problem
from glmfast.inputs.response import refuse_unfit
from glmfast.inputs.training import with_training
from glmfast.results.figures import find_figures
from glmfast.results.record import FitRecord
from glmfast.results.summary import cautions
lazy from glmfast.inference.robust import robust_covariance


def fit_in_memory(
    arguments: Arguments, family: Family, settings: Settings, start: Any = None, firth: bool = False
) -> FitRecord:
    return with_training(arguments, family, partial(_fit, arguments, settings, start, firth))


def finish(fit: FitRecord, arguments: Arguments, survey: Any, batches: Batches) -> None:
    """Give a new fit the covariance that was asked for or that suits it, and then its warnings."""
    kind, figures = arguments.cov, fit.figures
    if kind != "model":
        figures.mean_weight = _mean_weight(arguments, fit.family, survey, fit.nobs, batches)
        is_asked = kind or arguments.cluster is not None
        if is_asked and fit.df_resid <= 0:
            raise DataError("a sandwich is made of residuals, and a saturated model leaves none")
        if is_asked or figures.mean_weight:
            names = cluster_names(arguments.cluster)
            figures.robust = robust_covariance(fit, kind, names, batches)
            figures.df_test = min(figures.robust.n_clusters) - 1 if names else None
    if survey["n_fractional"]:
        warn_of_fractions(fit, survey["n_fractional"], batches)
    for warning in cautions(fit):
        warn(warning)


def _mean_weight(
    arguments: Arguments, family: Family, survey: Any, nobs: int, batches: Batches
) -> float | None:
    """Of a weighted sample, unless the model's own covariance was asked for."""
    is_weighted = arguments.weights is not None or survey["weight"] != nobs
    if is_weighted and arguments.cov != "model" and is_weighted_sample(family, batches):
        return float(survey["weight"] / nobs)
    return None


def _fit(
    arguments: Arguments, settings: Settings, start: Any, firth: bool, model: Model, rows: Rows
) -> FitRecord:
    family = model.family
    problem = as_problem(rows, family, settings)
    survey = problem.response.survey
    refuse_unfit(survey, rows.y, model.response_name, family, rows.table)
    if firth and (unit := _mean_weight(arguments, family, survey, rows.nobs, OneBatch(rows))):
        problem.settings = replace(settings, row_weight=unit)
    fitted = fit_problem(problem, read_start(start, model.labels), firth)
    figures = find_figures(rows, family, fitted, survey, firth)
    record = FitRecord(model, fitted.estimate, figures, rows)
    finish(record, arguments, survey, OneBatch(rows))
    return record
