"""Expressions that have a value, but not the one that their writer had in mind."""

from collections.abc import Iterator

from glmfast.data.integers import MOST_EXACT
from glmfast.errors import FormulaError
from glmfast.formula.syntax import COMPARISONS, Call, Chain, Constant, Node, column_names, unwrapped

_LOGIC = ("&", "|")
_MATCHES = ("==", "!=", "%in%", "in", "not in")


def expression_mistakes(node: Node) -> Iterator[str]:
    if isinstance(node, Chain):
        if sum(operator in COMPARISONS for operator in node.operators) > 1:
            yield (
                f"{node.text[:80]} would compare True or False with the last value; "
                "join two comparisons with &, as in 0 < x & x < 1"
            )
        for operator, operand in zip(
            (node.operators[0], *node.operators), node.operands, strict=True
        ):
            if operator in _MATCHES and (digits := _long_integer(operand)):
                yield (
                    f"in {node.text[:80]}, the number is too long to compare exactly; match it as "
                    f'a label, as in factor(id) == "{digits[:40]}"'
                )
            if operator in ("+", "*") and _is_python_list(operand):
                yield (
                    f"in {node.text[:80]}, {operator} would do arithmetic on the list, and not "
                    "lengthen it as in Python; write c() or rep(), or np.array() for arithmetic"
                )
            if operator in _LOGIC and _is_value(operand):
                yield (
                    f"in {node.text[:80]}, {operand.text[:60]} is not compared with anything; "
                    "write x == 1 | x == 2, or x %in% c(1, 2)"
                )
    if isinstance(node, Call | Chain):
        for operand in node.operands:
            yield from expression_mistakes(operand)


def response_mistakes(node: Node) -> Iterator[str]:
    yield from expression_mistakes(node)
    match node:
        case Call(function="cbind", keywords=[first, second]) if first.lower().startswith(
            "fail"
        ) or second.lower().startswith("succ"):
            yield f"in {node.text[:80]}, the order counts and not the names; put successes first"


def loose_comparison(node: Node) -> Iterator[str]:
    """A comparison binds less tightly than +, so in `z + x > 0` it swallows the term z."""
    if isinstance(node, Chain) and node.operators[-1] not in (*COMPARISONS, *_LOGIC):
        for operand in node.operands:  # a ! swallows only what follows it
            yield from loose_comparison(operand)
    elif {"+", "-", "*", ":"}.intersection(_bare_operators(node)):
        yield (
            f"the whole of {node.text[:80]} would be one term; put the comparison inside I(), "
            "as in z + I(x > 0)"
        )


def refuse_summed_response(node: Node | None) -> None:
    """For a family of successes or classes, where statsmodels' `s + f` means two columns."""
    node = node and unwrapped(node, ("(",))
    if not (isinstance(node, Chain) and node.operators[-1] in ("+", "-")):
        return
    pairs = zip(("+", *node.operators), node.operands, strict=True)
    if sum(bool(column_names([term])) for sign, term in pairs if sign == "+") > 1:
        raise FormulaError(
            f"the response {node.text[:80]} would be a sum. Write binomial counts as "
            "cbind(successes, failures), classes as one column of labels, and a sum inside I()"
        )


def _is_value(node: Node) -> bool:
    """A number or text, as opposed to a test."""
    node = unwrapped(node, ("-", "("))
    return isinstance(node, Constant) and not isinstance(node.value, bool)


def _is_python_list(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "c" and node.text[0] in "[("


def _long_integer(node: Node) -> str:
    """The first in a constant or list that float64 cannot tell from its neighbours, if any."""
    for item in node.operands if isinstance(node, Call) and node.function == "c" else [node]:
        if item.text.isdecimal() and float(item.text) >= MOST_EXACT:
            return item.text
    return ""


def _bare_operators(node: Node) -> Iterator[str]:
    """Those that no parentheses enclose."""
    if isinstance(node, Chain):
        yield from node.operators
        for operand in node.operands:
            yield from _bare_operators(operand)
    elif isinstance(node, Call) and node.function == "!":
        yield from _bare_operators(node.operands[0])
