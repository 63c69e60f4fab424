"""How many threads a call has when it is not told: the cores that it may use, within any limit."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import threadpoolctl

from glmfast.kernel import compiled
from glmfast.version import __version__


class _Limit(threading.local):
    """threadpoolctl's limit, or 0. The class has the main thread's, which the others inherit."""

    count = 0


_limit = _Limit()


def thread_count() -> int:
    return _count_within(_limit.count)


def _count_within(limit: int) -> int:
    """As in OpenMP, a limit that is set while running takes the place of OMP_NUM_THREADS."""
    if not limit:
        text = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        limit = int(text) if text.isdecimal() else 0
    cores = os.process_cpu_count() or 1
    return min(cores, limit or cores, _cpu_quota() or cores)


@cache
def _cpu_quota() -> int | None:
    return cpu_quota(Path("/"))


def cpu_quota(root: Path) -> int | None:
    """The cores' worth of time that Linux's control groups allow this process, rounded up."""
    quotas = []
    for files in _quota_files(root):
        with suppress(OSError, ValueError):  # no such file, or "max" for no quota
            quota, period = (int(word) for file in files for word in file.read_text().split())
            if quota > 0:
                quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def _quota_files(root: Path) -> Iterator[list[Path]]:
    """Of the process's group and all above it. A container may see its own group as the top."""
    with suppress(OSError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            group, top = PurePosixPath(path.lstrip("/")), root / "sys/fs/cgroup"
            for level in (group, *group.parents):
                if not controllers:  # version 2
                    yield [top / level / "cpu.max"]
                elif "cpu" in controllers.split(","):
                    yield [top / "cpu" / level / f"cpu.cfs_{n}_us" for n in ("quota", "period")]


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    """The kernel as threadpoolctl sees it. It follows OMP_NUM_THREADS, so it counts as OpenMP."""

    user_api, internal_api = "openmp", "glmfast"
    filename_prefixes = (Path(compiled.__file__).name.lower(),)

    def get_num_threads(self) -> int:
        return thread_count()

    def set_num_threads(self, num_threads: int) -> None:
        # A `with` block ends by setting the count that it found, which must leave no limit behind.
        vars(_limit).clear()
        if threading.current_thread() is threading.main_thread():
            _Limit.count = 0 if num_threads == _count_within(0) else max(num_threads, 0)
        elif num_threads != thread_count():
            _limit.count = max(num_threads, 0)

    def get_version(self) -> str:
        return __version__


threadpoolctl.register(_Controller)
