"""How glmfast alone scales: with threads, with rows, and with the levels of a factor.

Exits with status 1 if a fit fails, or its deviance changes with the number of threads.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import command
import entrants
import machine
import report
from options import Options
from problem import Problem
from race import Outcome, Rules, glmfast_agrees, race
from workloads import WORKLOADS

type Row = dict[str, str]

ROW_MULTIPLES = [1, 2, 5, 10]
LEVEL_DIVISORS = [100, 10, 1]
ROWS_PER_LEVEL = 30  # with far fewer, some level has only zeros and the data are separated


def by_threads(titles: list[str], options: Options, rules: Rules) -> Iterator[Row]:
    most = machine.threads()
    counts = sorted({most, *(2**power for power in range(most.bit_length()))})
    for title in titles or ["logistic", "poisson", "gamma", "multinomial", "factors", "insurance"]:
        problem = WORKLOADS[title].problem(options)
        one, *more = _run(problem, rules, counts)
        row = _heading(title, problem) | {"1 thread, ms": report.milliseconds(one)}
        for count, outcome in zip(counts[1:], more, strict=True):
            row[f"{count} threads, ms"] = report.milliseconds(outcome)
            row[f"Gain with {count}"] = report.number(one.seconds / outcome.seconds)
        yield row


def by_rows(titles: list[str], options: Options, rules: Rules) -> Iterator[Row]:
    for title in titles or ["logistic", "factors", "insurance"]:
        for multiple in ROW_MULTIPLES:
            rows = multiple * (options.rows or 1_000_000)
            yield _cost(title, replace(options, rows=rows, data=None), rules)


def by_levels(titles: list[str], options: Options, rules: Rules) -> Iterator[Row]:
    most = options.columns or 100_000
    for divisor in LEVEL_DIVISORS:
        shape = {"rows": options.rows or ROWS_PER_LEVEL * most, "columns": max(most // divisor, 2)}
        yield _cost("factors", replace(options, **shape), rules)


def _cost(title: str, options: Options, rules: Rules) -> Row:
    problem = WORKLOADS[title].problem(options)
    (outcome,) = _run(problem, rules, [machine.threads()])
    rows = len(problem.y)
    row = _heading(title, problem) | {"ms": report.milliseconds(outcome)}
    row["ns a row"] = report.number(outcome.seconds * 1e9 / rows)
    if outcome.peak_bytes is not None:
        row["Extra MB"] = report.number(outcome.peak_bytes / 1e6)
        row["In vectors of n doubles"] = f"{outcome.peak_bytes / (8 * rows):.2f}"
    return row


def _run(problem: Problem, rules: Rules, thread_counts: list[int]) -> list[Outcome]:
    field = [
        replace(
            entrants.glmfast(problem),
            name=f"{count} threads",
            environment={"OMP_NUM_THREADS": str(count)},
            blas_threads=count,
        )
        for count in thread_counts
    ]
    outcomes = race(field, problem, rules)
    if not glmfast_agrees(outcomes):
        sys.exit(report.details(report.Result("Failed", report.describe(problem), 1, outcomes)))
    return outcomes


def _heading(title: str, problem: Problem) -> Row:
    return {"Workload": f"`{title}`", "Model": report.describe(problem)}


def main() -> None:
    parts = {"threads": by_threads, "rows": by_rows, "levels": by_levels}
    parser = command.make_parser(__doc__, WORKLOADS)
    parser.add_argument("--by", nargs="+", choices=parts, default=parts)
    args, options, rules = command.start(parser)
    for part in args.by:
        table = report.table([*parts[part](args.workloads, options, rules)], ["Workload", "Model"])
        print(f"\n## By {part}\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
