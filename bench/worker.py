"""One contender in a process of its own, so that its memory, threads and crashes stay its own."""

import json
import math
import os
import signal
import socket
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing import Pipe
from typing import Any

import environments
from contender import Entrant, Stopped, Withdrawn
from problem import Array, Problem


@dataclass(frozen=True)
class Trial:
    seconds: float
    peak_bytes: int | None
    answer: Array | None


class Worker:
    """The near side of `runner.py`. Every contender starts alike, in whichever Python it needs."""

    def __init__(self, entrant: Entrant, timeout: float) -> None:
        self.blas_threads = entrant.blas_threads
        self._timeout = timeout
        self._pipe, far_end = Pipe()
        with far_end:
            settings = json.dumps([dict(entrant.environment), entrant.modules]).encode()
            socket.send_fds(_host(entrant.python), [settings], [far_end.fileno()])
        self._pid = self._pipe.recv()

    def load(self, entrant: Entrant, problem: Problem) -> None:
        self._ask("load", entrant, problem)

    def try_out(self, tolerance: float | None, allowed: float) -> Trial:
        """Run once at this tolerance, which later turns keep. Only the run has a short limit."""
        self._ask("prepare", tolerance)
        seconds, peak_bytes = self._ask("run_once", allowed=allowed)
        return Trial(seconds, peak_bytes, self._ask("answer"))

    def take_turn(self) -> float:
        return self._ask("take_turn")

    def close(self) -> None:
        if not self._pipe.closed:
            with self._pipe, suppress(EOFError, OSError):
                os.kill(self._pid, signal.SIGKILL)
                while True:  # until it has gone, and left the cores to the next
                    self._pipe.recv()

    def _ask(self, *request: object, allowed: float = math.inf) -> Any:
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


@cache
def _host(python: str | None) -> socket.socket:
    """The process that forks this Python's workers, so that libraries are imported once."""
    channel, far_end = socket.socketpair()
    with far_end:
        command = environments.command(python, "runner.py", str(far_end.fileno()))
        subprocess.Popen(command, pass_fds=[far_end.fileno()])  # it ends with the channel
    return channel
