"""The threads of one call."""

import os
import threading
from typing import Any

from glmfast.kernel import compiled
from glmfast.kernel.cores import thread_count


class _Current(threading.local):
    pool: Any = None


_current = _Current()
if hasattr(os, "register_at_fork"):  # a child has none of the pool's threads
    os.register_at_fork(after_in_child=lambda: setattr(_current, "pool", None))


class thread_pool:
    """A pool for one `with` statement.

    By default it is that of the call under way, or else has `thread_count()` threads.
    """

    __slots__ = ("_outer", "_pool")

    def __init__(self, n_threads: int | None = None) -> None:
        self._outer = self._pool = _current.pool
        if n_threads or self._outer is None:
            self._pool = compiled.Pool(min(n_threads or thread_count(), 256))

    def __enter__(self) -> Any:
        _current.pool = self._pool
        return self._pool

    def __exit__(self, *exception: object) -> None:
        _current.pool = self._outer
        if self._pool is not self._outer:
            self._pool.close()


def current_pool() -> Any:
    """The pool of the call under way, or outside any call a pool of this thread alone."""
    return _current.pool or compiled.Pool(1)
