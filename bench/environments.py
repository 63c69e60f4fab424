"""The Pythons that contenders run in: this one, the peers' own, or that of another build."""

import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

lazy from uv import find_uv_bin

BENCH = Path(__file__).resolve().parent
PEERS_FOLDER = BENCH / ".peers"
PEERS_VERSION = "3.13"  # the newest for which every peer has a build


def for_peers(base: str = PEERS_VERSION) -> str:
    """The Python of the peers' environment, made on first use from a version or an interpreter."""
    python = PEERS_FOLDER / "bin" / "python"
    if not python.exists():
        _uv("venv", "--clear", "--no-project", "--python", base, PEERS_FOLDER)
    _uv("pip", "install", "--compile-bytecode", "--python", python, "-r", BENCH / "peers.txt")
    return str(python)


def command(python: str | None, script: str, *arguments: str) -> list[str]:
    """Another Python ignores PYTHONPATH, which could hand it this one's packages."""
    interpreter = [python, "-E"] if python else [sys.executable]
    return [*interpreter, str(BENCH / script), *arguments]


def describe(python: str | None, packages: Iterable[str]) -> str:
    """Its version, its BLAS and the versions of these packages."""
    arguments = command(python, "machine.py", "numpy", "scipy", "pandas", *packages)
    return subprocess.run(arguments, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def _uv(*arguments: str | os.PathLike[str]) -> None:
    if subprocess.run([find_uv_bin(), "--quiet", *arguments]).returncode:
        sys.exit(f"uv could not set up the peers in {PEERS_FOLDER}; see --peers-python")
