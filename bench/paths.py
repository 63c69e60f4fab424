"""Time 100-step lasso paths beside R's glmnet and glum, and compare their objectives.

Exits with status 1 if glmfast fails, or its objective is worse than a peer's at any alpha.
"""

import math
import sys
from dataclasses import replace

import command
import environments
import report
import simulated
from contender import Entrant
from interfaces import GlmfastPath
from lasso import Glmnet, GlumPath, PathProblem
from options import Options
from race import race
from workloads import Workload

WORKLOADS = {
    "tall": Workload(simulated.logistic, 100_000, 100, aim=4),
    "wide": Workload(simulated.logistic, 1_000, 20_000, aim=2),
    "factors": Workload(simulated.factors, 200_000, 2_000, aim=2),
}
WORSE = 1e-9  # relative excess objective


def make_problem(workload: Workload, options: Options) -> PathProblem:
    """With the alphas that glmfast chooses."""
    problem = workload.problem(replace(options, factors="categorical", layout="c"))
    own = GlmfastPath(problem, None)
    own.fit()
    return PathProblem(**vars(problem), alphas=own.model.alphas)


def main() -> int:
    parser = command.make_parser(__doc__, WORKLOADS)
    command.add_peers(parser, ["glmnet", "glum"])
    # Peers keep their default tolerance, however far from the optimum it leaves them.
    parser.set_defaults(repeats=3, agreement=math.inf)
    args, options, rules = command.start(parser)
    field = [Entrant("glmfast", GlmfastPath, "glmfast")]
    if "glmnet" in args.peers:
        field.append(Entrant("glmnet", Glmnet, "peer"))
    if "glum" in args.peers:
        python = environments.for_peers(args.peers_python)
        print(environments.describe(python, ["glum"]))
        field.append(Entrant("glum", GlumPath, "peer", python))
    print(flush=True)
    results = []
    for title in args.workloads or WORKLOADS:
        workload = WORKLOADS[title]
        problem = make_problem(workload, options)
        outcomes = race(field, problem, rules)
        results.append(report.Result(title, report.describe(problem), workload.aim, outcomes))
        print(report.details(results[-1]), flush=True)
    print(report.summary(results))
    owns = [result.outcomes[0] for result in results]
    return 0 if all(own.gap <= WORSE and not own.withdrawn for own in owns) else 1


if __name__ == "__main__":
    sys.exit(main())
