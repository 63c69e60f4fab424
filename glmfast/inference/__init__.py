"""Tests, intervals, effects and diagnostics, from the record of a fit."""
