"""The training rows as the problem that the solver takes."""

from glmfast.families import Family
from glmfast.fitting.problem import Predictor, Problem, Settings
from glmfast.inputs.model import Rows


def as_problem(rows: Rows, family: Family, settings: Settings) -> Problem:
    """An estimated shape, and with a power the dispersion, become constant predictors."""
    first, *others = rows.predictors
    if family.shape is None:
        others += [Predictor.constant(len(rows.y))] * (1 + family.estimates_dispersion)
    weights, trials = rows.total_weights, rows.trials
    return Problem(
        first.matrix, family, rows.y, weights, trials, first.offset, settings, (*others,)
    )
