"""A model's terms and coefficients, found by the names that a caller gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Indices, Mask
from glmfast.errors import DataError, quoted
from glmfast.families import JointFamily, Multinomial
from glmfast.results.page import printable
from glmfast.results.record import FitRecord

_MOST_LISTED = 12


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
        return columns_of([self], n_columns)


def model_terms(fit: FitRecord) -> list[ModelTerm]:
    family, specs = fit.family, fit.model.specs
    starts = [span.start for span in fit.model.spans]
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


def as_names(fit: FitRecord, names: Any) -> list[Any]:
    """One name, which may be a pair of part and term, or several."""
    parts = fit.family.parts if isinstance(fit.family, JointFamily) else ()
    is_pair = isinstance(names, tuple) and len(names) == 2 and names[0] in parts
    return [names] if is_pair or not pd.api.types.is_list_like(names) else list(names)


def columns_of(terms: list[ModelTerm], n_columns: int) -> Mask:
    flags = np.zeros(n_columns, np.bool_)
    for term in terms:
        for columns in term.ranges:
            flags[columns] = True
    return flags


def containing(candidates: list[ModelTerm], terms: list[ModelTerm]) -> list[ModelTerm]:
    """The other terms that are interactions of one of these."""
    return [
        other
        for other in candidates
        if any(term.part == other.part and term.variables < other.variables for term in terms)
        if other not in terms
    ]


def spanned_terms(fit: FitRecord) -> list[ModelTerm]:
    """Those that have estimates only because a later term gave up some of its columns."""
    aliasing, terms = fit.estimate.aliasing, model_terms(fit)
    assert aliasing
    counts = [sum(aliasing.columns[own].sum() for own in term.ranges) for term in terms]
    losers = [(k, term) for k, term in enumerate(terms) if counts[k]]
    spanned = []
    for k, term in enumerate(terms):
        later = [(j, other) for j, other in losers if j > k and other.part == term.part]
        kept = sum(own.stop - own.start for own in term.ranges) - counts[k]
        lost = sum(counts[j] for j, other in later if not aliasing.columns[other.ranges[0]].all())
        if 0 < kept <= lost and all(aliasing.probe[own].all() for own in term.ranges):
            spanned += [] if containing([other for _, other in later], [term]) else [term]
    return spanned


def match_terms(terms: list[ModelTerm], name: Any) -> list[ModelTerm]:
    """Spaces and the order within an interaction do not matter. A bare name means every part."""
    part, text = name if isinstance(name, tuple) and len(name) == 2 else (None, name)
    text = str(text).replace(" ", "")
    return [
        term
        for term in terms
        if part in (None, term.part)
        if text == term.name.replace(" ", "") or set(text.split(":")) == term.variables
    ]


def find_terms(terms: list[ModelTerm], name: Any) -> list[ModelTerm]:
    if found := match_terms(terms, name):
        return found
    known = quoted([term.label for term in terms])
    raise DataError(f"{name!r} is not a term of this model; it has {known or 'none'}")


def note_type_two(terms: list[ModelTerm]) -> str:
    names = listed([term.label for term in terms])
    return names and f"Type II, so without the interactions that contain it: {names}."


def listed(labels: list[Any]) -> str:
    names = [f"{label[1]} ({label[0]})" if isinstance(label, tuple) else label for label in labels]
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return printable(", ".join(names[:_MOST_LISTED])) + more


def coefficient_positions(fit: FitRecord, names: list[Any]) -> Indices:
    """Of the named terms and coefficients, each once and in the order given."""
    labels, terms = fit.model.labels, model_terms(fit)
    by_label: dict[Any, list[int]] = {}
    for position, label in enumerate(labels):
        for key in (label, label[1]) if isinstance(label, tuple) else (label,):
            by_label.setdefault(key, []).append(position)
    positions: list[int] = []
    for name in names:
        positions += by_label.get(name) or [
            position
            for term in find_terms(terms, name)
            for columns in term.ranges
            for position in range(columns.start, columns.stop)
        ]
    return np.array(list(dict.fromkeys(positions)), np.intp)
