"""Tests of a model's terms by refitting: `anova` and `drop1`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfast.inference.design_effects import sandwich_like
from glmfast.inference.margins import kept_margins
from glmfast.inference.nested import Test, figures_of, nested_test, table_of_tests
from glmfast.inference.refit import Refitter, refitting, require_maximum
from glmfast.inference.restrictions import by_rows, of_dropping, of_terms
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
            gone, own = columns_of(terms[k + 1 :], size), terms[k].columns(size)
            smaller = refit(~(gone | own), refit.start_without(gone | own))
            test = nested_test(smaller, larger, fit, partial(of_dropping, larger, own[~gone]))
            larger = smaller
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
            outer = containing(every, [term]) if terms else []
            base = _without(refit, outer) if outer else fit
            smaller = _without(refit, [term, *outer])
            found = partial(by_rows, smaller, base) if outer else partial(of_terms, fit, [term])
            test = nested_test(smaller, base, fit, found)
            rows.append(figures_of(smaller, fit) | {"aic": _aic(smaller, fit)})
            tests.append(test)
            inner += [term] * (base is not fit)
    table = table_of_tests(fit, rows, tests, _index("(full)", chosen))
    return table.noting(note_type_two(inner))


def _without(refit: Refitter, terms: list[ModelTerm]) -> FitRecord:
    dropped = columns_of(terms, len(refit.fit.estimate.beta))
    margins = kept_margins(refit.fit, terms)
    if margins.size:
        return refit(~dropped, None, added=margins)
    return refit(~dropped, refit.start_without(dropped))


def _aic(refit: FitRecord, fit: FitRecord) -> float:
    if fit.figures.mean_weight and refit.deviance < np.inf:
        refit.figures.robust = sandwich_like(refit, fit)
        refit.figures.mean_weight = fit.figures.mean_weight
    return refit.aic


def _index(first: str, terms: list[ModelTerm]) -> pd.Index:
    return label_index((first, *(term.label for term in terms)))
