"""The errors and warnings that glmfast raises."""

import sys
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_MOST_QUOTED = 12

_collected: ContextVar[list[GlmfastWarning]] = ContextVar("glmfast_warnings")


class GlmfastError(Exception):
    """Base class of every error that glmfast raises."""


class FormulaError(GlmfastError, ValueError):
    """A formula cannot be read, names something unknown, or is past a limit."""


class DataError(GlmfastError, ValueError):
    """The data or an argument does not suit the model."""


class ConvergenceError(GlmfastError, RuntimeError):
    """The fit did not reach a maximum of the likelihood."""


class GlmfastWarning(UserWarning):
    """Base class of every warning that glmfast gives."""


class SeparationWarning(GlmfastWarning):
    """Some coefficients have no finite estimate."""


class BoundaryWarning(GlmfastWarning):
    """The maximum is on the edge of the parameters' range."""


class AliasingWarning(GlmfastWarning):
    """The data cannot tell a term from the others."""


class LevelWarning(GlmfastWarning):
    """Some levels of a factor look like spellings of one."""


class CountWarning(GlmfastWarning):
    """A family of counts was given values that are no counts."""


class PathWarning(GlmfastWarning):
    """A penalised path, or that of a fold, ended early."""


class FailedFitWarning(GlmfastWarning):
    """A fit beside the main one, or some of many fits, gave no ordinary estimate."""


def quoted(values: Sequence[object]) -> str:
    """The first few, for a message."""
    more = f" and {len(values) - _MOST_QUOTED:,} more" if len(values) > _MOST_QUOTED else ""
    return ", ".join(map(repr, values[:_MOST_QUOTED])) + more


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise DataError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def warn(warning: GlmfastWarning) -> None:
    """Give a warning that points at the caller's own line."""
    if (collected := _collected.get(None)) is not None:
        collected.append(warning)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("glmfast."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def collect_warnings() -> Iterator[list[GlmfastWarning]]:
    """Keep this thread's glmfast warnings in a list instead of giving them."""
    collected: list[GlmfastWarning] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
