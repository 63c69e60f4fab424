"""The columns of one linear predictor. Expressions are stored as text, and parsed again."""

import math
from typing import get_args

from glmfast.formula import Spec, Variable, limits
from glmfast.formula.bases import Basis
from glmfast.formula.contrasts import Contrast, Scheme
from glmfast.formula.layout import Outline, lay_out
from glmfast.formula.scope import Learnt
from glmfast.formula.syntax import Call, Name, Node, name_node, read_formula
from glmfast.formula.terms import Part
from glmfast.inputs.matrix import ArraySpec
from glmfast.storage.learnt import read_learnt, write_learnt
from glmfast.storage.values import Json, Section, write_level

# A small file could otherwise ask for many columns, each with a very long name.
_MOST_CHARACTERS_IN_NAMES = 200_000_000


def write_spec(spec: Spec | ArraySpec) -> Json:
    if isinstance(spec, ArraySpec):
        return {"intercept": bool(spec.intercept), "n_features": spec.n_features}
    position = {variable.label: k for k, variable in enumerate(spec.variables)}
    return {
        "intercept": spec.intercept,
        "variables": [_write_variable(variable) for variable in spec.variables],
        "terms": [[position[label] for label in term.variables] for term in spec.terms],
        "offsets": [{"expression": node.text} for node in spec.offsets],
        "learnt": [{"expression": text} | write_learnt(learnt) for text, learnt in spec.learnt],
    }


def read_spec(section: Section) -> Spec | ArraySpec:
    intercept = section.flag("intercept")
    if "n_features" in section:
        return ArraySpec(section.count("n_features", 0, limits.MAX_PATH_COEFFICIENTS), intercept)
    learnt: dict[str, Learnt] = {}
    for entry in section.sections("learnt"):
        call = _read_expression(entry)
        learnt[call.text] = read_learnt(entry, call)
    entries = section.sections("variables")
    nodes = tuple(map(_read_node, entries))
    section.require(len({node.text for node in nodes}) == len(nodes), "variables", "distinct")
    outlines = tuple(_read_outline(*pair, learnt) for pair in zip(entries, nodes, strict=True))
    terms = tuple(map(tuple, section.position_lists("terms", len(nodes))))
    section.require(
        len(terms) <= limits.MAX_TERMS
        and all(0 < len(term) <= limits.MAX_TERM_VARIABLES for term in terms)
        and _size_of_names(nodes, outlines, terms) <= _MOST_CHARACTERS_IN_NAMES,
        "terms",
        "within the limits of a formula",
    )
    offsets = tuple(map(_read_expression, section.sections("offsets")))
    n_levels = sum(len(outline[0]) for outline in outlines if isinstance(outline, tuple))
    layout = lay_out(Part(intercept, nodes, terms), outlines, n_levels)
    return Spec(layout, offsets, tuple(learnt.items()))


def _write_variable(variable: Variable) -> Json:
    node = variable.expression
    fields: Json = {"expression": node.text}
    # A dot or a frame X can bring in names that no formula could spell.
    if isinstance(node, Name) and node.in_matrix:
        fields = {"matrix_column": node.name}
    elif isinstance(node, Name) and node == name_node(node.name):
        fields = {"column": node.name}
    if variable.levels is not None:
        contrast = variable.contrast or Contrast()
        fields["levels"] = [write_level(level) for level in variable.levels]
        fields["coding"] = contrast.scheme
        fields["reference"] = (
            None if contrast.reference is None else write_level(contrast.reference)
        )
    return fields


def _read_node(section: Section) -> Node:
    if "matrix_column" in section:
        name = section.text("matrix_column")
        return Name(name, name, in_matrix=True)
    return name_node(section.text("column")) if "column" in section else _read_expression(section)


def _read_expression(section: Section) -> Node:
    node, _ = read_formula(section.text("expression") + "~1")
    if node is None:
        raise section.error("expression", "an expression of a formula")
    return node


def _read_outline(section: Section, node: Node, learnt: dict[str, Learnt]) -> Outline:
    while isinstance(node, Call) and node.function in ("I", "(") and node.operands:
        node = node.operands[0]
    if isinstance(node, Call) and node.function in ("poly", "ns", "bs"):
        basis = learnt.get(node.text)
        if not isinstance(basis, Basis):
            raise section.error("expression", "among the learnt calls")
        return basis.width
    if "levels" not in section:
        return None
    levels = section.levels("levels")
    reference = section.level("reference") if section.has("reference") else None
    return (
        levels,
        Contrast(section.choice("coding", get_args(Scheme.__value__)), reference),
        type(levels[0]),
    )


def _size_of_names(
    nodes: tuple[Node, ...], outlines: tuple[Outline, ...], terms: tuple[tuple[int, ...], ...]
) -> float:
    """About how many characters the coefficients' names have."""
    widths, lengths = [], []
    for node, outline in zip(nodes, outlines, strict=True):
        levels = outline[0] if isinstance(outline, tuple) else ()
        widths.append(outline if isinstance(outline, int) else len(levels) or 1)
        lengths.append(len(node.text) + sum(len(str(level)) for level in levels) / widths[-1])
    size = 0.0
    for term in terms:
        most = limits.MAX_INTERACTION_COLUMNS if len(term) > 1 else limits.MAX_LEVELS
        size += min(math.prod(widths[k] for k in term), most) * sum(lengths[k] for k in term)
    return size
