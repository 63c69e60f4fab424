"""The progress bar shows on a terminal after a while, and never in a pipe."""

import io
import sys
import threading

import pytest

import glmfast.progress


@pytest.mark.parametrize(
    ("is_terminal", "quiet_seconds", "shows"),
    [(True, 0, True), (True, 1e9, False), (False, 0, False)],
)
def test_when_it_shows(monkeypatch, is_terminal, quiet_seconds, shows):
    stream, threads = io.StringIO(), threading.active_count()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(glmfast.progress, "QUIET_SECONDS", quiet_seconds)
    assert list(glmfast.progress.progress(range(5), "fits")) == list(range(5))
    assert "fits:  20%" in stream.getvalue() if shows else not stream.getvalue()
    assert threading.active_count() == threads
