"""Races as Markdown tables."""

from dataclasses import dataclass

from contender import Skipped
from problem import Problem
from race import Outcome, fastest_peer
from scipy import sparse
from tabulate import tabulate

FAMILY_NAMES = {"binomial": "logistic", "poisson": "Poisson", "gaussian": "Gaussian"}
FAMILY_NAMES |= {"tweedie": "Tweedie", "zero_inflated": "zero-inflated Poisson"}


@dataclass(frozen=True)
class Result:
    """One workload's race. The first outcome is glmfast's."""

    title: str
    model: str
    aim: float
    outcomes: list[Outcome]

    def ratio(self, own: Outcome) -> float | None:
        """The fastest agreeing peer's time over this one's, if this one agrees too."""
        peer = fastest_peer(self.outcomes)
        return peer.seconds / own.seconds if peer and own.agrees and not own.withdrawn else None

    def in_role(self, role: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.entrant.role == role]


def describe(problem: Problem) -> str:
    family = FAMILY_NAMES.get(problem.family, problem.family.replace("_", " "))
    shape = f"{1 if problem.timed == 'predict-row' else len(problem.y):,} x {problem.n_columns:,}"
    if problem.factors:
        storage = f"frame with {len(problem.factors)} factors"
    elif problem.is_frame:
        storage = "frame"
    elif sparse.issparse(problem.data):
        storage = f"CSR, {problem.data.nnz / len(problem.y):.0f} values a row"
    else:
        storage = problem.data.dtype.name + ("" if problem.data.flags.c_contiguous else ", Fortran")
    responses = f", {problem.y.shape[1]:,} responses" if problem.y.ndim > 1 else ""
    return f"{family}, {shape}, {storage}{responses}".replace(" x ", " \N{MULTIPLICATION SIGN} ")


def details(result: Result) -> str:
    """Every contender of one race."""
    skipped = [o for o in result.outcomes if isinstance(o.withdrawn, Skipped)]
    rows = [_details(result, o) for o in result.outcomes if not isinstance(o.withdrawn, Skipped)]
    reasons = "; ".join(f"{o.entrant.name} ({o.withdrawn})" for o in skipped)
    return f"## {result.title}: {result.model}\n\n{table(rows, text=['', 'Note'])}\n" + (
        f"\nSkipped: {reasons}.\n" if skipped else ""
    )


def summary(results: list[Result]) -> str:
    """A row for each race, and a second table if glmfast ran in more ways than one."""
    tables = [table(list(map(_summary, results)), text=["Workload", "Model", "Fastest peer, ms"])]
    if len(results[0].in_role("glmfast")) > 1:
        tables.append(table(list(map(_variants, results)), text=["Ratio to the fastest peer"]))
    return "\n\n".join(tables) + "\n"


def table(rows: list[dict[str, str]], text: list[str]) -> str:
    """The columns named in `text` are aligned left."""
    names = dict.fromkeys(name for row in rows for name in row)
    align = ["left" if name in text else "right" for name in names]
    return tabulate(rows, "keys", tablefmt="pipe", disable_numparse=True, colalign=align)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def milliseconds(outcome: Outcome) -> str:
    return str(outcome.withdrawn or number(outcome.seconds * 1e3))


def _details(result: Result, outcome: Outcome) -> dict[str, str]:
    row = dict.fromkeys(["", "Median ms", "Best ms", "Turns", "Ratio", "Extra MB", "Gap"], "")
    is_judged = outcome.entrant.role != "yardstick"
    notes = [
        str(outcome.withdrawn or ("DISAGREES" if is_judged and not outcome.agrees else "")),
        f"tolerance {outcome.tolerance:g}" if outcome.tolerance else "",
        "one BLAS thread" if outcome.serial_blas and not outcome.withdrawn else "",
    ]
    row |= {"": outcome.entrant.name, "Note": ", ".join(filter(None, notes))}
    if outcome.withdrawn:
        return row
    row["Median ms"] = milliseconds(outcome)
    row["Best ms"] = number(min(outcome.times, default=outcome.seconds) * 1e3)
    row["Turns"] = str(len(outcome.times))
    if is_judged:
        row["Gap"] = f"{outcome.gap:.0e}" if outcome.gap else "0"
        row["Extra MB"] = "" if outcome.peak_bytes is None else f"{outcome.peak_bytes / 1e6:,.1f}"
    if ratio := result.ratio(outcome):
        row["Ratio"] = number(ratio)
    return row


def _summary(result: Result) -> dict[str, str]:
    own, peer = result.outcomes[0], fastest_peer(result.outcomes)
    ratio = result.ratio(own)
    is_missed = peer and (ratio or 0) < result.aim
    row = {
        "Workload": f"`{result.title}`",
        "Model": result.model,
        "glmfast, ms": milliseconds(own),
        "Fastest peer, ms": f"{peer.entrant.name}, {milliseconds(peer)}" if peer else "none",
        "Ratio": _ratio(result, own),
        "Aim": f"{result.aim:g}" + (", missed" if is_missed else ""),
    }
    for limit in result.in_role("yardstick"):
        cell = milliseconds(limit)
        if not (own.withdrawn or limit.withdrawn):
            cell += f" ({number(own.seconds / limit.seconds)}\N{MULTIPLICATION SIGN})"
        row[f"{limit.entrant.name}, ms"] = cell
    return row


def _variants(result: Result) -> dict[str, str]:
    ratios = {own.entrant.name: _ratio(result, own) for own in result.in_role("glmfast")}
    return {"Ratio to the fastest peer": f"`{result.title}`", **ratios}


def _ratio(result: Result, own: Outcome) -> str:
    if own.withdrawn:
        return "" if isinstance(own.withdrawn, Skipped) else "failed"
    if not own.agrees:
        return "disagrees"
    ratio = result.ratio(own)
    return number(ratio) if ratio else ""
