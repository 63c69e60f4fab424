"""Fit a Parquet data set that is four times the memory of a local Dask cluster.

python bench/out_of_core.py [--workers 2] [--limit-mb 350]
"""

import argparse
import math
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import glmfast as gf

ROWS_PER_FILE = 100_000
SLOPES = np.linspace(-0.3, 0.3, 12)
REGIONS = {"east": 0.0, "north": 0.2, "south": -0.2, "west": 0.1}
INTERCEPT = -0.5
MB = 2**20


def write_file(directory: Path, number: int) -> int:
    """Random doubles do not compress, so the files are as large as the rows in memory."""
    rng = np.random.default_rng(number)
    x = rng.normal(size=(len(SLOPES), ROWS_PER_FILE))
    region = rng.integers(len(REGIONS), size=ROWS_PER_FILE)
    eta = INTERCEPT + SLOPES @ x + np.array([*REGIONS.values()])[region]
    frame = pd.DataFrame({f"x{k}": column for k, column in enumerate(x)})
    frame["region"] = np.array([*REGIONS])[region]
    frame["y"] = rng.random(ROWS_PER_FILE) < 1 / (1 + np.exp(-eta))
    path = directory / f"part-{number:05}.parquet"
    frame.to_parquet(path, use_dictionary=["region"])
    return path.stat().st_size


def peak_memory() -> int:
    """The most resident memory that this process has held, in bytes."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--limit-mb", type=int, default=350, help="for each worker")
    options = parser.parse_args()
    limit = options.limit_mb * MB
    wanted = 4 * options.workers * limit
    free = shutil.disk_usage(tempfile.gettempdir()).free
    if free < 1.5 * wanted:
        sys.exit(f"{1.5 * wanted / MB:,.0f} MiB of disk are needed, and {free / MB:,.0f} are free")

    with tempfile.TemporaryDirectory() as name:
        directory = Path(name) / "rows"
        directory.mkdir()
        n_files = math.ceil(wanted / (8 * len(SLOPES) * ROWS_PER_FILE))
        size = sum(write_file(directory, number) for number in range(n_files))
        # Without spilling, the limit cannot be met by moving rows to disk.
        memory = {f"distributed.worker.memory.{key}": False for key in ("target", "spill", "pause")}
        with (
            dask.config.set(memory),
            LocalCluster(
                n_workers=options.workers,
                threads_per_worker=1,
                memory_limit=limit,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                local_directory=name,
            ) as cluster,
            Client(cluster) as client,
        ):
            workers = set(client.nthreads())
            start = time.perf_counter()
            fit = gf.glm("y ~ .", dd.read_parquet(directory), family="binomial")
            seconds = time.perf_counter() - start
            peaks = client.run(peak_memory)

    truth = [INTERCEPT, *SLOPES, *list(REGIONS.values())[1:]]
    error = (abs(fit.params - truth) / fit.std_errors).max()
    print(f"data       {fit.nobs:,} rows, {size / MB:,.0f} MiB of Parquet in {n_files} files")
    print(f"limit      {options.workers} workers of {options.limit_mb} MiB")
    print(f"ratio      {size / (options.workers * limit):.2f}")
    print(f"workers    peaks of {', '.join(f'{peak / MB:.0f}' for peak in peaks.values())} MiB")
    print(f"client     peak of {peak_memory() / MB:.0f} MiB, with the scheduler")
    print(f"fit        {seconds:.0f} s, {fit.n_iter} Newton steps")
    print(f"estimates  within {error:.1f} standard errors of the truth")
    if set(peaks) != workers or max(peaks.values()) > limit:
        sys.exit("a worker went past its limit")


if __name__ == "__main__":
    main()
