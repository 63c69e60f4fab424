"""The command line that the scripts share."""

import argparse
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path

import entrants
import environments
import machine
from options import Options
from race import Rules


def make_parser(description: str, workloads: Collection[str] = ()) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)

    def workload(name: str) -> str:
        if name not in workloads:
            parser.error(f"unknown workload {name!r}; choose from {', '.join(workloads)}")
        return name

    if workloads:
        parser.add_argument("workloads", nargs="*", type=workload, help=", ".join(workloads))
    add = parser.add_argument_group("data").add_argument
    add("--rows", type=positive)
    add("--columns", type=positive, help="for `factors`, the levels of the larger factor")
    add("--seed", type=int)
    add("--layout", choices=["c", "fortran", "frame"], help="of dense numeric workloads")
    add("--dtype", choices=["float64", "float32"], help="of numeric workloads")
    add("--factors", choices=["text", "categorical"], help="how they are stored")
    add("--data", type=Path, help="freMTPL2freq as Parquet, in place of simulated policies")
    add = parser.add_argument_group("rules").add_argument
    add("--threads", type=positive, help="for every library; default: one for each core")
    add("--repeats", type=positive, help="turns for each contender")
    add("--budget", type=float, help="seconds after which a contender gets no new turn")
    add("--patience", type=float, help="multiple of the fastest peer's time that stops a peer")
    add("--timeout", type=float, help="seconds after which any run is stopped")
    add("--agreement", type=float, help="relative excess deviance that still agrees")
    return parser


def add_peers(parser: argparse.ArgumentParser, names: Collection[str]) -> None:
    add = parser.add_argument
    add("--peers", nargs="*", choices=names, default=names, help="none: glmfast alone")
    add(
        "--peers-python",
        default=environments.PEERS_VERSION,
        help="a version or an interpreter, from which the peers' environment is first made",
    )


def add_variants(parser: argparse.ArgumentParser) -> None:
    add, variants = parser.add_argument, [*entrants.INTERFACES, *entrants.CPU_LEVELS]
    add("--also", nargs="+", choices=variants, default=[], help="further ways to run glmfast")


def start(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, Options, Rules]:
    """Read the command line and set up the machine."""
    args = parser.parse_args()
    machine.configure(args.threads)
    print(machine.processor(), environments.describe(None, ["glmfast"]), sep="\n", flush=True)
    given = {name: value for name, value in vars(args).items() if value is not None}
    options, rules = (
        kind(**{field.name: given[field.name] for field in fields(kind) if field.name in given})
        for kind in (Options, Rules)
    )
    return args, options, rules


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)
