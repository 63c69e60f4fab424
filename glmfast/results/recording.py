"""From the arguments of a fit in memory to its record."""

from functools import partial
from typing import Any

from glmfast.errors import warn
from glmfast.families import Family
from glmfast.fitting.models import fit_problem
from glmfast.fitting.problem import Settings
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.model import Model, Rows
from glmfast.inputs.options import read_start
from glmfast.inputs.problem import as_problem
from glmfast.inputs.response import refuse_unfit, warn_of_fractions
from glmfast.inputs.training import with_training
from glmfast.results.figures import find_figures
from glmfast.results.record import FitRecord
from glmfast.results.summary import unusual_maximum


def fit_in_memory(
    arguments: Arguments, family: Family, settings: Settings, start: Any = None, firth: bool = False
) -> FitRecord:
    return with_training(arguments, family, partial(_fit, settings, start, firth))


def warn_of_unusual(record: FitRecord, survey: Any) -> None:
    warn_of_fractions(survey, record.model.response_name, record.family)
    for warning in unusual_maximum(record):
        warn(warning)


def _fit(settings: Settings, start: Any, firth: bool, model: Model, rows: Rows) -> FitRecord:
    family = model.family
    problem = as_problem(rows, family, settings)
    survey = problem.response.survey
    refuse_unfit(survey, rows.y, model.response_name, family, rows.table)
    fitted = fit_problem(problem, read_start(start, model.labels), firth)
    figures = find_figures(rows, family, fitted, survey, firth)
    record = FitRecord(model, fitted.estimate, figures, rows)
    warn_of_unusual(record, survey)
    return record
