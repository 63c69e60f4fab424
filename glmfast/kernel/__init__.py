"""The compiled kernel, in the fastest build that this processor runs."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

_supported = import_module("glmfast.kernel.cpu").supported_levels()
LEVELS: tuple[str, ...] = tuple(level for level in _supported if find_spec(f"{__name__}.{level}"))
LEVEL: str = os.environ.get("GLMFAST_CPU_LEVEL", "").replace("-", "_") or LEVELS[-1]
if LEVEL not in LEVELS:
    raise ImportError(
        f"GLMFAST_CPU_LEVEL is {LEVEL!r}, but this processor runs only {', '.join(LEVELS)}"
    )

compiled: Any = import_module(f"{__name__}.{LEVEL}")
