"""Generalized linear models with R's answers, on a fast Cython kernel."""

from importlib import import_module as _import_module
from pathlib import Path as _Path
from typing import TYPE_CHECKING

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
from glmfast.results.result import GlmResult

if TYPE_CHECKING:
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

# These are loaded when first used, which keeps the import short.
_MODULES = {
    "check_overdispersion": "glmfast.inference.checks",
    "check_zeros": "glmfast.inference.checks",
    "vif": "glmfast.inference.collinearity",
    "compare": "glmfast.inference.compare",
    "lrtest": "glmfast.inference.lrtest",
    "anova": "glmfast.inference.terms",
    "drop1": "glmfast.inference.terms",
    "wald_test": "glmfast.inference.wald",
    "load": "glmfast.loading",
    "glm_many": "glmfast.many.api",
    "ManyResult": "glmfast.many.result",
    "glm_path": "glmfast.penalised.api",
    "GlmPath": "glmfast.penalised.result",
}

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


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # a type checker would take any misspelt name for valid

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'glmfast' has no attribute {name!r}")
        return getattr(_import_module(_MODULES[name]), name)
