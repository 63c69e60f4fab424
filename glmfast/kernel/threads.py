"""How many threads a fit may use."""

import os
from typing import Any

from glmfast.kernel import compiled


def thread_pool(n_threads: int | None = None) -> Any:
    """A pool for one `with` statement. By default it honours affinity and OMP_NUM_THREADS."""
    if n_threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        n_threads = len(affinity(0)) if affinity else os.cpu_count() or 1
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        if limit.isdecimal() and int(limit) > 0:
            n_threads = min(n_threads, int(limit))
    return compiled.Pool(min(n_threads, 256))
