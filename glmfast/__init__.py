"""Generalized linear models with R's answers, on a fast Cython kernel."""
