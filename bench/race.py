"""The rules of the race: bring each answer to agreement, then time in turns."""

import math
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import machine
from contender import Entrant, Skipped, Stopped, Withdrawn
from problem import Problem
from worker import Trial, Worker

# A peer whose default misses the agreement check is timed at the first of these that passes.
TIGHTER_TOLERANCES = [1e-5, 1e-6, 1e-7, 1e-8, 1e-10]
PREDICTION_AGREEMENT = 1e-4
# Added to a peer's time limit, so that no hiccup of the machine stops a short run.
GRACE_SECONDS = 0.25
# A peer whose best turn is within this factor of the fastest peer's median gets more turns.
CONTENTION = 1.5


@dataclass(frozen=True)
class Rules:
    repeats: int = 5
    budget: float = 5
    patience: float = 3
    timeout: float = 120
    agreement: float = 1e-8


@dataclass
class Outcome:
    entrant: Entrant
    tolerance: float | None = None
    serial_blas: bool = False
    trial: Trial | None = None
    peak_bytes: int | None = None
    times: list[float] = field(default_factory=list)
    gap: float = math.nan
    agrees: bool = False
    withdrawn: Withdrawn | None = None

    @property
    def seconds(self) -> float:
        return statistics.median(self.times or [self.trial.seconds])


def race(entrants: list[Entrant], problem: Problem, rules: Rules) -> list[Outcome]:
    """glmfast should come first, since a peer's tolerance is chosen by the answers before it."""
    return _Race(entrants, problem, rules).run()


def fastest_peer(outcomes: list[Outcome]) -> Outcome | None:
    peers = [o for o in outcomes if o.entrant.role == "peer" and o.agrees and not o.withdrawn]
    return min(peers, key=lambda outcome: outcome.seconds, default=None)


def glmfast_agrees(outcomes: list[Outcome]) -> bool:
    """Whether it does by every route that has the model."""
    return (
        all(
            isinstance(o.withdrawn, Skipped) or (o.agrees and not o.withdrawn)
            for o in outcomes
            if o.entrant.role == "glmfast"
        )
        and not outcomes[0].withdrawn
    )


class _Race:
    def __init__(self, entrants: list[Entrant], problem: Problem, rules: Rules) -> None:
        self.problem, self.rules = problem, rules
        self.outcomes = [Outcome(entrant) for entrant in entrants]
        self.workers: dict[str, Worker] = {}

    def run(self) -> list[Outcome]:
        try:
            for outcome in self.outcomes:
                with self._withdrawing(outcome):
                    self._qualify(outcome)
            for _ in range(self.rules.repeats):
                for outcome in filter(self._gets_turn, self.outcomes):
                    with self._withdrawing(outcome):
                        outcome.times.append(self._take_turn(outcome))
        finally:
            for worker in self.workers.values():
                worker.close()
        return self.outcomes

    def _qualify(self, outcome: Outcome) -> None:
        self._start(outcome)
        can_tighten = outcome.entrant.role == "peer" and self.problem.timed == "fit"
        for tolerance in [None, *TIGHTER_TOLERANCES] if can_tighten else [None]:
            outcome.tolerance = tolerance
            outcome.trial = self._try_out(outcome)
            if outcome.trial.peak_bytes is not None:
                outcome.peak_bytes = max(outcome.peak_bytes or 0, outcome.trial.peak_bytes)
            self._judge()
            if outcome.agrees:
                return

    def _try_out(self, outcome: Outcome) -> Trial:
        fastest = fastest_peer(self.outcomes) if outcome.entrant.role == "peer" else None
        allowed = self.rules.patience * fastest.seconds + GRACE_SECONDS if fastest else math.inf
        worker = self.workers[outcome.entrant.name]
        try:
            return worker.try_out(outcome.tolerance, allowed)
        except Stopped:
            if not _may_go_serial(outcome):
                raise
        worker.close()
        outcome.serial_blas = True
        self._start(outcome)
        return self._try_out(outcome)

    def _judge(self) -> None:
        judged = [o for o in self.outcomes if o.trial and o.trial.answer is not None]
        answers = [outcome.trial.answer for outcome in judged]
        allowed = self.rules.agreement if self.problem.timed == "fit" else PREDICTION_AGREEMENT
        for outcome in judged:
            outcome.gap = self.problem.gap(outcome.trial.answer, answers)
            outcome.agrees = outcome.gap <= allowed

    def _gets_turn(self, outcome: Outcome) -> bool:
        if outcome.withdrawn or sum(outcome.times) >= self.rules.budget:
            return False
        if outcome.entrant.role != "peer" or not outcome.times:
            return True
        fastest = fastest_peer(self.outcomes)
        return outcome.agrees and min(outcome.times) <= CONTENTION * fastest.seconds

    def _take_turn(self, outcome: Outcome) -> float:
        """The first is taken again with one BLAS thread, and the faster setting stays."""
        worker = self.workers[outcome.entrant.name]
        seconds = worker.take_turn()
        if outcome.times or not _may_go_serial(outcome):
            return seconds
        worker.blas_threads = 1
        serial_seconds = worker.take_turn()
        outcome.serial_blas = serial_seconds < seconds
        worker.blas_threads = 1 if outcome.serial_blas else None
        return min(seconds, serial_seconds)

    def _start(self, outcome: Outcome) -> None:
        worker = Worker(outcome.entrant, self.rules.timeout)
        if outcome.serial_blas:
            worker.blas_threads = 1
        self.workers[outcome.entrant.name] = worker
        worker.load(outcome.entrant, self.problem)

    @contextmanager
    def _withdrawing(self, outcome: Outcome) -> Iterator[None]:
        try:
            yield
        except Withdrawn as reason:
            outcome.withdrawn = reason
            self.workers[outcome.entrant.name].close()


def _may_go_serial(outcome: Outcome) -> bool:
    """NumPy's pool, SciPy's and OpenMP's can fight for the cores and slow a peer several times."""
    return outcome.entrant.role != "glmfast" and not outcome.serial_blas and machine.threads() > 1
