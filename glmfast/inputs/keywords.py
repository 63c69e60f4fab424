"""Hints for the keywords that users bring from R, statsmodels and scikit-learn."""

from collections.abc import Callable
from functools import wraps
from inspect import signature

from glmfast.errors import GlmfastError

_ADVICE = {
    "link": "the link belongs to the family, as in family=gf.Binomial('probit') or gf.Gamma('log')",
    "exposure": "add offset(log(exposure)) to the formula, or pass offset=np.log(exposure)",
    "theta": "write family=gf.NegativeBinomial(theta=...)",
    "power var_power": "write family=gf.Tweedie(power=...)",
    "var_weights sample_weight prior_weights": "pass them as weights=",
    "cov_type cov_kwds vcov robust se": "glm takes cov='HC1' and the like, and cluster=",
    "groups": "glm takes cluster= for robust errors, and glm_many by= for a fit of each group",
    "na_action dropna": "pass missing='drop' or missing='raise'",
    "fit_intercept add_constant": "write intercept= for X and y, or 0 + in a formula",
    "maxit maxiter": "write max_iter=",
    "n_jobs nthreads": "write n_threads=",
    "alpha penalty l1_ratio lam": "glm_path fits ridge, lasso and elastic net, with alphas=",
    "X y endog exog": "pass X and y first, without keywords",
}
_HINTS = {name: advice for names, advice in _ADVICE.items() for name in names.split()}


class KeywordError(GlmfastError, TypeError):
    """A keyword that belongs to another library."""


def with_hints[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """The signature stays as it is, so that editors and other typos still get Python's help."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except TypeError:
            known = signature(function).parameters
            for name in keywords:
                if name in _HINTS and name not in known:
                    message = f"{function.__name__} has no {name}=; {_HINTS[name]}"
                    raise KeywordError(message) from None
            raise

    return call
