"""Time `drop1` on the nine-term insurance model against one fit of that model."""

import sys
from dataclasses import replace

import command
import entrants
import report
from contender import Entrant
from interfaces import Glmfast
from problem import Problem
from race import glmfast_agrees, race
from workloads import WORKLOADS


class Drop1(Glmfast):
    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        super().__init__(problem, tolerance)
        super().fit()

    def fit(self) -> None:
        import glmfast as gf

        gf.drop1(self.model)


def main() -> int:
    parser = command.make_parser(__doc__)
    parser.add_argument("policies", nargs="?", help="the same as --data")
    args, options, rules = command.start(parser)
    options = replace(options, data=args.policies or options.data)
    # Encoding text would slow only the fit.
    problem = WORKLOADS["insurance"].problem(replace(options, factors="categorical"))
    field = [entrants.glmfast(problem), Entrant("drop1", Drop1, "glmfast")]
    fit, drop1 = outcomes = race(field, problem, rules)
    print(report.details(report.Result("drop1", report.describe(problem), 1, outcomes)))
    if not glmfast_agrees(outcomes):
        return 1
    print(f"drop1 takes as long as {drop1.seconds / fit.seconds:.1f} fits")
    return 0


if __name__ == "__main__":
    sys.exit(main())
