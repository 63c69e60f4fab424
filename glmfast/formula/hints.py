"""What to try instead, where a formula has a habit of R or Python that it cannot follow."""

import difflib
import re
from collections.abc import Collection, Hashable

from glmfast.data.factor import Level, level_label
from glmfast.data.table import UnknownColumnError, unknown_column
from glmfast.errors import FormulaError, LevelWarning, warn

_BACKTICKS = "a column name with spaces or symbols goes in backticks, as in `my name`"
_SUBSCRIPT = re.compile(r"""[$@]\s*(`[^`]+`|[\w.]+)|\[+\s*[,:\s]*(["'])(.+?)\2""")
_SYMBOLS = {
    "{": "write arithmetic inside I(), as in I(x + 1)",
    "=": "to compare, write ==",
    "#": "a formula has no comments",
    "if ": "write ifelse(test, yes, no)",
    **dict.fromkeys(("or ", "||"), "a logical 'or' goes inside I()"),
    "%": "the operators between % signs are %in%, %% and %/%",
}
_INSTEAD = {
    "offset": "it can only be used as a term of its own, as in y ~ x + offset(log(n))",
    "Q": 'it takes the name of a column in quotes, as in Q("my name")',
    "astype": "the types are int, float, bool, str and 'category'",
    "reorder": "give the order as factor(a, levels=c(...))",
    "pd.cut": "write cut(x, breaks)",
    "pd.qcut": "write cut(x, quantile(x), include.lowest=TRUE)",
    "pd.Categorical": "write factor(x)",
    "as.vector": "leave it out, since a column needs no conversion",
    "fillna": "write ifelse(is.na(x), 0, x)",
    **dict.fromkeys(("notna", "notnull"), "write I(!is.na(x))"),
    "column_stack": "write cbind(x, z)",
    "weights": "pass them as weights=",
    "cluster": "pass it as cluster=",
    **dict.fromkeys(("s", "te", "ti", "lo", "rcs", "pspline"), "for a curve, write ns(x, df=4)"),
    **dict.fromkeys(
        ("lag", "lead", "diff", "cumsum", "rank", "ave"),
        "it depends on other rows, so compute the column in the data",
    ),
}


def syntax_hint(kind: str, before: str, rest: str) -> str:
    """The end of the message about a token of this kind, with which the text `rest` begins."""
    if rest.startswith(("$", "@", "[")) and re.search(r"[\w`)]$", before):
        found = _SUBSCRIPT.match(rest)
        if not found:
            return "; a formula cannot index: choose the rows in the data, and name whole columns"
        name = found[1] or (found[3] if found[3].isidentifier() else f"`{found[3]}`")
        return f"; name the column alone, as {name}, since the data is the second argument"
    for start, hint in _SYMBOLS.items():
        if rest.startswith(start) and not rest.startswith("=="):
            return f"; {hint}"
    if kind == "other" and rest[0] in "`'\"":
        return "; this quote is empty or never closed"
    if kind == "name" and rest[0] == ".":
        return "; a formula has only a few of pandas' methods, so compute the column in the data"
    if rest.startswith(",") and before:
        return "; join terms with +"
    return f"; {_BACKTICKS}" if kind in ("name", "number", "other") else ""


def unknown_function(name: str, known: Collection[str]) -> FormulaError:
    hint = _INSTEAD.get(name) or _INSTEAD.get(name.rpartition(".")[2])
    if hint is None:
        close = [other for other in known if other.lower() == name.lower()]
        close += difflib.get_close_matches(name[:100], [*known, "offset"], n=1)
        hint = f"did you mean {close[0]}?" if close else "compute the column in the data instead"
    return FormulaError(f"a formula cannot call {name!r} here; {hint}")


def unknown_name(name: str, names: tuple[Hashable, ...]) -> UnknownColumnError:
    """Beside the usual causes, a name may start with the frame's own, as in df.x."""
    column = name.partition(".")[2]
    if column and column in map(str, names):
        return UnknownColumnError(
            f"the data has no column {name!r}; name the column alone, as {column}, since the data "
            "is the second argument"
        )
    return unknown_column(name, names)


def warn_of_misspelt_levels(labels: set[str], levels: tuple[Level, ...], name: str) -> None:
    """Of a label that matches no level, but would if case and outer spaces did not count."""
    known = set(map(level_label, levels))
    others = {level.strip().casefold(): level for level in sorted(known - labels)}
    for label in sorted(labels - known):
        if close := others.get(label.strip().casefold()):
            warn(LevelWarning(f"{name!r} has no level {label!r}; did you mean {close!r}?"))
