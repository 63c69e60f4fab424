"""The threads of one call."""

import os
from contextvars import ContextVar
from typing import Any

from glmfast.kernel import compiled

_current: ContextVar[Any] = ContextVar("glmfast_pool")


class thread_pool:
    """A pool for one `with` statement. By default it honours affinity and OMP_NUM_THREADS."""

    __slots__ = ("_pool", "_token")

    def __init__(self, n_threads: int | None = None) -> None:
        self._pool = compiled.Pool(min(n_threads or _default_count(), 256))

    def __enter__(self) -> Any:
        self._token = _current.set(self._pool)
        return self._pool

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)
        self._pool.close()


def current_pool() -> Any:
    """The pool of the call under way, or outside any call a pool of this thread alone."""
    return _current.get(None) or compiled.Pool(1)


def _default_count() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    count = len(affinity(0)) if affinity else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(count, int(limit)) if limit.isdecimal() and int(limit) > 0 else count
