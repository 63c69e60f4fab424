"""Who runs in a race."""

from collections.abc import Collection
from functools import partial

from contender import Entrant, Loop
from interfaces import Estimator, FromPolars, Glmfast, Many
from limits import CrossProduct, ReadOnce
from peers import Glum, Pyfixest, Rustystats, ScikitLearn, Statsmodels
from problem import Problem

PACKAGES = {
    "glum": "glum",
    "scikit-learn": "sklearn.linear_model",
    "statsmodels": "statsmodels.api",
    "rustystats": "rustystats",
    "pyfixest": "pyfixest.estimation",
}
# The first word of a name is the package.
PEERS = {
    "glum irls": partial(Glum, solver="irls-ls"),
    "scikit-learn lbfgs": partial(ScikitLearn, solver="lbfgs"),
    "scikit-learn cholesky": partial(ScikitLearn, solver="newton-cholesky"),
    "glum lbfgs": partial(Glum, solver="lbfgs"),
    "rustystats": Rustystats,
    "pyfixest": Pyfixest,
    "statsmodels bfgs": partial(Statsmodels, method="bfgs"),
    "statsmodels newton": partial(Statsmodels, method="newton"),
    "statsmodels ols": partial(Statsmodels, method="pinv"),
}
INTERFACES = {"polars": FromPolars, "estimator": Estimator}
CPU_LEVELS = ["x86_64_v3", "baseline"]
LIMITS = {"read once": ReadOnce, "X'WX": CrossProduct}


def glmfast(problem: Problem, variant: str = "") -> Entrant:
    make = INTERFACES.get(variant, Glmfast if problem.y.ndim == 1 else Many)
    environment = {"GLMFAST_CPU_LEVEL": variant} if variant in CPU_LEVELS else {}
    return Entrant(f"glmfast {variant}".strip(), make, "glmfast", environment=environment)


def limits(problem: Problem, python: str) -> list[Entrant]:
    makers = LIMITS if problem.timed == "fit" else {}
    return [Entrant(name, make, "yardstick", python, ("tabmat",)) for name, make in makers.items()]


def peers(
    problem: Problem, python: str, packages: Collection[str], favourite: str
) -> list[Entrant]:
    names = [name for name in PEERS if name.split()[0] in packages]
    if problem.timed != "fit":  # the solver makes no difference to predicting
        names = [name for name in names if not name.endswith("bfgs")]
    names.sort(key=lambda name: name != favourite)
    makers = {name: PEERS[name] for name in names}
    if problem.y.ndim > 1:
        makers = {name: partial(Loop, make) for name, make in makers.items()}
    return [
        Entrant(name, make, "peer", python, (PACKAGES[name.split()[0]],))
        for name, make in makers.items()
    ]
