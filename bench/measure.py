"""The rules of the race: warm up, bring the answers to agreement, then time in turns."""

import math
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from problem import Problem
from worker import Trial, Withdrawn, Worker

# A peer whose default misses the agreement check is timed at the first of these that passes.
TIGHTER_TOLERANCES = [1e-5, 1e-6, 1e-7, 1e-8, 1e-10]
# The fit behind a timed prediction is not itself timed, so it may as well be exact.
PREDICTION_FIT_TOLERANCE = 1e-10
PREDICTION_AGREEMENT = 1e-4
# Idle BLAS and OpenMP threads spin for up to 0.2 s, on the cores that the next turn needs.
PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class Rules:
    repeats: int
    agreement: float
    budget: float
    timeout: float

    def allowed_gap(self, problem: Problem) -> float:
        return self.agreement if problem.timed == "fit" else PREDICTION_AGREEMENT


@dataclass
class Outcome:
    name: str
    tolerance: float | None = None
    serial_blas: bool = False
    trial: Trial | None = None
    peak_bytes: int | None = None
    times: list[float] = field(default_factory=list)
    gap: float = math.nan
    agrees: bool = False
    withdrawn: str = ""

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)


def race(names: list[str], problem: Problem, primer: Problem, rules: Rules) -> list[Outcome]:
    outcomes = [Outcome(name) for name in names]
    workers = {name: Worker(name, problem, primer, rules.timeout) for name in names}

    def running() -> list[Outcome]:
        return [outcome for outcome in outcomes if not outcome.withdrawn]

    def try_out(entrants: list[Outcome], tolerance: float | None) -> None:
        for outcome in entrants:
            with _turn(outcome, workers[outcome.name]) as worker:
                outcome.trial = worker.try_out(tolerance)
                outcome.tolerance = tolerance if problem.timed == "fit" else None
                if outcome.trial.peak_bytes is not None:
                    outcome.peak_bytes = max(outcome.peak_bytes or 0, outcome.trial.peak_bytes)
        answers = [outcome.trial.answer for outcome in running()]
        for outcome in running():
            outcome.gap = problem.gap(outcome.trial.answer, answers)
            outcome.agrees = outcome.gap <= rules.allowed_gap(problem)

    try:
        if problem.timed == "fit":
            try_out(running(), None)
            for tolerance in TIGHTER_TOLERANCES:
                try_out([o for o in running() if not o.agrees and o.name != "glmfast"], tolerance)
        else:
            try_out(running(), PREDICTION_FIT_TOLERANCE)
        for outcome in running():
            if outcome.name != "glmfast":
                with _turn(outcome, workers[outcome.name]) as worker:
                    outcome.serial_blas = _choose_blas_threads(worker)
        for _ in range(rules.repeats):
            for outcome in running():
                if sum(outcome.times) < rules.budget:
                    with _turn(outcome, workers[outcome.name]) as worker:
                        outcome.times.append(worker.take_turn())
    finally:
        for worker in workers.values():
            worker.close()
    return outcomes


def _choose_blas_threads(worker: Worker) -> bool:
    """Leave the peer on one BLAS thread if that is faster, and say whether it is.

    NumPy's pool, SciPy's and OpenMP's can fight for the cores and slow a peer several times.
    """
    threaded = worker.take_turn()
    time.sleep(PAUSE_SECONDS)
    worker.limit_blas(1)
    serial_wins = worker.take_turn() < threaded
    worker.limit_blas(1 if serial_wins else None)
    return serial_wins


@contextmanager
def _turn(outcome: Outcome, worker: Worker) -> Iterator[Worker]:
    time.sleep(PAUSE_SECONDS)
    try:
        yield worker
    except Withdrawn as reason:
        outcome.withdrawn = str(reason)
        worker.close()
