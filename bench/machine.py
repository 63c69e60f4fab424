"""The machine under the benchmark: its thread settings, its description and its memory gauge."""

import ctypes
import gc
import os
import platform
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import TypeVar

import pyarrow
from threadpoolctl import threadpool_info

T = TypeVar("T")

THREAD_VARIABLES = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
]


def configure(threads: int | None) -> None:
    """Set the environment, and start the script again if that changes it: BLAS reads it once."""
    wanted = dict(os.environ)
    # These hold OpenBLAS to an older kernel, which would slow the peers.
    for variable in ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]:
        wanted.pop(variable, None)
    wanted |= dict.fromkeys(THREAD_VARIABLES, str(threads or cores()))
    if wanted != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], wanted)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def threads() -> int:
    """How many each library has, after `configure`."""
    return int(os.environ["OMP_NUM_THREADS"])


def settle(step: float = 0.02, longest: float = 0.5) -> None:
    """Wait while this process's idle BLAS and OpenMP threads spin on the next turn's cores."""
    for _ in range(round(longest / step)):
        before = time.process_time()
        time.sleep(step)
        if time.process_time() - before < step / 20:
            return


def describe(packages: Iterable[str]) -> str:
    blas = {
        f"{pool['internal_api']} {pool['version']}, kernel {pool.get('architecture', 'unknown')}, "
        f"{pool['num_threads']} threads"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    versions = [f"{name} {_version(name)}" for name in dict.fromkeys(packages)]
    return (
        f"CPU: {_proc_field('cpuinfo', 'model name') or platform.machine()}, {cores()} cores\n"
        f"BLAS: {'; '.join(sorted(blas)) or 'unknown'}\n"
        f"Python {platform.python_version()}, {', '.join(versions)}"
    )


def with_peak_memory[T](call: Callable[[], T]) -> tuple[T, int | None]:
    """The call's result, and the bytes by which it raised resident memory (Linux only)."""
    # Freed pages go back first: the call could reuse them, or release them, and hide its own.
    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    except OSError:
        return call(), None
    before = _status_bytes("VmRSS")
    result = call()
    return result, max(_status_bytes("VmHWM") - before, 0)


def _status_bytes(field: str) -> int:
    return int(_proc_field("self/status", field).removesuffix("kB")) * 1024


def _proc_field(file: str, field: str) -> str:
    with suppress(OSError):
        for line in Path("/proc", file).read_text().splitlines():
            if line.startswith(field):
                return line.partition(":")[2].strip()
    return ""


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
