"""Models as versioned JSON that runs no code. docs/saving.md defines the format.

`envelope` is the file, and `values` the checked reading of its fields. `models`, `specs` and
`learnt` hold what every kind of model has, and `results` the rest of a result of `glm`.
A file that a release has written must open in every later one: see tests/data/saved.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from glmfast.results.result import GlmResult
from glmfast.storage.envelope import FilePath, read_file, write_file
from glmfast.storage.paths import read_path
from glmfast.storage.results import read_result, write_result
from glmfast.storage.rows import with_data
from glmfast.storage.values import Record

__all__ = ["load", "save", "with_data"]

_READERS: dict[str, Callable[[Record], Any]] = {"glm": read_result, "path": read_path}


def save(fit: GlmResult, path: FilePath) -> None:
    write_file(path, "glm", write_result(fit), read_result)


def load(path: FilePath) -> Any:
    return read_file(path, _READERS)
