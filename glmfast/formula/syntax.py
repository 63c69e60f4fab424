"""Read formula text into a tree, with R's operator precedence.

Every node carries `text`, its source with regular spacing, which is its label and its identity.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from glmfast.errors import FormulaError
from glmfast.formula.hints import syntax_hint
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

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")
_PRECEDENCE = {
    **dict.fromkeys(("|", "||", "or"), 1),
    **dict.fromkeys(("&", "&&", "and"), 2),
    **dict.fromkeys((*COMPARISONS, "not"), 4),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/", "%", "//"), 6),  # Python's % binds less tightly than R's %%
    **dict.fromkeys(("%in%", "%%", "%/%"), 7),
    ":": 8,
    **dict.fromkeys(("^", "**"), 10),
}
_PREFIX_PRECEDENCE = {"!": 3, "not": 3, "-": 9, "+": 9, "~": 9}
_SYNONYMS = {"**": "^", "%": "%%", "//": "%/%", "||": "|", "or": "|", "&&": "&", "and": "&"}
_UNSPACED = ("^", "**", ":", "/")
# The functions that pandas' methods and types stand for, as in x.mean() or x.astype(int).
_SAME_AS_METHODS = "abs astype between clip isin max mean median min quantile round sum var"
_METHODS = {name: name for name in _SAME_AS_METHODS.split()}
_METHODS |= {"std": "sd", "isna": "is.na", "isnull": "is.na"}
_NO_COLUMNS = ("", "np", "numpy", "contr", "weighted", "which")  # before the dot in contr.sum
_TYPES = {name: name for name in ("int", "int64", "float", "float64")}
_TYPES |= {"str": "as.character", "category": "factor", "bool": "as.logical"}
_CONSTANTS: dict[str, float | bool | None] = {
    **dict.fromkeys(("TRUE", "True"), True),
    **dict.fromkeys(("FALSE", "False"), False),
    **dict.fromkeys(("NULL", "None")),
    **dict.fromkeys(("Inf", "np.inf"), math.inf),
    **dict.fromkeys(("np.pi", "numpy.pi", "math.pi"), math.pi),
    "np.e": math.e,
    "np.nan": math.nan,
}
# np.var keeps its prefix, since it divides by n and R's var by n - 1.
_PACKAGE = re.compile(
    r"^((np|numpy|math|patsy|(scipy\.)?special)\.(?!var$)|(base|stats|splines|MASS|dplyr)::)"
)
_PLAIN_NAME = re.compile(r"(?:[^\W\d]|\.(?!\d))[\w.]*")
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>(?:\w+::)?{_PLAIN_NAME.pattern})
    |(?P<quoted>`[^`]+`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>\*\*|//|&&|\|\||[=!<>]=|%in%|%/?%|%(?![*a-z]+%)|[-+*/^:~|&!<>=(),\[\]])
    |(?P<other>%[*a-z]+%|\S)""",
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


def read_expression(text: str) -> Node:
    """An expression on its own, such as the label of a variable."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"an expression has more than {MAX_LENGTH:,} characters")
    parser = _Parser(text, n_open=1)
    node = parser.expression()
    if parser.token:
        raise parser.error("an operator such as +")
    return node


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


def unwrapped(node: Node, functions: tuple[str, ...] = ("I", "(")) -> Node:
    """What stands inside any calls to these functions of one argument."""
    while isinstance(node, Call) and node.function in functions and len(node.operands) == 1:
        node = node.operands[0]
    return node


class _Parser:
    """Precedence climbing with one token of look-ahead. The token at the end is empty."""

    def __init__(self, text: str, n_open: int = 0) -> None:
        self._text = text
        self._n_open = n_open  # only inside brackets is ~ Python's "not"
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
        hint = syntax_hint(self._kind, before, self._text[self._position :][:200])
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
        if self.token.startswith(".") and (method := self.token[1:]) in _METHODS:
            self._advance()
            self.expect("(")
            operands = [self._method(operands[0], method)]
        operators, pieces = [], [operands[0].text]
        while True:
            typed = self.token
            precedence = _PRECEDENCE.get(typed, 0)
            if precedence <= floor:
                break
            self._advance()
            if typed == "not":
                self.expect("in")
                typed = "not in"
            operator = _SYNONYMS.get(typed, typed)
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
        is_start = token in ("(", "[", "!", "-", "+") or (token == "~" and self._n_open)
        if kind in ("symbol", "other", "end") and not is_start:
            raise self.error("a name, a number or '('")
        self._advance()
        # Before an operator, "not" is the name of a column.
        is_not = token == "not" and (self._kind not in ("symbol", "end") or self.token == "(")
        if kind == "name" and not is_not:
            if self.accept("("):
                return self._named_call(token)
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
            return self._call("(", "(", ")")
        inner = self.expression(_PREFIX_PRECEDENCE[token])
        text = f"not {inner.text}" if is_not else token + inner.text
        return Call(text, token if token in ("-", "+") else "!", (inner,))

    def _named_call(self, token: str) -> Node:
        function = _PACKAGE.sub("", token)
        column, _, method = function.rpartition(".")
        if method in _METHODS and column not in _NO_COLUMNS:
            return self._method(Name(column, column), method)
        call = self._call(function, f"{token}(", ")")
        match call:
            case Call(function="Q", operands=[Constant(value=str(name))], keywords=[""]):
                return Name(call.text, name)
        return call

    def _method(self, subject: Node, method: str) -> Call:
        call = self._call(_METHODS[method], f"{subject.text}.{method}(", ")")
        if method == "astype" and len(call.operands) == 1:
            kind = _PACKAGE.sub("", call.operands[0].text.strip("'\""))
            return Call(call.text, _TYPES.get(kind, method), (subject,))
        return Call(call.text, call.function, (subject, *call.operands), ("", *call.keywords))

    def _call(self, function: str, opening: str, closing: str) -> Call:
        operands: list[Node] = []
        keywords, pieces = [], []
        self._n_open += 1
        has_comma = False
        while self.token != closing or (function == "(" and not operands):
            keyword, operand = "", self.expression()
            if isinstance(operand, Name) and function != "(" and self.accept("="):
                keyword, operand = operand.name, self.expression()
            operands.append(operand)
            keywords.append(keyword)
            pieces.append(f"{name_node(keyword).text}={operand.text}" if keyword else operand.text)
            if self.accept(","):
                has_comma = True
            elif self.token != closing:
                raise self.error("')'" if function == "(" else f"',' or {closing!r}")
        self._advance()
        self._n_open -= 1
        if function == "(" and has_comma:  # Python's tuple
            function, closing = "c", closing if len(operands) > 1 else ",)"
        text = opening + ", ".join(pieces) + closing
        return Call(text, function, tuple(operands), tuple(keywords))

    def _advance(self) -> None:
        match = next(self._matches, None)
        self.token: str = match[0] if match else ""
        self._kind = str(match.lastgroup) if match else "end"
        self._position = match.start() if match else len(self._text)
