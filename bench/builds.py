"""Time this glmfast and the one in another environment in turns, to see whether it has slowed.

Exits with status 1 if either fails, or their answers differ.
"""

import statistics
import sys
from collections.abc import Iterator
from dataclasses import replace

import command
import drop1
import entrants
import environments
import paths
import report
from contender import Entrant, Skipped
from interfaces import Drop1, GlmfastPath
from options import Options
from problem import Problem
from race import Rules, glmfast_agrees, race
from workloads import WORKLOADS

TITLES = [*WORKLOADS, *(f"path-{title}" for title in paths.WORKLOADS), "drop1"]


def set_up(title: str, options: Options, also: list[str]) -> tuple[Problem, list[Entrant]]:
    if title == "drop1":
        return drop1.make_problem(options), [Entrant("glmfast", Drop1, "glmfast")]
    if title.startswith("path-"):
        problem = paths.make_problem(paths.WORKLOADS[title.removeprefix("path-")], options)
        return problem, [Entrant("glmfast", GlmfastPath, "glmfast")]
    problem = WORKLOADS[title].problem(options)
    return problem, [entrants.glmfast(problem, variant) for variant in ["", *also]]


def pairs_of_turns(
    own: Entrant, python: str, problem: Problem, rules: Rules
) -> Iterator[tuple[float, float]]:
    """From two races in opposite orders: a process can be lucky in where its memory lies."""
    other = replace(own, name="the other build", python=python)
    for order in (1, -1):
        outcomes = race([own, other][::order], problem, rules)
        ours, theirs = outcomes[::order]
        if isinstance(ours.withdrawn, Skipped):
            return
        if theirs.withdrawn or not glmfast_agrees(outcomes):
            sys.exit(report.details(report.Result("Failed", report.describe(problem), 1, outcomes)))
        yield from zip(ours.times, theirs.times, strict=False)


def summarise(pairs: list[tuple[float, float]]) -> dict[str, str]:
    ours, theirs = zip(*pairs, strict=True)
    return {
        "This, ms": report.number(1e3 * statistics.median(ours)),
        "Other, ms": report.number(1e3 * statistics.median(theirs)),
        "This / other": f"{statistics.median(a / b for a, b in pairs):.3f}",
        "Of the best turns": f"{min(ours) / min(theirs):.3f}",
        "Turns lost": f"{sum(a > b for a, b in pairs)} of {len(pairs)}",
    }


def main() -> None:
    parser = command.make_parser(__doc__, TITLES)
    parser.add_argument("--against", required=True, help="the other environment's Python")
    command.add_variants(parser)
    args, options, rules = command.start(parser)
    print(environments.describe(args.against, ["glmfast"]), end="\n\n", flush=True)
    rows = []
    for title in args.workloads or TITLES:
        problem, field = set_up(title, options, args.also)
        for own in field:
            if pairs := list(pairs_of_turns(own, args.against, problem, rules)):
                name = own.name.replace("glmfast", f"`{title}`")
                rows.append({"Workload": name} | summarise(pairs))
                print(f"{name}: {rows[-1]['This / other']}", flush=True)
    print(f"\n{report.table(rows, text=['Workload'])}")


if __name__ == "__main__":
    main()
