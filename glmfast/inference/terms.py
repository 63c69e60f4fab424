"""Tests of a model's terms by refitting: `anova` and `drop1`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Mask
from glmfast.errors import DataError
from glmfast.families import JointFamily, Multinomial
from glmfast.inference.lrtest import nested_test
from glmfast.inference.products import spans
from glmfast.inference.refit import refitting, require_maximum
from glmfast.progress import progress
from glmfast.results.result import GlmResult

_Test = tuple[float, float, float, str]
_NO_TEST: _Test = (math.nan, math.nan, math.nan, "")


@dataclass(frozen=True, slots=True)
class ModelTerm:
    """A term of one part, or of all the classes of a multinomial, whose `part` is then None."""

    part: str | None
    name: str
    variables: frozenset[str]
    ranges: tuple[slice, ...]

    @property
    def label(self) -> Any:
        return self.name if self.part is None else (self.part, self.name)

    def columns(self, n_columns: int) -> Mask:
        flags = np.zeros(n_columns, np.bool_)
        for columns in self.ranges:
            flags[columns] = True
        return flags


def anova(fit: GlmResult) -> pd.DataFrame:
    """Test each term against the model of the terms before it.

    The statistic is that of `lrtest`. An estimated theta, precision or power is estimated again in
    each refit.

    Returns
    -------
    DataFrame
        A row for the null model and one for each term, with the columns `df_resid`, `deviance`,
        `df`, `statistic`, `pvalue` and `test`, and `loglik` where that is what is compared.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
    >>> print(gf.anova(fit).round(3).iloc[:, :-1])
            df_resid  deviance   df  statistic  pvalue
    (null)         3     5.567  NaN        NaN     NaN
    x              2     1.381  1.0      4.186   0.041
    """
    require_maximum(fit, "anova")
    terms, fits = model_terms(fit), [fit]
    dropped = np.zeros(len(fit._estimate.beta), np.bool_)
    with refitting(fit) as refit:
        for term in progress(terms[::-1], "Refitting"):
            dropped = dropped | term.columns(len(dropped))
            fits.insert(0, _scalars_only(refit(~dropped, refit.start_without(dropped))))
    tests = [nested_test(fits[k], fits[k + 1], fit) for k in range(len(terms))]
    return _table(fits, tests, "(null)", terms)


def drop1(fit: GlmResult, terms: str | Sequence[Any] | None = None) -> pd.DataFrame:
    """Test each term by leaving it out of the full model.

    Parameters
    ----------
    terms : str or list, optional
        By default, every term that no interaction contains.

    Returns
    -------
    DataFrame
        A row for the full model and one for each term, with the columns of `anova` and `aic`.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
    >>> print(gf.drop1(fit).round(3).iloc[:, :-1])
            df_resid  deviance     aic   df  statistic  pvalue
    (full)         2     1.381  17.661  NaN        NaN     NaN
    x              3     5.567  19.847  1.0      4.186   0.041
    """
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
            dropped = term.columns(len(fit._estimate.beta))
            fits.append(_scalars_only(refit(~dropped, refit.start_without(dropped))))
    tests = [nested_test(smaller, fit, fit) for smaller in fits]
    table = _table([fit, *fits], tests, "(full)", chosen)
    table.insert(table.shape[1] - 4, "aic", [each.aic for each in [fit, *fits]])
    return table


def model_terms(fit: GlmResult) -> list[ModelTerm]:
    family, specs = fit.family, fit._model.specs
    starts = [span.start for span in spans([len(spec.names) for spec in specs])]
    groups: list[tuple[str | None, Any, list[int]]] = [(None, specs[0], starts)]
    if isinstance(family, JointFamily) and not isinstance(family, Multinomial):
        groups = [(p, spec, [s]) for p, spec, s in zip(family.parts, specs, starts, strict=True)]
    return [
        ModelTerm(
            part,
            term.label,
            frozenset(variable.replace(" ", "") for variable in term.variables),
            tuple(slice(start + term.start, start + term.stop) for start in own),
        )
        for part, spec, own in groups
        for term in spec.terms
    ]


def as_names(fit: GlmResult, names: Any) -> list[Any]:
    """One name, which may be a pair of part and term, or several."""
    parts = fit.family.parts if isinstance(fit.family, JointFamily) else ()
    is_pair = isinstance(names, tuple) and len(names) == 2 and names[0] in parts
    return [names] if is_pair or not pd.api.types.is_list_like(names) else list(names)


def find_terms(terms: list[ModelTerm], name: Any) -> list[ModelTerm]:
    """Spaces and the order within an interaction do not matter. A bare name means every part."""
    part, text = name if isinstance(name, tuple) and len(name) == 2 else (None, name)
    text = str(text).replace(" ", "")
    found = [
        term
        for term in terms
        if part in (None, term.part)
        if text == term.name.replace(" ", "") or set(text.split(":")) == term.variables
    ]
    if not found:
        listed = ", ".join(repr(term.label) for term in terms[:12]) + ", ..." * (len(terms) > 12)
        raise DataError(f"{name!r} is not a term of this model; it has {listed or 'none'}")
    return found


def term_index(labels: list[Any]) -> pd.Index[Any]:
    if any(isinstance(label, tuple) for label in labels):
        pairs = [label if isinstance(label, tuple) else ("", label) for label in labels]
        return pd.MultiIndex.from_tuples(pairs, names=["part", "term"])
    index: pd.Index[Any] = pd.Index(labels, dtype=str)
    return index


def _scalars_only(fit: GlmResult) -> GlmResult:
    """Hundreds of refits need not each keep a covariance."""
    fit._estimate.root = fit._estimate.root[:, :0].copy()
    return fit


def _table(
    fits: list[GlmResult], tests: list[_Test], first: str, terms: list[ModelTerm]
) -> pd.DataFrame:
    index = term_index([first, *(term.label for term in terms)])
    table = pd.DataFrame([_NO_TEST, *tests], index, ["df", "statistic", "pvalue", "test"])
    table.insert(0, "df_resid", [fit.df_resid for fit in fits])
    table.insert(1, "deviance", [fit.deviance for fit in fits])
    if fits[0].family.shape is None:
        table.insert(2, "loglik", [fit.loglik for fit in fits])
    return table
