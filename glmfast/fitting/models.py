"""Which way each kind of model is fitted."""

from glmfast.arrays import Floats
from glmfast.families import JointFamily, Tweedie
from glmfast.fitting.fitted import Fitted
from glmfast.fitting.joint import fit_joint
from glmfast.fitting.problem import Problem
from glmfast.fitting.ridges import mark_ridge
from glmfast.fitting.shapes import fit_negative_binomial, fit_tweedie
from glmfast.fitting.solve import find_null_deviance, fit_bias_reduced, fit_model, take_checksum


def fit_problem(problem: Problem, start: Floats | None = None, firth: bool = False) -> Fitted:
    family = problem.family
    if firth:
        return Fitted(*fit_bias_reduced(problem), take_checksum(problem))
    if isinstance(family, JointFamily):
        return fit_joint(problem, start)
    if family.shape is None:
        return (fit_tweedie if isinstance(family, Tweedie) else fit_negative_binomial)(
            problem, start
        )
    null_deviance = find_null_deviance(problem)
    estimate, checksum = fit_model(problem, start, null_deviance)
    return Fitted(mark_ridge(problem, estimate), null_deviance, checksum)
