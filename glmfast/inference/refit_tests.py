"""Tests of a model's terms by refitting: `anova` and `drop1`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Mask
from glmfast.inference.design_effects import sandwich_like
from glmfast.inference.nested import Test, figures_of, nested_test, table_of_tests
from glmfast.inference.refit import Refitter, refitting, require_maximum
from glmfast.inference.restrictions import of_dropping
from glmfast.progress import progress
from glmfast.results.record import FitRecord
from glmfast.results.tables import label_index
from glmfast.results.terms import (
    ModelTerm,
    as_names,
    columns_of,
    containing,
    find_terms,
    model_terms,
    note_type_two,
)


def anova(fit: FitRecord) -> pd.DataFrame:
    require_maximum(fit, "anova")
    terms, larger, size = model_terms(fit), fit, len(fit.estimate.beta)
    rows, tests = [figures_of(fit, fit)], list[Test]()
    with refitting(fit) as refit:
        for k in progress(range(len(terms))[::-1], "Refitting"):
            larger, test = _drop(refit, larger, columns_of(terms[k + 1 :], size), terms[k])
            rows.insert(0, figures_of(larger, fit))
            tests.insert(0, test)
    return table_of_tests(fit, rows, tests, _index("(null)", terms))


def drop1(fit: FitRecord, terms: str | Sequence[Any] | None) -> pd.DataFrame:
    """A term that interactions contain is tested in the model without those."""
    require_maximum(fit, "drop1")
    every = model_terms(fit)
    if terms is None:
        larger = [term for term in every if len(term.variables) > 1]
        chosen = [term for term in every if not containing(larger, [term])]
    else:
        chosen = [term for name in as_names(fit, terms) for term in find_terms(every, name)]
    rows, tests, inner = [figures_of(fit, fit) | {"aic": fit.aic}], [], []
    with refitting(fit) as refit:
        for term in progress(chosen, "Refitting"):
            gone = columns_of(containing(every, [term]) if terms else [], len(fit.estimate.beta))
            base = refit(~gone, refit.start_without(gone)) if gone.any() else fit
            smaller, test = _drop(refit, base, gone, term)
            rows.append(figures_of(smaller, fit) | {"aic": _aic(smaller, fit)})
            tests.append(test)
            inner += [term] * (base is not fit)
    table = table_of_tests(fit, rows, tests, _index("(full)", chosen))
    return table.noting(note_type_two(inner))


def _drop(refit: Refitter, base: FitRecord, gone: Mask, term: ModelTerm) -> tuple[FitRecord, Test]:
    """`base` is the fit without the columns that are `gone`."""
    own = term.columns(len(gone))
    dropped = np.logical_or(gone, own)
    smaller = refit(~dropped, refit.start_without(dropped))
    return smaller, nested_test(smaller, base, refit.fit, lambda: of_dropping(base, own[~gone]))


def _aic(refit: FitRecord, fit: FitRecord) -> float:
    if fit.figures.mean_weight and refit.deviance < np.inf:
        refit.figures.robust = sandwich_like(refit, fit)
        refit.figures.mean_weight = fit.figures.mean_weight
    return refit.aic


def _index(first: str, terms: list[ModelTerm]) -> pd.Index:
    return label_index((first, *(term.label for term in terms)))
