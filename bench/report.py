"""A race's outcomes as a Markdown table."""

import numpy as np
from measure import Outcome, Rules
from problem import Problem


def report(title: str, problem: Problem, outcomes: list[Outcome], rules: Rules) -> str:
    finished = [outcome for outcome in outcomes if not outcome.withdrawn]
    peers = [outcome for outcome in finished if outcome.agrees and outcome.name != "glmfast"]
    fastest = min(peers, key=lambda outcome: outcome.seconds, default=None)
    header = ["", "median ms", "best ms", "turns", "speed-up", "extra MB", "gap", "note"]
    judged = "the lowest deviance" if problem.timed == "fit" else "the median prediction"
    baseline = f"the fastest peer that agrees, {fastest.name}" if fastest else "no peer"
    return (
        f"## {title}: {_describe(problem)}\n\n"
        f"{_table([header, *(_cells(outcome, fastest) for outcome in outcomes)])}\n\n"
        f"Speed-up is over {baseline}.\n"
        f"Gap is relative to {judged}; up to {rules.allowed_gap(problem):g} agrees."
    )


def _describe(problem: Problem) -> str:
    data = problem.data
    if isinstance(data, np.ndarray):
        order = "C" if data.flags.c_contiguous else "Fortran"
        storage = f"{data.dtype} array in {order} order, {data.nbytes / 1e6:,.0f} MB"
    elif problem.factors:
        storage = f"frame with {len(problem.factors)} {data[problem.factors[0]].dtype} factors"
    else:
        storage = "frame"
    size = f"{len(problem.y):,} rows, {problem.n_coefficients:,} coefficients"
    return f"{problem.family}, {size}, {storage}"


def _cells(outcome: Outcome, fastest: Outcome | None) -> list[str]:
    if outcome.withdrawn:
        return [outcome.name, *[""] * 6, outcome.withdrawn]
    notes = [] if outcome.agrees else ["DISAGREES"]
    if outcome.tolerance:
        notes.append(f"tolerance {outcome.tolerance:g}")
    if outcome.serial_blas:
        notes.append("one BLAS thread")
    return [
        outcome.name,
        _milliseconds(outcome.seconds),
        _milliseconds(min(outcome.times)),
        str(len(outcome.times)),
        f"{fastest.seconds / outcome.seconds:.2f}" if fastest else "",
        "" if outcome.peak_bytes is None else f"{outcome.peak_bytes / 1e6:,.1f}",
        f"{outcome.gap:.0e}" if outcome.gap else "0",
        ", ".join(notes),
    ]


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def _table(rows: list[list[str]]) -> str:
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:-1]), "----"]
    lines = []
    for name, *numbers, note in [rows[0], rule, *rows[1:]]:
        cells = [name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), note]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
