"""When a group's own factor coding gives a label another meaning than in the whole data."""

import numpy as np

from glmfast.arrays import Indices, Mask
from glmfast.design.blocks import Factors, ModelMatrix
from glmfast.formula import Spec, Term, Variable


def keeps_coding(spec: Spec, matrix: ModelMatrix, group_of_row: Indices, n_groups: int) -> Mask:
    """The groups whose columns are those of the whole data, less some that are all zero."""
    recipes = [recipe for recipe in spec.layout.recipes for _ in recipe.codings]
    blocks = [block for block in matrix.blocks if isinstance(block, Factors)]
    codes = {
        k: own
        for recipe, block in zip(recipes, blocks, strict=True)
        for k, own in zip(recipe.factors, block.codes, strict=True)
    }
    keeps = np.ones(n_groups, np.bool_)
    for k, own in codes.items():
        variable = spec.variables[k]
        assert variable.levels and variable.contrast
        if not _contrasted_in(spec, variable):
            continue
        if variable.contrast.scheme == "treatment":
            is_reference = own == variable.contrast.reference_code(variable.levels)
            needed = [is_reference, ~is_reference]
        else:
            needed = [own == code for code in range(len(variable.levels))]
        for rows in needed:
            keeps &= np.bincount(group_of_row[rows], minlength=n_groups) > 0
    return keeps


def recoded_labels(whole: Spec, own: Spec) -> set[str]:
    """The group's labels that rest on another reference level or on other contrasts."""
    labels = set(own.names) - set(whole.names)
    for shared, variable in zip(whole.variables, own.variables, strict=True):
        if _baseline(shared) == _baseline(variable):
            continue
        for term in _contrasted_in(own, variable):
            if own.intercept and not _numbers(own, term):
                labels.add("Intercept")
            for other in own.terms:
                if _numbers(own, other) == _numbers(own, term) and (
                    other.indicators or set(other.variables) <= set(term.variables)
                ):
                    labels.update(own.names[other.start : other.stop])
    return labels


def _baseline(variable: Variable) -> object:
    if variable.levels and variable.contrast and variable.contrast.scheme == "treatment":
        return variable.levels[variable.contrast.reference_code(variable.levels)]
    return variable.levels


def _contrasted_in(spec: Spec, variable: Variable) -> list[Term]:
    label = variable.label
    return [term for term in spec.terms if label in term.variables and label not in term.indicators]


def _numbers(spec: Spec, term: Term) -> set[str]:
    return {v.label for v in spec.variables if not v.levels} & set(term.variables)
