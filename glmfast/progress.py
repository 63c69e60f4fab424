"""A progress bar for long work."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized

lazy from tqdm import tqdm

QUIET_SECONDS = 2.0


def progress[Item](
    iterable: Iterable[Item], description: str, total: int | None = None
) -> Iterator[Item]:
    """The items of ``iterable``, with a bar on a terminal or in a notebook if they take long.

    The bar is erased at the end. Short work does not even import tqdm.
    """
    if total is None and isinstance(iterable, Sized):
        total = len(iterable)
    items = iter(iterable)
    deadline = time.monotonic() + QUIET_SECONDS
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() >= deadline and done != total and _is_watched():
            yield from _with_bar(items, description, done, total)
            return


def _is_watched() -> bool:
    stream = sys.stderr
    in_notebook = type(stream).__module__.startswith("ipykernel")
    return in_notebook or (stream is not None and stream.isatty())


def _with_bar[Item](
    items: Iterator[Item], description: str, done: int, total: int | None
) -> Iterator[Item]:
    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # tqdm's monitor thread would outlive the work

    Bar.set_lock(threading.RLock())  # its default lock can start a helper process
    with Bar(items, desc=description, initial=done, total=total, leave=False, miniters=1) as bar:
        yield from bar
