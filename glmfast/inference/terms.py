"""A model's terms and coefficients, found by the names that a caller gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Indices, Mask
from glmfast.errors import DataError, quoted
from glmfast.families import JointFamily, Multinomial
from glmfast.results.record import FitRecord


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
        listed = quoted([term.label for term in terms])
        raise DataError(f"{name!r} is not a term of this model; it has {listed or 'none'}")
    return found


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
