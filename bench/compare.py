"""Time glmfast beside its Python peers, in turns, and check that the answers agree.

Exits with status 1 if glmfast fails or disagrees.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import machine

PEERS = ["glum", "scikit-learn", "statsmodels", "rustystats", "pyfixest"]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="workload", help="default: all; see --list")
    add("--list", action="store_true", help="print the workloads and their default shapes")
    add("--rows", type=int)
    add("--columns", type=int, help="for `factors`, the levels of the larger factor")
    add("--seed", type=int, default=0)
    add("--layout", choices=["c", "fortran", "frame"], default="c", help="of numeric workloads")
    add("--dtype", choices=["float64", "float32"], default="float64", help="of numeric workloads")
    add("--factors", choices=["text", "categorical"], default="text", help="how they are stored")
    add("--data", type=Path, help="freMTPL2freq as Parquet, in place of simulated policies")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="none: glmfast alone")
    add("--threads", type=int, help="for every library; default: each library's own choice")
    add("--repeats", type=int, default=5, help="turns for each contender")
    add("--budget", type=float, default=5, help="seconds after which a contender gets no new turn")
    add("--timeout", type=float, default=120, help="seconds after which one run is stopped")
    add("--agreement", type=float, default=1e-8, help="relative excess deviance that still agrees")
    return parser


def main() -> int:
    parser = make_parser()
    args = parser.parse_args()
    machine.configure(args.threads)

    # These import NumPy, which must come after the environment is set.
    from contenders import CONTENDERS
    from measure import Rules, race
    from report import report
    from workloads import WORKLOADS, Options

    if args.list:
        for title, workload in WORKLOADS.items():
            columns = f" --columns {workload.columns}" if workload.columns else ""
            print(f"{title} --rows {workload.rows}{columns}")
        return 0
    if unknown := [title for title in args.workloads if title not in WORKLOADS]:
        parser.error(f"unknown workload {unknown[0]!r}; choose from {', '.join(WORKLOADS)}")
    if args.repeats < 1 or args.budget <= 0:
        parser.error("--repeats and --budget must be positive")

    names = [name for name in CONTENDERS if name.split()[0] in ["glmfast", *args.peers]]
    rules = Rules(args.repeats, args.agreement, args.budget, args.timeout)
    print(machine.describe(["numpy", "scipy", "pandas", "glmfast", *args.peers]), flush=True)
    all_agree = True
    for title in args.workloads or WORKLOADS:
        workload = WORKLOADS[title]
        rows, columns = args.rows or workload.rows, args.columns or workload.columns
        options = Options(
            rows, columns, args.seed, args.layout, args.dtype, args.factors, args.data
        )
        miniature = replace(options, rows=min(rows, 20_000), columns=min(columns, 10), data=None)
        problem = workload.build(options)
        outcomes = race(names, problem, workload.build(miniature), rules)
        print(f"\n{report(title, problem, outcomes, rules)}", flush=True)
        all_agree &= outcomes[0].agrees and not outcomes[0].withdrawn
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
