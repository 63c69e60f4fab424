"""Generalized linear models with R's answers, on a fast Cython kernel."""

from glmfast.api import glm
from glmfast.errors import ConvergenceError, DataError, FormulaError, GlmfastError, GlmfastWarning
from glmfast.families import (
    Binomial,
    Exponential,
    Family,
    Gamma,
    Gaussian,
    InverseGaussian,
    Poisson,
    QuasiBinomial,
    QuasiPoisson,
)
from glmfast.inference.lrtest import lrtest
from glmfast.links import Link
from glmfast.results.result import GlmResult

__version__ = "0.1.0"

__all__ = [
    "Binomial",
    "ConvergenceError",
    "DataError",
    "Exponential",
    "Family",
    "FormulaError",
    "Gamma",
    "Gaussian",
    "GlmResult",
    "GlmfastError",
    "GlmfastWarning",
    "InverseGaussian",
    "Link",
    "Poisson",
    "QuasiBinomial",
    "QuasiPoisson",
    "glm",
    "lrtest",
]
