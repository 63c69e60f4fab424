"""Time `drop1` on the nine-term insurance model against one fit of that model."""

import sys
from dataclasses import replace

import command
import entrants
import report
from contender import Entrant
from interfaces import Drop1
from options import Options
from problem import Problem
from race import glmfast_agrees, race
from workloads import WORKLOADS


def make_problem(options: Options) -> Problem:
    """Encoding text would slow only the fit."""
    return WORKLOADS["insurance"].problem(replace(options, factors="categorical"))


def main() -> int:
    parser = command.make_parser(__doc__)
    parser.add_argument("policies", nargs="?", help="the same as --data")
    args, options, rules = command.start(parser)
    problem = make_problem(replace(options, data=args.policies or options.data))
    field = [entrants.glmfast(problem), Entrant("drop1", Drop1, "glmfast")]
    fit, drop1 = outcomes = race(field, problem, rules)
    print(report.details(report.Result("drop1", report.describe(problem), 1, outcomes)))
    if not glmfast_agrees(outcomes):
        return 1
    print(f"drop1 takes as long as {drop1.seconds / fit.seconds:.1f} fits")
    return 0


if __name__ == "__main__":
    sys.exit(main())
