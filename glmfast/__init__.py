"""Generalized linear models with R's answers, on a fast Cython kernel."""

from glmfast.api import glm
from glmfast.errors import (
    AliasingWarning,
    BoundaryWarning,
    ConvergenceError,
    CountWarning,
    DataError,
    FailedFitWarning,
    FormulaError,
    GlmfastError,
    GlmfastWarning,
    LevelWarning,
    PathWarning,
    SeparationWarning,
)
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
from glmfast.interface.result import GlmResult
from glmfast.version import __version__ as __version__
lazy from glmfast.interface.checks import check_overdispersion, check_zeros, vif
lazy from glmfast.interface.comparisons import anova, compare, drop1, lrtest, wald_test
lazy from glmfast.loading import load
lazy from glmfast.many.api import glm_many
lazy from glmfast.many.result import ManyResult
lazy from glmfast.penalised.api import glm_path
lazy from glmfast.penalised.result import GlmPath

__all__ = [
    "AliasingWarning",
    "Beta",
    "Binomial",
    "BoundaryWarning",
    "ConvergenceError",
    "CountWarning",
    "CustomLink",
    "DataError",
    "Exponential",
    "FailedFitWarning",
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
    "LevelWarning",
    "Link",
    "ManyResult",
    "Multinomial",
    "NegativeBinomial",
    "PathWarning",
    "Poisson",
    "Quasi",
    "QuasiBinomial",
    "QuasiPoisson",
    "SeparationWarning",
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
