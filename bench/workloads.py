"""The benchmark's problems, each with its usual shape and the speed that glmfast aims for."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import real
import simulated
from options import Options
from problem import Problem


@dataclass(frozen=True)
class Workload:
    """`aim` is the least ratio of the fastest peer's time to glmfast's.

    The `favourite` peer runs first. A good guess shortens the race, and changes no result.
    """

    build: Callable[[Options], Problem]
    rows: int
    columns: int = 0
    aim: float = 1
    favourite: str = "glum irls"
    timed: str = "fit"

    def problem(self, options: Options) -> Problem:
        rows, columns = options.rows or self.rows, options.columns or self.columns
        return replace(self.build(replace(options, rows=rows, columns=columns)), timed=self.timed)


LBFGS = "scikit-learn lbfgs"

WORKLOADS = {
    "logistic": Workload(simulated.logistic, 1_000_000, 10, aim=10),
    "poisson": Workload(simulated.poisson, 1_000_000, 50, aim=6, favourite=LBFGS),
    "gamma": Workload(simulated.gamma, 100_000, 500, aim=4, favourite=LBFGS),
    "gaussian": Workload(simulated.gaussian, 1_000_000, 20),
    "probit": Workload(simulated.probit, 500_000, 10, favourite="statsmodels newton"),
    "sparse": Workload(simulated.sparse_logistic, 500_000, 1_000),
    "negative-binomial": Workload(simulated.negative_binomial, 200_000, 10, aim=10),
    "zero-inflated": Workload(simulated.zero_inflated, 200_000, 10, aim=20),
    "beta": Workload(simulated.beta, 200_000, 10, aim=15),
    "multinomial": Workload(simulated.multinomial, 200_000, 10, aim=6),
    "tweedie": Workload(simulated.tweedie, 200_000, 10, aim=10),
    "factors": Workload(simulated.factors, 1_000_000, 2_000, aim=10),
    "large-factors": Workload(simulated.large_factors, 1_000_000, 10_000),
    "small": Workload(simulated.small, 200, 4, aim=2),
    "many": Workload(simulated.many, 120, 4, aim=20, favourite="statsmodels newton"),
    "insurance": Workload(real.insurance, 678_013, aim=10),
    "flights": Workload(real.flights, 336_776),
    "flights-separated": Workload(real.flights_by_destination, 336_776),
    "diamonds": Workload(real.diamonds, 53_940),
    "insteval": Workload(real.insteval, 73_421, favourite="pyfixest"),
    "military": Workload(real.military, 1_414_593),
    "predict-row": Workload(real.insurance, 100_000, aim=4, timed="predict-row"),
    "predict-frame": Workload(real.insurance, 678_013, aim=10, timed="predict-frame"),
}
