"""The far side of `worker.py`: a host in one Python, and the workers that it forks."""

import copy
import gc
import json
import os
import socket
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

import machine
from contender import Entrant, Skipped, Unsupported, Withdrawn
from problem import Array, Problem
from threadpoolctl import threadpool_limits

# A fast call is repeated for this long in each turn, and the mean is taken.
SHORTEST_TURN_SECONDS = 0.1
# The fit behind a timed prediction is not itself timed, so it may as well be small and exact.
PREDICTION_FIT_ROWS = 100_000
PREDICTION_FIT_TOLERANCE = 1e-10


class Runner:
    def serve(self, pipe: Connection) -> None:
        warnings.simplefilter("ignore")  # answers are judged by the harness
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

    def load(self, entrant: Entrant, problem: Problem) -> None:
        # Unpickled arrays lie in the message's bytes, without the huge pages that NumPy asks for.
        self.entrant, self.problem = entrant, copy.deepcopy(problem)
        self.call: Callable[[], Any] | None = None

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


def host(channel: socket.socket) -> None:
    """Forking is safe because no contender runs here, and none starts threads until it is used."""
    while True:
        settings, handles, *_ = socket.recv_fds(channel, 4096, 1)
        if not handles:
            return
        environment, modules = json.loads(settings)
        for module in modules:
            import_module(module)
        gc.freeze()  # or each contender's collections would walk the others' modules
        with Connection(*handles) as pipe:
            if not os.fork():
                channel.close()
                os.environ.update(environment)
                pipe.send(os.getpid())
                Runner().serve(pipe)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*multi-threaded.*fork")  # the libraries' idle threads
    with suppress(EOFError, KeyboardInterrupt):  # the race is over
        host(socket.socket(fileno=int(sys.argv[1])))
