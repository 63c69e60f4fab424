"""Expand a formula's operators into its list of terms, in R's order."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache

from glmfast.data.table import Table, repeated_column
from glmfast.errors import FormulaError
from glmfast.formula.hints import unknown_name
from glmfast.formula.limits import MAX_EXPANSION_STEPS, MAX_TERM_VARIABLES, MAX_TERMS
from glmfast.formula.mistakes import expression_mistakes, loose_comparison, response_mistakes
from glmfast.formula.syntax import (
    COMPARISONS,
    Call,
    Chain,
    Constant,
    Name,
    Node,
    column_names,
    name_node,
    names_in,
    read_formula,
)

# An ordered set of terms, each a set of variables numbered by first appearance.
type _Terms = dict[frozenset[int], None]


class Fitted(str):
    """The formula of a model that exists. It is read as typed, without the checks on a new one."""

    __slots__ = ()


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    """One linear predictor. A term lists positions in `variables`.

    `offsets` has the expressions inside offset(). `removed` names the columns that a minus took
    out, which must exist but are never read. `mistakes` says what cannot have been meant.
    `nestings` has each expression with a `/`, and the text of the variables on its two sides.
    """

    intercept: bool
    variables: tuple[Node, ...]
    terms: tuple[tuple[int, ...], ...]
    offsets: tuple[Node, ...] = ()
    removed: tuple[str, ...] = ()
    mistakes: tuple[str, ...] = ()
    nestings: tuple[tuple[str, frozenset[str]], ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Formula:
    """A parsed formula. `parts` has the expressions between the bars on its right side."""

    text: str
    response: Node | None = field(repr=False)
    parts: tuple[Node, ...] = field(repr=False)
    _expanded: tuple[Part, ...] | None = field(repr=False)  # None: a dot awaits the data
    is_fitted: bool = field(default=False, repr=False)

    def expand(self, table: Table) -> tuple[Part, ...]:
        """The terms of each part, with a dot standing for the table's other columns."""
        parts = self._expanded or _expand_dot(self, tuple(map(str, table.names)))
        for part in parts:
            if part.removed:
                known = set(map(str, table.names))
                for name in part.removed:
                    if name not in known:
                        raise unknown_name(name, table.names)
            if part.mistakes and not self.is_fitted:
                raise FormulaError(part.mistakes[0])
        return parts


def parse(text: str) -> Formula:
    """Read a formula such as `"y ~ a * x + offset(log(n))"`. The result is cached."""
    if not isinstance(text, str):
        raise FormulaError(f"a formula is text such as 'y ~ x', not {type(text).__name__}")
    return replace(_parse(str(text)), is_fitted=True) if type(text) is Fitted else _parse(text)


def formula_of_columns(names: Iterable[Hashable], intercept: bool) -> Formula:
    """The formula without a response in which each column is a term, labelled by its name."""
    return _formula_of_columns(tuple(map(str, names)), intercept)


@lru_cache(maxsize=256)
def _parse(text: str) -> Formula:
    response, parts = read_formula(text)
    if any(name.text == "." for part in parts for name in names_in(part)):
        return Formula(text, response, parts, None)
    return Formula(text, response, parts, _Expander(()).expand_all(response, parts))


@lru_cache(maxsize=32)
def _formula_of_columns(names: tuple[str, ...], intercept: bool) -> Formula:
    _refuse_repeats(names)
    _check_term_count(len(names))
    variables = tuple(Name(name, name, in_matrix=True) for name in names)
    part = Part(intercept, variables, tuple((k,) for k in range(len(names))))
    text = "~ ." if intercept else "~ 0 + ."
    return Formula(text, None, read_formula(text)[1], (part,))


@lru_cache(maxsize=32)
def _expand_dot(formula: Formula, names: tuple[str, ...]) -> tuple[Part, ...]:
    _refuse_repeats(names)
    in_response = column_names([formula.response]) if formula.response else ()
    others = tuple(name_node(name) for name in names if name not in in_response)
    return _Expander(others).expand_all(formula.response, formula.parts)


def _identity(node: Node) -> str:
    """Q("x") is x, however it is labelled."""
    return name_node(node.name).text if isinstance(node, Name) else node.text


def _refuse_repeats(names: tuple[str, ...]) -> None:
    if len(set(names)) < len(names):
        raise repeated_column(*Counter(names).most_common(1)[0])


def _check_term_count(count: int) -> None:
    if count > MAX_TERMS:
        raise FormulaError(
            f"the formula expands to more than {MAX_TERMS:,} terms; "
            "use fewer variables or a lower order of interaction"
        )


class _Expander:
    def __init__(self, dot: tuple[Name, ...]) -> None:
        self._dot = dot
        self._steps = 0

    def expand_all(self, response: Node | None, parts: tuple[Node, ...]) -> tuple[Part, ...]:
        return tuple(self._expand_part(response, part) for part in parts)

    def _expand_part(self, response: Node | None, expression: Node) -> Part:
        self._intercept = True
        self._nodes: list[Node] = []
        self._numbers: dict[str, int] = {}
        self._nestings: list[tuple[str, frozenset[str]]] = []
        self._response = column_names([response]) if response else set()
        self._mistakes = [
            *loose_comparison(expression),
            *expression_mistakes(expression),
            *(response_mistakes(response) if response else ()),
        ]
        terms, offsets = [], []
        for term in sorted(self._expand(expression, adding=True), key=len):
            first, *others = nodes = [self._nodes[number] for number in term]
            if response and _identity(response) in map(_identity, nodes):
                if not others:
                    raise FormulaError(f"the response {first.text} is also a term; remove it there")
                self._mistakes.append(
                    f"the response {response.text} is also in an interaction; remove it there"
                )
            calls = [n for n in nodes if isinstance(n, Call) and n.function == "offset"]
            if not calls:
                terms.append(sorted(term))
            elif others or len(calls[0].operands) != 1:
                raise FormulaError(f"{calls[0].text} must have one argument and be added with +")
            else:
                offsets.append(calls[0].operands[0])
                if calls[0].keywords[0] not in ("", "x", "object"):
                    self._mistakes.append(f"the argument of {first.text} takes no name")
        used = sorted({number for term in terms for number in term})
        position = {number: k for k, number in enumerate(used)}
        unused = (node for k, node in enumerate(self._nodes) if k not in position)
        return Part(
            self._intercept,
            tuple(self._nodes[number] for number in used),
            tuple(tuple(position[number] for number in term) for term in terms),
            tuple(offsets),
            tuple(node.name for node in unused if isinstance(node, Name)),
            tuple(self._mistakes[:1]),
            tuple(self._nestings),
        )

    def _expand(self, node: Node, adding: bool) -> _Terms:
        """The terms of an expression. `adding` is false behind a minus, where 1 means 0."""
        if isinstance(node, Constant):
            if node.value not in (0, 1):
                raise FormulaError(
                    f"{node.text} cannot be a term; write arithmetic inside I(), "
                    "and an unusual column name in backticks"
                )
            self._intercept = bool(node.value) == adding
            return {}
        if isinstance(node, Call) and node.function in ("(", "+"):
            return self._expand(node.operands[0], adding)
        if isinstance(node, Call) and node.function == "-":
            return self._apply("-", {}, node.operands[0], adding)
        if isinstance(node, Chain) and node.operators[-1] == "|":
            raise FormulaError(
                f"({node.text}) looks like a random effect, which glmfast does not fit; "
                "add the group as a factor, or write a logical 'or' inside I()"
            )
        if isinstance(node, Chain) and node.operators[-1] not in (*COMPARISONS, "&"):
            terms = self._expand(node.operands[0], adding)
            for operator, operand in zip(node.operators, node.operands[1:], strict=True):
                before = None if operator in ("+", "-") else terms
                terms = self._apply(operator, terms, operand, adding)
                if operator == "/":
                    variables = frozenset(self._nodes[k].text for term in terms for k in term)
                    self._nestings.append((node.text, variables))
                if terms == before and (operator != "^" or len(terms) == 1):
                    self._note_idle(node, operator, operand)
                _check_term_count(len(terms))
            return terms
        return self._main_effects(self._dot if node.text == "." else (node,))

    def _main_effects(self, nodes: tuple[Node, ...]) -> _Terms:
        _check_term_count(len(nodes))
        self._spend(4 * len(nodes))
        terms: _Terms = {}
        for node in nodes:
            number = self._numbers.setdefault(_identity(node), len(self._nodes))
            if number == len(self._nodes):
                self._nodes.append(node)
            terms[frozenset((number,))] = None
        return terms

    def _note_idle(self, chain: Chain, operator: str, operand: Node) -> None:
        """An operator changed nothing. With a dot, that is the data's doing and no mistake."""
        if operand.text != "1" and "." not in (name.text for name in names_in(chain)):
            self._mistakes.append(
                f"in {chain.text[:80]}, '{operator} {operand.text[:60]}' changes nothing, because "
                "a term crossed with itself is that term; write a power of a column as I(x^2)"
            )

    def _has_offset(self, terms: Iterable[frozenset[int]]) -> bool:
        nodes = (self._nodes[number] for term in terms for number in term)
        return any(isinstance(node, Call) and node.function == "offset" for node in nodes)

    def _note_removal(self, left: _Terms, right: _Terms, operand: Node) -> None:
        nodes = [self._nodes[number] for term in right for number in term]
        if self._has_offset(right):
            self._mistakes.append(
                f"'- {operand.text[:60]}' does not subtract an offset; write + offset(-x)"
            )
        elif right and left.keys().isdisjoint(right):
            # A dot leaves out the response's columns by itself, so ". - y" is harmless.
            is_response = all(isinstance(n, Name) and n.name in self._response for n in nodes)
            if not (self._dot and is_response):
                self._mistakes.append(
                    f"'- {operand.text[:60]}' removes nothing, as no such term stands before it; "
                    "write a difference or a negative inside I(), as in I(x - z)"
                )

    def _apply(self, operator: str, left: _Terms, operand: Node, adding: bool) -> _Terms:
        if operator == "^":
            return self._power(left, operand)
        right = self._expand(operand, adding != (operator == "-"))
        self._spend(len(right))
        if operator == "+":
            if self._has_offset(right.keys() & left.keys()):
                self._mistakes.append(f"{operand.text[:60]} is there twice, but would count once")
            left.update(right)
            return left
        if operator == "-":
            self._note_removal(left, right, operand)
            for term in right:
                left.pop(term, None)
            return left
        if not (left and right) or operator in ("%%", "%/%"):
            raise FormulaError(
                f"'{operator} {operand.text[:60]}' does not join two terms; "
                "write arithmetic inside I()"
            )
        if operator == ":":
            return self._cross(left, right)
        if operator == "*":
            return left | right | self._cross(left, right)
        if operator == "/":
            return left | self._cross({frozenset().union(*left): None}, right)
        return self._cross(left, {frozenset().union(*right): None})  # %in%

    def _power(self, base: _Terms, exponent: Node) -> _Terms:
        order = exponent.value if isinstance(exponent, Constant) else None
        if not (isinstance(order, float) and order.is_integer() and order >= 1):
            raise FormulaError(
                f"^{exponent.text[:60]} is not an order of interaction (1, 2, 3...); "
                "write a power of a column as I(x^2)"
            )
        terms = base
        for _ in range(min(int(order), len(base)) - 1):
            terms = self._cross(base, terms)
        return terms

    def _cross(self, left: _Terms, right: _Terms) -> _Terms:
        terms: _Terms = {}
        for first in left:
            self._spend(len(right))
            for second in right:
                term = first | second
                if len(term) > MAX_TERM_VARIABLES:
                    raise FormulaError(f"a term has more than {MAX_TERM_VARIABLES} variables")
                terms[term] = None
            _check_term_count(len(terms))
        return terms

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_EXPANSION_STEPS:
            raise FormulaError(
                f"the formula takes more than {MAX_EXPANSION_STEPS:,} steps to expand; "
                "write it with fewer repeated terms"
            )
