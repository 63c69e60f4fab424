"""Generalized linear models with R's answers, on a fast Cython kernel."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from glmfast.api import glm
from glmfast.errors import ConvergenceError, DataError, FormulaError, GlmfastError, GlmfastWarning
from glmfast.families import BUILT_IN as _BUILT_IN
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

if TYPE_CHECKING:
    from glmfast.interface.checks import check_overdispersion, check_zeros, vif
    from glmfast.interface.comparisons import anova, compare, drop1, lrtest, wald_test
    from glmfast.loading import load
    from glmfast.many.api import glm_many
    from glmfast.many.result import ManyResult
    from glmfast.penalised.api import glm_path
    from glmfast.penalised.result import GlmPath

# These are loaded when first used, which keeps the import short.
_MODULES = {
    **{kind.__name__: kind.__module__ for kind in _BUILT_IN.values()},
    "check_overdispersion": "glmfast.interface.checks",
    "check_zeros": "glmfast.interface.checks",
    "vif": "glmfast.interface.checks",
    "compare": "glmfast.interface.comparisons",
    "lrtest": "glmfast.interface.comparisons",
    "anova": "glmfast.interface.comparisons",
    "drop1": "glmfast.interface.comparisons",
    "wald_test": "glmfast.interface.comparisons",
    "load": "glmfast.loading",
    "glm_many": "glmfast.many.api",
    "ManyResult": "glmfast.many.result",
    "glm_path": "glmfast.penalised.api",
    "GlmPath": "glmfast.penalised.result",
}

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


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})


if not TYPE_CHECKING:  # a type checker would take any misspelt name for valid

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'glmfast' has no attribute {name!r}")
        return getattr(_import_module(_MODULES[name]), name)
