"""Read formula text into a tree, with R's operator precedence.

Every node carries `text`, its source with regular spacing, which is its label and its identity.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from glmfast.errors import FormulaError
from glmfast.formula.limits import MAX_LENGTH, MAX_NESTING


@dataclass(frozen=True, slots=True)
class Name:
    """A column. In a matrix X, unlike in a formula, a boolean column is one of zeros and ones."""

    text: str
    name: str
    in_matrix: bool = False


@dataclass(frozen=True, slots=True)
class Constant:
    text: str
    value: float | str | bool | None


@dataclass(frozen=True, slots=True)
class Call:
    """A function call, parentheses (the function is "(") or a prefix operator.

    `keywords[k]` is the name given to `operands[k]`, or empty.
    """

    text: str
    function: str
    operands: tuple[Node, ...]
    keywords: tuple[str, ...] = ("",)


@dataclass(frozen=True, slots=True)
class Chain:
    """Infix operators applied from left to right, so that a long sum is not a deep tree."""

    text: str
    operators: tuple[str, ...]
    operands: tuple[Node, ...]


type Node = Name | Constant | Call | Chain

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_PRECEDENCE = {
    "|": 1,
    "&": 2,
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    ":": 8,
    "^": 10,
    **dict.fromkeys(COMPARISONS, 4),
    **dict.fromkeys(("%in%", "%%", "%/%"), 7),
}
_PREFIX_PRECEDENCE = {"!": 3, "-": 9, "+": 9}
_UNSPACED = ("^", "**", ":", "/")
_CONSTANTS: dict[str, float | bool | None] = {
    **dict.fromkeys(("TRUE", "True"), True),
    **dict.fromkeys(("FALSE", "False"), False),
    **dict.fromkeys(("NULL", "None")),
    **dict.fromkeys(("Inf", "np.inf"), math.inf),
    "np.pi": math.pi,
}
_PACKAGE = re.compile(r"^(np\.|numpy\.|base::|stats::|splines::)")
_PLAIN_NAME = re.compile(r"(?:[^\W\d]|\.(?!\d))[\w.]*")
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>(?:base::|stats::|splines::)?{_PLAIN_NAME.pattern})
    |(?P<quoted>`[^`]+`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>\*\*|[=!<>]=|%in%|%/?%|[-+*/^:~|&!<>=(),\[\]])
    |(?P<other>\S)""",
    re.VERBOSE,
)


def read_formula(text: str) -> tuple[Node | None, tuple[Node, ...]]:
    """The response, if there is one, and the parts of the right side between bars."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(
            f"the formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}; "
            "a dot stands for all other columns, as in 'y ~ .'"
        )
    if "~" not in text:
        raise FormulaError(f"a formula needs a ~, as in 'y ~ x', but this is {text[:60]!r}")
    parser = _Parser(text)
    response = None if parser.token == "~" else parser.expression()
    parser.expect("~")
    parts = [parser.expression(_PRECEDENCE["|"])]
    while parser.accept("|"):
        parts.append(parser.expression(_PRECEDENCE["|"]))
    if parser.token:
        raise parser.error("an operator such as +")
    return response, tuple(parts)


def name_node(name: str) -> Name:
    """A column as it is written in a formula: in backticks if it needs them."""
    is_plain = _PLAIN_NAME.fullmatch(name) and name not in _CONSTANTS and name != "."
    return Name(name if is_plain else f"`{name}`", name)


def names_in(node: Node) -> Iterator[Name]:
    """The names in an expression, from left to right."""
    if isinstance(node, Name):
        yield node
    elif not isinstance(node, Constant):
        for operand in node.operands:
            yield from names_in(operand)


def column_names(nodes: Iterable[Node]) -> set[str]:
    return {name.name for node in nodes for name in names_in(node)}


class _Parser:
    """Precedence climbing with one token of look-ahead. The token at the end is empty."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._matches = _TOKEN.finditer(text)
        self._depth = 0
        self._advance()

    def accept(self, symbol: str) -> bool:
        found = self.token == symbol
        if found:
            self._advance()
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.error(repr(symbol))

    def error(self, expected: str) -> FormulaError:
        found = repr(self.token[:40]) if self.token else "the end"
        before = self._text[max(self._position - 40, 0) : self._position].strip()
        hint = ""
        if self._kind == "other" and self.token in "`'\"":
            hint = "; this quote is empty or never closed"
        elif self._kind in ("name", "number", "other"):
            hint = "; a column name with spaces or symbols goes in backticks, as in `my name`"
        return FormulaError(
            f"cannot read the formula at character {self._position + 1}, after {before!r}: "
            f"expected {expected}, but found {found}{hint}"
        )

    def expression(self, floor: int = 0) -> Node:
        """Read on while operators bind more tightly than `floor`."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise FormulaError(f"the formula is nested more than {MAX_NESTING} deep")
        operands = [self._operand()]
        operators, pieces = [], [operands[0].text]
        while True:
            typed = self.token
            operator = "^" if typed == "**" else typed
            precedence = _PRECEDENCE.get(operator, 0)
            if precedence <= floor:
                break
            self._advance()
            # Powers group from the right.
            operands.append(self.expression(precedence - (operator == "^")))
            operators.append(operator)
            pieces += typed if typed in _UNSPACED else f" {typed} ", operands[-1].text
        self._depth -= 1
        if not operators:
            return operands[0]
        return Chain("".join(pieces), tuple(operators), tuple(operands))

    def _operand(self) -> Node:
        kind, token = self._kind, self.token
        if kind in ("symbol", "other", "end") and token not in ("(", "[", *_PREFIX_PRECEDENCE):
            raise self.error("a name, a number or '('")
        self._advance()
        if kind == "name":
            if self.accept("("):
                return self._call(_PACKAGE.sub("", token), f"{token}(", ")")
            if token in _CONSTANTS:
                return Constant(token, _CONSTANTS[token])
            return Name(token, token)
        if kind == "number":
            return Constant(token, float(token.removesuffix("L")))
        if kind == "quoted":
            return name_node(token[1:-1])
        if kind == "string":
            return Constant(token, re.sub(r"""\\([\\'"])""", r"\1", token[1:-1]))
        if token == "[":
            return self._call("c", "[", "]")
        if token == "(":
            inner = self.expression()
            self.expect(")")
            return Call(f"({inner.text})", "(", (inner,))
        inner = self.expression(_PREFIX_PRECEDENCE[token])
        return Call(token + inner.text, token, (inner,))

    def _call(self, function: str, opening: str, closing: str) -> Call:
        operands: list[Node] = []
        keywords, pieces = [], []
        while not self.accept(closing):
            if operands and not self.accept(","):
                raise self.error(f"',' or {closing!r}")
            keyword, operand = "", self.expression()
            if isinstance(operand, Name) and self.accept("="):
                keyword, operand = operand.name, self.expression()
            operands.append(operand)
            keywords.append(keyword)
            pieces.append(f"{keyword}={operand.text}" if keyword else operand.text)
        text = opening + ", ".join(pieces) + closing
        return Call(text, function, tuple(operands), tuple(keywords))

    def _advance(self) -> None:
        match = next(self._matches, None)
        self.token: str = match[0] if match else ""
        self._kind = match.lastgroup if match else "end"
        self._position = match.start() if match else len(self._text)
