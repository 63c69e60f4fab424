"""How a model's formula uses the columns of the data."""

from glmfast.formula import Spec
from glmfast.formula.syntax import COMPARISONS, Call, Chain, Name, Node, column_names
from glmfast.inputs.model import Model

_ROUNDINGS = "floor ceiling ceil round around trunc sign as.integer as.logical mod floor_divide"
_ROUNDINGS += " int int64"
_BINNINGS = "cut findInterval digitize between isin is.element"
_JUMPS = {*COMPARISONS, "%in%", "%%", "%/%", *_ROUNDINGS.split(), *_BINNINGS.split()}


def only_in_offsets(model: Model) -> set[str]:
    specs = model.formula_specs
    in_terms = column_names(variable.expression for spec in specs for variable in spec.variables)
    return column_names(node for spec in specs for node in spec.offsets) - in_terms


def stands_alone(spec: Spec, name: str) -> bool:
    """Whether no term that reads the column reads another, and no offset reads it."""
    nodes = {variable.label: variable.expression for variable in spec.variables}
    inputs = [column_names(nodes[label] for label in term.variables) for term in spec.terms]
    is_alone = all(names == {name} for names in inputs if name in names)
    return is_alone and name not in column_names(spec.offsets)


def plain_columns(model: Model) -> dict[str, dict[int, int]]:
    """The numbers that enter only as themselves, with their coefficient's position in each part."""
    positions: dict[str, dict[int, int]] = {}
    others: set[str] = set()
    for k, (spec, span) in enumerate(zip(model.specs, model.spans, strict=True)):
        nodes: dict[str, Node] = {}
        if isinstance(spec, Spec):
            nodes = {variable.label: variable.expression for variable in spec.variables}
            others.update(column_names(spec.offsets))
        for term in spec.terms:
            members = [nodes.get(label) or Name(label, label) for label in term.variables]
            if len(members) == 1 and isinstance(members[0], Name):
                positions.setdefault(members[0].name, {})[k] = span.start + term.start
            else:
                others.update(column_names(members))
    return {name: own for name, own in positions.items() if name not in others}


def has_jumps(model: Model, name: str) -> bool:
    """Whether some expression is a step function of the column, which then has no slope."""
    return any(_jumps(node, name) for spec in model.formula_specs for node in spec.expressions)


def _jumps(node: Node, name: str) -> bool:
    if not isinstance(node, Call | Chain):
        return False
    own = node.operators if isinstance(node, Chain) else [node.function]
    if _JUMPS.intersection(own) and name in column_names([node]):
        return True
    return any(_jumps(operand, name) for operand in node.operands)
