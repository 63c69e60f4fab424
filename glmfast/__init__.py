"""Generalized linear models with R's answers, on a fast Cython kernel."""

from pathlib import Path as _Path

from glmfast.api import glm
from glmfast.errors import ConvergenceError, DataError, FormulaError, GlmfastError, GlmfastWarning
from glmfast.families import (
    Beta,
    Binomial,
    CustomLink,
    Exponential,
    Family,
    Gamma,
    Gaussian,
    Hurdle,
    InverseGaussian,
    Link,
    Multinomial,
    NegativeBinomial,
    Poisson,
    Quasi,
    QuasiBinomial,
    QuasiPoisson,
    Tweedie,
    ZeroInflated,
)
from glmfast.inference.checks import check_overdispersion, check_zeros
from glmfast.inference.collinearity import vif
from glmfast.inference.compare import compare
from glmfast.inference.lrtest import lrtest
from glmfast.inference.terms import anova, drop1
from glmfast.inference.wald import wald_test
from glmfast.loading import load
from glmfast.many.api import glm_many
from glmfast.many.result import ManyResult
from glmfast.penalised.api import glm_path
from glmfast.penalised.result import GlmPath
from glmfast.results.result import GlmResult

__version__ = _Path(__file__).with_name("VERSION").read_text("ascii").strip()

__all__ = [
    "Beta",
    "Binomial",
    "ConvergenceError",
    "CustomLink",
    "DataError",
    "Exponential",
    "Family",
    "FormulaError",
    "Gamma",
    "Gaussian",
    "GlmPath",
    "GlmResult",
    "GlmfastError",
    "GlmfastWarning",
    "Hurdle",
    "InverseGaussian",
    "Link",
    "ManyResult",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Quasi",
    "QuasiBinomial",
    "QuasiPoisson",
    "Tweedie",
    "ZeroInflated",
    "anova",
    "check_overdispersion",
    "check_zeros",
    "compare",
    "drop1",
    "glm",
    "glm_many",
    "glm_path",
    "load",
    "lrtest",
    "vif",
    "wald_test",
]
