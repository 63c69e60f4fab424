"""The errors and warnings that glmfast raises."""

import sys
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_MOST_QUOTED = 12

_collected: ContextVar[list[str]] = ContextVar("glmfast_warnings")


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


def quoted(values: Sequence[object]) -> str:
    """The first few, for a message."""
    more = f" and {len(values) - _MOST_QUOTED:,} more" if len(values) > _MOST_QUOTED else ""
    return ", ".join(map(repr, values[:_MOST_QUOTED])) + more


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise DataError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def warn(message: str) -> None:
    """Give a warning that points at the caller's own line."""
    if (collected := _collected.get(None)) is not None:
        collected.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("glmfast."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, GlmfastWarning, stacklevel=level)


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Keep this thread's glmfast warnings in a list instead of giving them."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)
