"""Time glmfast beside its Python peers, in turns, and check that the answers agree.

Exits with status 1 if glmfast fails or disagrees.
"""

import sys
from pathlib import Path

import command
import entrants
import environments
import report
from race import glmfast_agrees, race
from workloads import WORKLOADS
lazy import chart


def main() -> int:
    parser = command.make_parser(__doc__, WORKLOADS)
    add = parser.add_argument
    command.add_peers(parser, entrants.PACKAGES)
    command.add_variants(parser)
    add("--table", type=Path, help="write the summary here, as Markdown")
    add("--chart", type=Path, help="draw the ratios here, as PNG")
    args, options, rules = command.start(parser)
    for path in filter(None, [args.table, args.chart]):
        if not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent}")

    if args.peers:
        python = environments.for_peers(args.peers_python)
        print(environments.describe(python, [*args.peers, "tabmat"]))
    print(flush=True)
    results = []
    for title in args.workloads or WORKLOADS:
        workload = WORKLOADS[title]
        problem = workload.problem(options)
        field = [entrants.glmfast(problem, variant) for variant in dict.fromkeys(["", *args.also])]
        if args.peers:
            field += entrants.limits(problem, python)
            field += entrants.peers(problem, python, args.peers, workload.favourite)
        outcomes = race(field, problem, rules)
        results.append(report.Result(title, report.describe(problem), workload.aim, outcomes))
        print(report.details(results[-1]), flush=True)

    summary = report.summary(results)
    print(summary)
    if args.table:
        args.table.write_text(summary, encoding="utf-8")
    if args.chart:
        chart.draw(results, args.chart)
    return 0 if all(glmfast_agrees(result.outcomes) for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
