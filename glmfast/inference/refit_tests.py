"""Tests of a model's terms by refitting: `anova` and `drop1`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmfast.inference.nested import nested_test, table_of_tests
from glmfast.inference.refit import refitting, require_maximum
from glmfast.inference.terms import ModelTerm, as_names, find_terms, model_terms
from glmfast.progress import progress
from glmfast.results.record import FitRecord
from glmfast.results.tables import label_index


def anova(fit: FitRecord) -> pd.DataFrame:
    require_maximum(fit, "anova")
    terms, fits = model_terms(fit), [fit]
    dropped = np.zeros(len(fit.estimate.beta), np.bool_)
    with refitting(fit) as refit:
        for term in progress(terms[::-1], "Refitting"):
            dropped = dropped | term.columns(len(dropped))
            fits.insert(0, _scalars_only(refit(~dropped, refit.start_without(dropped))))
    tests = [nested_test(fits[k], fits[k + 1], fit) for k in range(len(terms))]
    return table_of_tests(fits, tests, _index("(null)", terms))


def drop1(fit: FitRecord, terms: str | Sequence[Any] | None) -> pd.DataFrame:
    require_maximum(fit, "drop1")
    every = model_terms(fit)
    if terms is None:
        larger = [term for term in every if len(term.variables) > 1]
        chosen = [
            term
            for term in every
            if not any(term.part == o.part and term.variables < o.variables for o in larger)
        ]
    else:
        chosen = [term for name in as_names(fit, terms) for term in find_terms(every, name)]
    fits = []
    with refitting(fit) as refit:
        for term in progress(chosen, "Refitting"):
            dropped = term.columns(len(fit.estimate.beta))
            fits.append(_scalars_only(refit(~dropped, refit.start_without(dropped))))
    tests = [nested_test(smaller, fit, fit) for smaller in fits]
    return table_of_tests([fit, *fits], tests, _index("(full)", chosen), with_aic=True)


def _scalars_only(fit: FitRecord) -> FitRecord:
    """Hundreds of refits need not each keep a covariance."""
    fit.estimate.root = fit.estimate.root[:, :0].copy()
    return fit


def _index(first: str, terms: list[ModelTerm]) -> pd.Index:
    return label_index((first, *(term.label for term in terms)))
