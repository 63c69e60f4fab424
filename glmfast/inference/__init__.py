"""Tests and comparisons of fitted models."""
