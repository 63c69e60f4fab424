"""Run Python in a new process that sees the installed package and the tests' support."""

import os
import subprocess
import sys
from pathlib import Path

SUPPORT = Path(__file__).parent


def run_python(*arguments, **environment):
    """It starts outside the root, where the source folder would shadow the installed package."""
    return subprocess.run(
        [sys.executable, "-W", "error", *map(str, arguments)],
        cwd=SUPPORT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


def output_of(*arguments, **environment):
    process = run_python(*arguments, **environment)
    assert process.returncode == 0, process.stderr
    return process.stdout
