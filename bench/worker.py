"""One contender in a process of its own, so that its memory, threads and crashes stay its own."""

import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from contenders import Contender, Unsupported, make_contender
from machine import with_peak_memory
from problem import Array, Problem
from threadpoolctl import threadpool_limits

# A fast call is repeated for this long in each turn, and the mean is taken.
SHORTEST_TURN_SECONDS = 0.1


class Withdrawn(Exception):
    """The contender gives no result; the message says why."""


@dataclass(frozen=True)
class Trial:
    answer: Array
    peak_bytes: int | None


class Worker:
    def __init__(self, name: str, problem: Problem, primer: Problem, timeout: float) -> None:
        # Forking shares the data. It is safe because no contender is imported in the parent.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self._timeout = timeout
        self._pipe, far_end = context.Pipe()
        runner = _Runner(name, problem, primer)
        self._process = context.Process(target=runner.serve, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()

    def try_out(self, tolerance: float | None) -> Trial:
        """Run once at this tolerance, which later turns keep."""
        return self._ask("try_out", tolerance)

    def limit_blas(self, threads: int | None) -> None:
        """Hold BLAS to this many threads in later turns; None lifts the limit."""
        self._ask("limit_blas", threads)

    def take_turn(self) -> float:
        return self._ask("take_turn")

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _ask(self, *request: object) -> Any:
        try:
            self._pipe.send(request)
            if not self._pipe.poll(self._timeout):
                raise Withdrawn(f"stopped after {self._timeout:g} s")
            reply = self._pipe.recv()
        except (EOFError, OSError):
            raise Withdrawn("failed: its process died") from None
        if isinstance(reply, Withdrawn):
            raise reply
        return reply


class _Runner:
    """The worker's far side."""

    def __init__(self, name: str, problem: Problem, primer: Problem) -> None:
        self.name, self.problem, self.primer = name, problem, primer
        self.call: Callable[[], Any] | None = None
        self.blas_threads: int | None = None

    def serve(self, pipe: Connection) -> None:
        warnings.simplefilter("ignore")  # answers are judged by the harness
        while True:
            method, *arguments = pipe.recv()
            try:
                pipe.send(getattr(self, method)(*arguments))
            except (Unsupported, ModuleNotFoundError) as reason:
                pipe.send(Withdrawn(f"skipped: {reason}"))
            except Exception as error:
                first_line = str(error).strip().partition("\n")[0]
                pipe.send(Withdrawn(f"failed: {type(error).__name__}: {first_line}"))

    def try_out(self, tolerance: float | None) -> Trial:
        # Memory is read from the first full run on, before an allocator holds pages to reuse. A
        # small problem goes before it, to keep imports and compilation out of the figure.
        if self.call is None:
            with suppress(Exception):
                _timed_call(make_contender(self.name, self.primer, tolerance))()
        contender = make_contender(self.name, self.problem, tolerance)
        self.call = _timed_call(contender)
        result, peak_bytes = with_peak_memory(self.call)
        means = contender.fitted() if self.problem.timed == "fit" else result
        return Trial(self.problem.answer(means), peak_bytes)

    def limit_blas(self, threads: int | None) -> None:
        self.blas_threads = threads

    def take_turn(self) -> float:
        with threadpool_limits(self.blas_threads, user_api="blas"):
            calls, elapsed, start = 0, 0.0, time.perf_counter()
            while elapsed < SHORTEST_TURN_SECONDS:
                self.call()
                calls, elapsed = calls + 1, time.perf_counter() - start
        return elapsed / calls


def _timed_call(contender: Contender) -> Callable[[], Any]:
    if contender.problem.timed == "fit":
        return contender.fit
    contender.fit()
    if contender.problem.timed == "predict-row":
        return partial(contender.predict_row, contender.problem.first_row())
    return partial(contender.predict, contender.data)
