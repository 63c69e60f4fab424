"""One contender in a process of its own, so that its memory, threads and crashes stay its own."""

import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import machine
import scipy.linalg  # noqa: F401  (threadpoolctl can limit only a BLAS that is loaded)
from contender import Entrant, Unsupported
from problem import Array, Problem
from threadpoolctl import threadpool_limits

# A fast call is repeated for this long in each turn, and the mean is taken.
SHORTEST_TURN_SECONDS = 0.1
# The fit behind a timed prediction is not itself timed, so it may as well be small and exact.
PREDICTION_FIT_ROWS = 100_000
PREDICTION_FIT_TOLERANCE = 1e-10


class Withdrawn(Exception):
    """The contender gives no result; the message says why."""


class Skipped(Withdrawn):
    """It is not installed, or lacks the model."""


class Stopped(Withdrawn):
    """It ran out of time."""


@dataclass(frozen=True)
class Trial:
    seconds: float
    peak_bytes: int | None
    answer: Array | None


class Worker:
    def __init__(self, entrant: Entrant, problem: Problem, timeout: float) -> None:
        # Forking shares the data and the imports. It is safe because no peer runs in the parent.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self.blas_threads = entrant.blas_threads
        self._timeout = timeout
        self._pipe, far_end = context.Pipe()
        runner = _Runner(entrant, problem)
        self._process = context.Process(target=runner.serve, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()

    def try_out(self, tolerance: float | None, allowed: float) -> Trial:
        """Run once at this tolerance, which later turns keep. Only the run has a short limit."""
        self._ask("prepare", tolerance)
        seconds, peak_bytes = self._ask("run_once", allowed=allowed)
        return Trial(seconds, peak_bytes, self._ask("answer"))

    def take_turn(self) -> float:
        return self._ask("take_turn")

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _ask(self, *request: object, allowed: float = float("inf")) -> Any:
        allowed = min(allowed, self._timeout)
        try:
            self._pipe.send((self.blas_threads, *request))
            if not self._pipe.poll(allowed):
                raise Stopped(f"stopped after {allowed:.3g} s")
            reply = self._pipe.recv()
        except EOFError, OSError:
            raise Withdrawn("failed: its process died") from None
        if isinstance(reply, Withdrawn):
            raise reply
        return reply


class _Runner:
    """The worker's far side."""

    def __init__(self, entrant: Entrant, problem: Problem) -> None:
        self.entrant, self.problem = entrant, problem
        self.call: Callable[[], Any] | None = None

    def serve(self, pipe: Connection) -> None:
        warnings.simplefilter("ignore")  # answers are judged by the harness
        os.environ.update(self.entrant.environment)
        while True:
            blas_threads, method, *arguments = pipe.recv()
            try:
                with threadpool_limits(blas_threads, user_api="blas"):
                    reply = getattr(self, method)(*arguments)
            except (Unsupported, ModuleNotFoundError) as reason:
                reply = Skipped(str(reason))
            except Exception as error:
                first_line = str(error).strip().partition("\n")[0]
                reply = Withdrawn(f"failed: {type(error).__name__}: {first_line}")
            pipe.send(reply)

    def prepare(self, tolerance: float | None) -> None:
        # Memory is read from the first full run on, before an allocator holds pages to reuse. A
        # small problem goes before it, to keep lazy imports and compilation out of that run.
        if self.call is None:
            with suppress(Exception):
                self._set_up(self.problem.miniature(), tolerance)
                self.call()
        self._set_up(self.problem, tolerance)

    def run_once(self) -> tuple[float, int | None]:
        return machine.with_peak_memory(partial(self._seconds_each, 0))

    def answer(self) -> Array | None:
        answer = None
        if self.entrant.role != "yardstick":
            fitted = self.contender.fitted if self.problem.timed == "fit" else self.call
            answer = self.problem.answer(fitted())
        machine.settle()
        return answer

    def take_turn(self) -> float:
        seconds = self._seconds_each(SHORTEST_TURN_SECONDS)
        machine.settle()
        return seconds

    def _seconds_each(self, duration: float) -> float:
        call, clock = self.call, self.contender.clock
        calls, elapsed, start = 0, 0.0, clock()
        while elapsed < duration or not calls:
            call()
            calls, elapsed = calls + 1, clock() - start
        return elapsed / calls

    def _set_up(self, problem: Problem, tolerance: float | None) -> None:
        if problem.timed == "fit":
            self.contender = self.entrant.make(problem, tolerance)
            self.call = self.contender.fit
            return
        training = problem.thinned(PREDICTION_FIT_ROWS)
        self.contender = self.entrant.make(training, PREDICTION_FIT_TOLERANCE)
        self.contender.fit()
        if problem.timed == "predict-row":
            self.call = partial(self.contender.predict_row, problem.first_row())
        else:
            self.call = partial(self.contender.predict, self.contender.convert(problem.data))
