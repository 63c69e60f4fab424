"""The columns of one linear predictor. Expressions are stored as text, and parsed again."""

import math
from dataclasses import replace
from typing import get_args

from glmfast.data.factor import Level
from glmfast.formula import Spec, Variable, limits
from glmfast.formula.bases import Basis
from glmfast.formula.contrasts import Contrast, Scheme
from glmfast.formula.functions.bases import BASES, stacked
from glmfast.formula.layout import Columns, Outline, lay_out
from glmfast.formula.scope import Learnt
from glmfast.formula.syntax import Call, Name, Node, name_node, read_expression
from glmfast.formula.terms import Part
from glmfast.inputs.matrix import ArraySpec
from glmfast.storage.learnt import read_learnt, write_learnt
from glmfast.storage.values import Json, Section, write_array, write_level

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
        reference = variable.levels[-1] if contrast.ends_with_reference else contrast.reference
        fields["reference"] = None if reference is None else write_level(reference)
        if contrast.n_columns:
            fields["n_columns"] = contrast.width(variable.levels) or 1
        if contrast.rows:
            fields["rows"] = write_array(contrast.matrix(variable.levels))
    return fields


def _read_node(section: Section) -> Node:
    if "matrix_column" in section:
        name = section.text("matrix_column")
        return Name(name, name, in_matrix=True)
    return name_node(section.text("column")) if "column" in section else _read_expression(section)


def _read_expression(section: Section) -> Node:
    return read_expression(section.text("expression"))


def _read_outline(section: Section, node: Node, learnt: dict[str, Learnt]) -> Outline:
    while isinstance(node, Call) and node.function in ("I", "(") and node.operands:
        node = node.operands[0]
    if isinstance(node, Call) and node.function == "cbind":
        section.require(node.operands, "expression", "of one or more columns")
        return Columns.of(stacked(node))
    if isinstance(node, Call) and node.function in BASES:
        basis = learnt.get(node.text)
        if not isinstance(basis, Basis):
            raise section.error("expression", "among the learnt calls")
        return Columns.of(basis)
    if "levels" not in section:
        return None
    levels = section.levels("levels")
    return levels, _read_contrast(section, levels), type(levels[0])


def _read_contrast(section: Section, levels: tuple[Level, ...]) -> Contrast:
    scheme = section.choice("coding", get_args(Scheme.__value__))
    reference = section.level("reference") if section.has("reference") else None
    n_columns = section.count("n_columns", 1, len(levels)) if "n_columns" in section else None
    contrast = Contrast(scheme, reference, n_columns=n_columns)
    if scheme != "matrix" and not (scheme == "poly" and "rows" in section):
        return contrast
    rows = section.matrix("rows", len(levels))
    if scheme == "poly":
        is_valid = rows.shape[1] == 1 and len(set(rows[:, 0])) == len(levels)
    else:
        is_valid = rows.shape[1] >= contrast.width(levels)
    section.require(is_valid, "rows", "distinct scores, or the rows of the contrasts")
    return replace(contrast, rows=tuple(zip(levels, map(tuple, rows.tolist()), strict=True)))


def _size_of_names(
    nodes: tuple[Node, ...], outlines: tuple[Outline, ...], terms: tuple[tuple[int, ...], ...]
) -> float:
    """About how many characters the coefficients' names have."""
    widths, lengths = [], []
    for node, outline in zip(nodes, outlines, strict=True):
        levels = outline[0] if isinstance(outline, tuple) else ()
        widths.append(outline.width if isinstance(outline, Columns) else len(levels) or 1)
        tags = outline.tags if isinstance(outline, Columns) else levels
        lengths.append(len(node.text) + sum(len(str(tag)) for tag in tags) / widths[-1])
    size = 0.0
    for term in terms:
        most = limits.MAX_INTERACTION_COLUMNS if len(term) > 1 else limits.MAX_LEVELS
        size += min(math.prod(widths[k] for k in term), most) * sum(lengths[k] for k in term)
    return size
