"""Who runs in a race."""

import gc
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from importlib import import_module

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
LIMITS = [Entrant("read once", ReadOnce, "yardstick"), Entrant("X'WX", CrossProduct, "yardstick")]


def preload(packages: Collection[str]) -> None:
    """Import the peers once, for every forked worker. None starts its threads until it is used."""
    for package in packages:
        with suppress(ModuleNotFoundError):  # its worker will say so
            import_module(PACKAGES[package])
    gc.freeze()  # or each contender's collections would walk the others' modules


def glmfast(problem: Problem, variant: str = "") -> Entrant:
    make = INTERFACES.get(variant, Glmfast if problem.y.ndim == 1 else Many)
    environment = {"GLMFAST_CPU_LEVEL": variant} if variant in CPU_LEVELS else {}
    return Entrant(f"glmfast {variant}".strip(), make, "glmfast", environment)


def peers(problem: Problem, packages: Collection[str], favourite: str) -> list[Entrant]:
    names = [name for name in PEERS if name.split()[0] in packages]
    if problem.timed != "fit":  # the solver makes no difference to predicting
        names = [name for name in names if not name.endswith("bfgs")]
    names.sort(key=lambda name: name != favourite)
    return [
        Entrant(name, PEERS[name] if problem.y.ndim == 1 else partial(Loop, PEERS[name]), "peer")
        for name in names
    ]
