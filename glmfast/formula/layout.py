"""Give each term its columns, names and coding. This depends on levels, but on no row."""

import math
from collections import Counter
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from glmfast.data.factor import Level
from glmfast.design.blocks import Coding
from glmfast.errors import DataError, FormulaError
from glmfast.formula import limits
from glmfast.formula.bases import Basis, Products, Stacked
from glmfast.formula.contrasts import Contrast, column_tags, entries
from glmfast.formula.syntax import Node
from glmfast.formula.terms import Part

_MAX_CACHED_LEVELS = 5_000


@dataclass(frozen=True, slots=True)
class Columns:
    """Those of a basis. Without `tags` they are numbered."""

    width: int
    tags: tuple[str, ...] = ()

    @classmethod
    def of(cls, basis: Basis) -> Columns:
        if isinstance(basis, Products | Stacked):
            return cls(len(basis.tags), basis.tags)
        return cls(basis.width)


# What the data made of a variable: None for a plain number, the columns of a basis, or a factor's
# levels and contrast. The type of the first level keeps (0, 1) apart from the equal (False, True).
type Outline = Columns | tuple[tuple[Level, ...], Contrast | None, type] | None


@dataclass(frozen=True, slots=True)
class Variable:
    """A factor has `levels` and a `contrast`; a basis such as poly(x, 2) has a `width`."""

    expression: Node
    levels: tuple[Level, ...] | None = None
    contrast: Contrast | None = None
    width: int | None = None
    tags: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.expression.text


@dataclass(frozen=True, slots=True)
class Term:
    """The columns `start:stop`: products of the variables' columns, the first varying fastest.

    `variables` holds labels. `indicators` names the factors that have a column for every level.
    """

    label: str
    variables: tuple[str, ...]
    indicators: tuple[str, ...]
    start: int
    stop: int


@dataclass(frozen=True, slots=True)
class Recipe:
    """How to fill a term: positions among the variables, and a coding for each numeric column."""

    term: Term
    numbers: tuple[int, ...]
    factors: tuple[int, ...]
    codings: tuple[Coding, ...]


@dataclass(frozen=True)
class Layout:
    """The columns of a model matrix. The fields are plain data; the rest is derived on use."""

    intercept: bool
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def n_columns(self) -> int:
        return self.terms[-1].stop if self.terms else int(self.intercept)

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = ["Intercept"] if self.intercept else []
        for term in self.terms:
            first, *others = (_names(self.variables[k], term) for k in self._members(term))
            for other in others:
                first = [f"{fast}:{slow}" for slow in other for fast in first]
            names += first
        return tuple(names)

    @cached_property
    def recipes(self) -> tuple[Recipe, ...]:
        return tuple(self._recipe(term) for term in self.terms)

    @cached_property
    def codes_by_level(self) -> tuple[dict[Level, int], ...]:
        return tuple(
            {level: code for code, level in enumerate(variable.levels or ())}
            for variable in self.variables
        )

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {variable.label: k for k, variable in enumerate(self.variables)}

    def check_coupling(self, most: int) -> None:
        """Refuse more columns than a fit can hold in a dense X'WX.

        The solver spares only the block with the most cells, and only if no row has two entries
        in it, which rules out all contrasts but treatment coding.
        """
        if self.n_columns <= most:
            return
        blocks = [recipe.codings[0] for recipe in self.recipes if recipe.codings]
        largest = max(reversed(blocks), key=lambda coding: math.prod(coding.sizes))
        if np.bincount(largest.cells).max() > 1:
            raise FormulaError(
                f"the model has {self.n_columns:,} columns, and the limit is {most:,} unless its "
                f"largest factor has treatment coding{_blame(list(self.variables))}"
            )

    def widths(self, term: Term) -> list[int]:
        """The number of columns that each of its variables brings."""
        return [_width(self.variables[k], term.indicators) for k in self._members(term)]

    def _members(self, term: Term) -> list[int]:
        return [self._positions[label] for label in term.variables]

    def _recipe(self, term: Term) -> Recipe:
        members = self._members(term)
        numbers = tuple(k for k in members if self.variables[k].levels is None)
        factors = tuple(k for k in members if k not in numbers)
        codings = _codings(term, [self.variables[k] for k in members]) if factors else ()
        return Recipe(term, numbers, factors, codings)


def lay_out(part: Part, outlines: tuple[Outline, ...], n_levels: int) -> Layout:
    """The layout of a part's terms. It is cached unless its `n_levels` levels are very many."""
    return (_lay_out if n_levels <= _MAX_CACHED_LEVELS else _lay_out.__wrapped__)(part, outlines)


@lru_cache(maxsize=128)
def _lay_out(part: Part, outlines: tuple[Outline, ...]) -> Layout:
    variables = tuple(
        Variable(node, outline[0], outline[1] or Contrast())
        if isinstance(outline, tuple)
        else Variable(node, width=outline.width, tags=outline.tags)
        if outline
        else Variable(node)
        for node, outline in zip(part.variables, outlines, strict=True)
    )
    terms, start, widest_block, n_cut = [], int(part.intercept), 0, 0
    for positions, full in zip(part.terms, _indicator_factors(part, variables), strict=True):
        members = [variables[k] for k in positions]
        labels = tuple(member.label for member in members)
        indicators = tuple(variables[k].label for k in full)
        widths = [_width(member, indicators) for member in members]
        term = Term(":".join(labels), labels, indicators, start, start + math.prod(widths))
        # The solver sums over every level, so the limits count the columns that how.many cuts.
        uncut = [max(w, len(m.levels or ()) - 1) for w, m in zip(widths, members, strict=True)]
        n_cut += math.prod(uncut) - math.prod(widths)
        _check_term(term, members, math.prod(uncut))
        factor_widths = [w for w, member in zip(uncut, members, strict=True) if member.levels]
        widest_block = max(widest_block, math.prod(factor_widths) if factor_widths else 0)
        terms.append(term)
        start = term.stop
    most_others = min(limits.MAX_OTHER_COLUMNS, limits.MAX_CROSS_ENTRIES // (widest_block or 1))
    if (n_others := start + n_cut - widest_block) > most_others:
        raise FormulaError(
            f"the model has {n_others:,} columns besides those of its largest factor, "
            f"and the limit is {most_others:,}{_blame(list(variables))}"
        )
    layout = Layout(part.intercept, variables, tuple(terms))
    if len(set(layout.names)) < layout.n_columns:
        name = Counter(layout.names).most_common(1)[0][0]
        raise DataError(f"two coefficients would be named {name!r}; rename the column or level")
    return layout


def _indicator_factors(part: Part, variables: tuple[Variable, ...]) -> list[list[int]]:
    """For each term, the factors that need a column for every level.

    This is R's rule. A factor gets contrasts if the rest of its term is empty or lies within an
    earlier term. Without an intercept, the first factor in the model gets indicators.
    """
    result = []
    terms_with = [0] * len(variables)  # for each variable, a bit set of the terms so far
    needs_constant = not part.intercept
    for number, term in enumerate(part.terms):
        full = []
        for factor in (k for k in term if variables[k].levels is not None):
            containing = -1
            for other in term:
                if other != factor:
                    containing &= terms_with[other]
            if needs_constant or not containing:
                full.append(factor)
            needs_constant = False
        for k in term:
            terms_with[k] |= 1 << number
        result.append(full)
    return result


def _width(variable: Variable, indicators: tuple[str, ...]) -> int:
    if variable.levels is None:
        return variable.width or 1
    if variable.label in indicators or not variable.contrast:
        return len(variable.levels)
    return variable.contrast.width(variable.levels)


def _contrast(variable: Variable, term: Term) -> Contrast | None:
    return None if variable.label in term.indicators else variable.contrast


def _names(variable: Variable, term: Term) -> list[str]:
    label = variable.label
    if variable.levels is not None:
        tags = column_tags(_contrast(variable, term), variable.levels)
        return [f"{label}[{tag}]" for tag in tags]
    if not variable.width:
        return [label]
    return [f"{label}[{tag}]" for tag in variable.tags or range(1, variable.width + 1)]


def _codings(term: Term, members: list[Variable]) -> tuple[Coding, ...]:
    cells, columns, weights = np.zeros(1, np.intp), np.full(1, term.start, np.intp), np.ones(1)
    sizes: list[int] = []
    shifts, stride = [0], 1
    for member in members:
        width = _width(member, term.indicators)
        if member.levels is None:
            shifts = [shift + stride * k for k in range(width) for shift in shifts]
        else:
            codes, own_columns, own_weights = entries(_contrast(member, term), member.levels)
            if len(cells) * len(codes) > limits.MAX_CODING_ENTRIES:
                raise FormulaError(
                    f"the contrasts of {term.label} have more than "
                    f"{limits.MAX_CODING_ENTRIES:,} entries; use treatment coding"
                )
            cells = np.add.outer(codes * math.prod(sizes), cells).ravel()
            columns = np.add.outer(own_columns * stride, columns).ravel()
            weights = np.multiply.outer(own_weights, weights).ravel()
            sizes.append(len(member.levels))
        stride *= width
    return tuple(Coding(tuple(sizes), cells, columns + shift, weights) for shift in shifts)


def _check_term(term: Term, members: list[Variable], width: int) -> None:
    for member in members:
        if member.levels is None:
            continue
        label, levels, contrast = member.label, member.levels, _contrast(member, term)
        limit = _most_levels(contrast)
        if len(levels) > limit:
            advice = f" with {contrast.scheme} contrasts" if contrast else ""
            raise FormulaError(
                f"{label} has {len(levels):,} levels, and the limit is {limit:,}"
                + advice * (limit < limits.MAX_LEVELS)
            )
        if contrast and contrast.scheme == "matrix" and len(levels) < len(contrast.rows):
            raise DataError(
                f"{label} has {len(levels)} levels in the rows used, but its contrasts are for "
                f"{len(contrast.rows)}"
            )
        if contrast and len(levels) == 1:
            raise DataError(
                f"{label} has only the level {levels[0]!r} in the rows used, so there is nothing "
                "to compare it with; remove it from the formula"
            )
        if contrast and contrast.reference is not None and contrast.reference not in levels:
            raise DataError(
                f"the reference level {contrast.reference!r} of {label} is in none of the rows "
                "used; choose another"
            )
    if len(members) > 1 and width > limits.MAX_INTERACTION_COLUMNS:
        raise FormulaError(
            f"the interaction {term.label} has {width:,} columns, and the limit "
            f"is {limits.MAX_INTERACTION_COLUMNS:,}{_blame(members)}"
        )


def _most_levels(contrast: Contrast | None) -> int:
    if contrast is None or (contrast.scheme in ("treatment", "sum") and not contrast.n_columns):
        return limits.MAX_LEVELS
    if contrast.scheme == "poly" and (contrast.n_columns or math.inf) > limits.MAX_DEGREE:
        return limits.MAX_DEGREE + 1
    return limits.MAX_DENSE_LEVELS


def _blame(variables: list[Variable]) -> str:
    """The end of a message about too many columns, naming the factors with the most levels."""
    counts = Counter({v.label: len(v.levels) for v in variables if v.levels})
    listed = ", ".join(f"{label} has {count:,} levels" for label, count in counts.most_common(3))
    advice = "; leave out identifiers, merge levels or drop interactions"
    return f" ({listed}){advice}" if listed else "; use fewer or smaller terms"
