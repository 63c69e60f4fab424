"""The machine under the benchmark: its thread settings, its description and its memory gauge."""

import ctypes
import gc
import os
import platform
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path

import pyarrow
import scipy.linalg  # noqa: F401  (threadpoolctl sees only a BLAS that is loaded)
from threadpoolctl import threadpool_info

THREAD_VARIABLES = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
]


def configure(threads: int | None) -> None:
    """Set the environment that the contenders' processes inherit."""
    # These hold OpenBLAS to an older kernel, which would slow the peers.
    for variable in ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]:
        os.environ.pop(variable, None)
    os.environ |= dict.fromkeys(THREAD_VARIABLES, str(threads or os.process_cpu_count()))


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


def processor() -> str:
    name = _proc_field("cpuinfo", "model name") or platform.machine()
    return f"CPU: {name}, {os.process_cpu_count()} cores"


def describe(packages: Iterable[str]) -> str:
    blas = {
        f"{pool['internal_api']} {pool['version']}, kernel {pool.get('architecture', 'unknown')}, "
        f"{pool['num_threads']} threads"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    versions = [f"{name} {_version(name)}" for name in dict.fromkeys(packages)]
    return (
        f"Python {platform.python_version()}, {', '.join(versions)}\n"
        f"  BLAS: {'; '.join(sorted(blas)) or 'unknown'}"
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
    if package != "glmfast":
        return metadata.version(package)
    module = import_module(package)  # two builds may have one version
    return f"{module.__version__} in {Path(module.__file__).parent}"


if __name__ == "__main__":
    print(describe(sys.argv[1:]))
