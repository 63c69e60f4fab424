"""Time 100-step lasso paths beside R's glmnet and glum, and compare their objectives.

glmnet runs if Rscript is on the PATH, and is timed inside R. Exits with status 1 if glmfast's
objective is worse than a peer's at any alpha.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import machine

# name: (the function of workloads.py, rows, columns)
SHAPES = {
    "tall": ("logistic", 100_000, 100),
    "wide": ("logistic", 1_000, 20_000),
    "factors": ("factors", 200_000, 2_000),
}
WORSE = 1e-9  # relative excess objective


@dataclass
class Case:
    """`x` is the model matrix without its intercept: an array, or for factors a CSC array."""

    problem: Any
    x: Any
    spreads: Any
    repeats: int


def prepare(name: str, args: argparse.Namespace) -> Case:
    import numpy as np
    import pandas as pd
    import workloads
    from scipy import sparse

    build, rows, columns = SHAPES[name]
    options = workloads.Options(
        args.rows or rows, args.columns or columns, args.seed, factors="categorical"
    )
    problem = getattr(workloads, build)(options)
    if not problem.factors:
        return Case(problem, problem.data, problem.data.std(axis=0), args.repeats)
    dummies = pd.get_dummies(
        problem.data[[*problem.factors]], drop_first=True, sparse=True, dtype=float
    )
    numeric = problem.data[[*problem.numeric]].to_numpy()
    x = sparse.csc_array(sparse.hstack([dummies.sparse.to_coo(), numeric]))
    return Case(problem, x, np.sqrt((x * x).mean(axis=0) - x.mean(axis=0) ** 2), args.repeats)


def timed(call: Any, repeats: int) -> tuple[float, Any]:
    """The median, after a warm-up. A run of over ten seconds is its own measurement."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if times[-1] > 10:
            return times[-1], result
    return median(times[1:]), result


def run_glmfast(case: Case, threads: int | None) -> tuple[float, Any]:
    import glmfast as gf

    problem = case.problem
    data = (problem.formula, problem.data) if problem.factors else (problem.data, problem.y)
    return timed(lambda: gf.glm_path(*data, family=problem.family, n_threads=threads), case.repeats)


def run_glmnet(case: Case, alphas: Any) -> tuple[float, Any]:
    import numpy as np

    with tempfile.TemporaryDirectory() as folder:
        arrays = {"y": case.problem.y, "alphas": alphas, "shape": case.x.shape}
        if case.problem.factors:
            arrays |= {"x": case.x.data, "rows": case.x.indices, "starts": case.x.indptr}
        else:
            arrays["x"] = case.x.T
        for name, values in arrays.items():
            np.asarray(values, np.float64).tofile(Path(folder, name))
        script = Path(__file__).with_name("paths.R")
        command = ["Rscript", script, folder, case.problem.family, str(case.repeats)]
        subprocess.run(command, check=True)
        seconds = np.fromfile(Path(folder, "seconds"))[0]
        return seconds, np.fromfile(Path(folder, "params")).reshape(-1, case.x.shape[1] + 1)


def run_glum(case: Case, alphas: Any) -> tuple[float, Any]:
    """glum's penalty weights stand in for standardising, and it keeps factors as factors."""
    import numpy as np
    from glum import GeneralizedLinearRegressor

    problem = case.problem
    x = problem.data[[*problem.factors, *problem.numeric]] if problem.factors else problem.data
    model = GeneralizedLinearRegressor(
        family=problem.family,
        l1_ratio=1,
        alpha=alphas.tolist(),
        alpha_search=True,
        P1=case.spreads,
        drop_first=True,
    )
    with warnings.catch_warnings(action="ignore"):
        seconds, _ = timed(lambda: model.fit(x, problem.y), case.repeats)
    return seconds, np.column_stack([model.intercept_path_, model.coef_path_])


def objectives(case: Case, alphas: Any, params: Any) -> Any:
    import numpy as np
    from scipy.special import expit

    inverse_link = expit if case.problem.family == "binomial" else np.exp
    return np.array(
        [
            case.problem.answer(inverse_link(row[0] + case.x @ row[1:]))[0] / (2 * case.x.shape[0])
            + alpha * abs(row[1:]) @ case.spreads
            for alpha, row in zip(alphas, params, strict=False)
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="workload", help=f"default: all of {', '.join(SHAPES)}")
    add("--rows", type=int)
    add("--columns", type=int, help="for `factors`, the levels of the larger factor")
    add("--seed", type=int, default=0)
    add("--peers", nargs="*", choices=["glmnet", "glum"], default=["glmnet", "glum"])
    add("--threads", type=int, help="for every library; default: each library's own choice")
    add("--repeats", type=int, default=3)
    args = parser.parse_args()
    if not set(args.workloads) <= set(SHAPES):
        parser.error(f"the workloads are {', '.join(SHAPES)}")
    machine.configure(args.threads)  # before NumPy is imported

    is_worse = False
    for name in args.workloads or SHAPES:
        case = prepare(name, args)
        own_seconds, path = run_glmfast(case, args.threads)
        own = objectives(case, path.alphas, path.params.to_numpy())
        print(f"{name}: {case.problem.family}, {case.x.shape[0]:,} x {case.x.shape[1]:,}")
        print(f"  glmfast {own_seconds:8.3f} s, {len(own)} alphas", flush=True)
        for peer in args.peers:
            if peer == "glmnet" and not shutil.which("Rscript"):
                print("  glmnet  not run: Rscript is not on the PATH")
                continue
            seconds, params = (run_glmnet if peer == "glmnet" else run_glum)(case, path.alphas)
            theirs = objectives(case, path.alphas, params)
            excess = theirs / own[: len(theirs)] - 1
            is_worse |= excess.min() < -WORSE
            print(
                f"  {peer:7} {seconds:8.3f} s, {len(theirs)} alphas, {seconds / own_seconds:.1f}x; "
                f"its objective is higher by {excess.min():.1e} to {excess.max():.1e}",
                flush=True,
            )
    print(machine.describe(["glmfast", "glum", "numpy"]))
    return int(is_worse)


if __name__ == "__main__":
    sys.exit(main())
