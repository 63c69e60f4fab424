"""`C()`, which chooses a factor's contrasts in the spellings of R and of patsy."""

from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats
from glmfast.data.factor import Factor, Level, level_label
from glmfast.errors import quoted
from glmfast.formula.arguments import Arguments, Function
from glmfast.formula.contrasts import Contrast
from glmfast.formula.functions.categorical import find_level, with_levels
from glmfast.formula.limits import MAX_DENSE_LEVELS
from glmfast.formula.scope import Encoded, Value
from glmfast.formula.syntax import Call, Node

_CONTRASTS = {
    "treatment": Contrast(),
    "sum": Contrast("sum"),
    "helmert": Contrast("helmert"),
    "poly": Contrast("poly"),
    "sas": Contrast(ends_with_reference=True),
    **dict.fromkeys(("diff", "sdif"), Contrast("diff")),
}
# The parameters of patsy's classes. R's functions start with n, the number of levels.
_IN_PATSY = {"Treatment": ("ref",), "Sum": ("ref",), "Poly": ("scores",)}
_IN_R = {"treatment": ("n", "base", "ref"), "poly": ("n", "scores")}
_REFERENCES = ("ref", "reference", "base")
_MATRICES = ("c", "array", "cbind", "rbind", "matrix")


def _code(arguments: Arguments) -> Value:
    scope, factor = arguments.scope, with_levels(arguments)
    if scope.is_settled:
        return factor
    node = arguments.nodes["contr"] if arguments.has("contr") else None
    given = [arguments]
    if isinstance(node, Call) and node.function in _MATRICES:
        contrast = _from_matrix(arguments, factor, node)
    elif node is not None:
        spelled = node.function if isinstance(node, Call) else node.text.strip("\"'")
        name = spelled.lower().removeprefix("mass::").removeprefix("contr.")
        if name not in _CONTRASTS:
            raise arguments.error(
                f"the coding must be one of {', '.join(_CONTRASTS)}, or a matrix; "
                "a reference level goes in ref="
            )
        contrast = _CONTRASTS[name]
        if isinstance(node, Call):
            given.append(arguments.inner(node, _IN_PATSY.get(spelled) or _IN_R.get(name, ("n",))))
    else:
        has_reference = any(map(arguments.has, _REFERENCES))
        is_ordered = scope.is_ordered(arguments.nodes["x"]) and not has_reference
        contrast = Contrast("poly" if is_ordered or arguments.has("scores") else "treatment")

    if isinstance(arguments.option("how_many"), str):  # C(a, treatment, "q")
        arguments.nodes["ref"] = _move(arguments, "how_many", "ref")
    for options in given:
        if options.has("n"):
            _check_levels(options, factor, contrast)
    contrast = _with_reference(given, factor, contrast)
    contrast = _with_scores(given, factor, contrast)
    if arguments.has("how_many"):
        contrast = _first_columns(arguments, factor, contrast)
    return factor if contrast == Contrast() else Encoded(factor, contrast)


def _move(arguments: Arguments, name: str, target: str) -> Node:
    if arguments.has(target):
        raise arguments.error("there are two reference levels")
    return arguments.nodes.pop(name)


def _check_levels(options: Arguments, factor: Factor, contrast: Contrast) -> None:
    """R's n is the number of levels, or their names. A single name can only be the reference."""
    given = options.option("n")
    if isinstance(given, str):
        options.nodes["ref"] = _move(options, "n", "ref")
    elif isinstance(given, tuple):
        levels = _levels_counting(options, factor, len(given), "levels")
        if list(map(level_label, given)) != list(map(level_label, levels)):
            raise options.error(
                f"the levels are {quoted(levels)}; choose their order with levels="
                + ", and give scores as scores=" * (contrast.scheme == "poly")
            )
    elif given not in (len(factor.levels), len(factor.drop_unused().levels)):
        raise options.error(
            f"{options.nodes['n'].text} stands for the number of levels, but there are "
            f"{len(factor.levels):,}; choose a reference level with ref= or base="
        )


def _levels_counting(
    options: Arguments, factor: Factor, count: int, what: str
) -> tuple[Level, ...]:
    """All the levels or those that occur, whichever are so many."""
    levels = factor.levels if len(factor.levels) == count else factor.drop_unused().levels
    if len(levels) != count:
        raise options.error(
            f"there are {count:,} {what}, but the factor has {len(levels):,} levels: "
            f"{quoted(levels)}"
        )
    return levels


def _with_reference(given: list[Arguments], factor: Factor, contrast: Contrast) -> Contrast:
    choices = [(options, name) for options in given for name in _REFERENCES if options.has(name)]
    if not choices:
        return contrast
    if len(choices) > 1:
        raise given[0].error("there are two reference levels")
    if contrast.scheme not in ("treatment", "sum") or contrast.ends_with_reference:
        raise given[0].error("only treatment and sum coding let you choose a reference level")
    ((options, name),), levels = choices, factor.levels
    level = options.option(name)
    if name == "base" and not isinstance(level, str):
        code = (options.whole(name, 1, len(levels)) or 1) - 1
    elif options.call.function in _IN_PATSY and _is_position(level, levels):
        code = options.whole(name, -len(levels), len(levels) - 1) or 0
    else:
        code = find_level(options, factor, level)
    return replace(contrast, reference=levels[code])


def _is_position(level: object, levels: tuple[Level, ...]) -> bool:
    """To patsy, a number that is no level is a position, counted as in Python."""
    is_whole = isinstance(level, float) and level.is_integer() and abs(level) <= len(levels)
    return is_whole and level_label(level) not in map(level_label, levels)


def _with_scores(given: list[Arguments], factor: Factor, contrast: Contrast) -> Contrast:
    for options in given:
        scores = options.floats("scores")
        if scores is None:
            continue
        if contrast.scheme != "poly" or contrast.rows:
            raise given[0].error("only polynomial contrasts have scores, and only one set")
        if len(set(scores)) < len(scores) or not all(abs(score) < 1e100 for score in scores):
            raise options.error("the scores must be distinct and finite")
        levels = _levels_counting(options, factor, len(scores), "scores")
        contrast = replace(contrast, rows=tuple(zip(levels, zip(scores), strict=True)))
    return contrast


def _first_columns(arguments: Arguments, factor: Factor, contrast: Contrast) -> Contrast:
    if contrast.scheme == "treatment" and arguments.call.keywords[2:3] == ("",):
        text = arguments.nodes["how_many"].text
        raise arguments.error(
            f"{text} may be a level, a position or, as in R, a number of columns; "
            f"write ref={text}, base={text} or how.many={text}"
        )
    most = contrast.n_columns or len(factor.levels) - 1
    return replace(contrast, n_columns=arguments.whole("how_many", 1, most))


def _from_matrix(arguments: Arguments, factor: Factor, node: Call) -> Contrast:
    """R completes too few columns with ones that are orthogonal to them. patsy does not."""
    matrix = _read_matrix(arguments, node)
    levels = _levels_counting(arguments, factor, len(matrix), "rows of contrasts")
    if len(levels) > MAX_DENSE_LEVELS or matrix.shape[1] >= len(levels):
        raise arguments.error(
            f"the contrasts need fewer columns than rows, and at most {MAX_DENSE_LEVELS:,} rows"
        )
    whole = np.column_stack([np.ones(len(levels)), matrix])
    if not np.isfinite(whole).all() or np.linalg.matrix_rank(whole) < whole.shape[1]:
        raise arguments.error("the contrasts must be independent of each other and of a constant")
    if "[" not in node.text:
        others = np.linalg.qr(whole, mode="complete").Q[:, whole.shape[1] :]
        matrix = np.column_stack([matrix, others])
    rows = tuple(zip(levels, map(tuple, matrix.tolist()), strict=True))
    return Contrast("matrix", n_columns=matrix.shape[1], rows=rows)


def _read_matrix(arguments: Arguments, node: Call) -> Floats:
    if node.function == "array" and len(node.operands) == 1 and isinstance(node.operands[0], Call):
        node = node.operands[0]
    if node.function == "matrix":
        shape = arguments.inner(node, ("x", "nrow", "ncol", "byrow"))
        values = shape.floats("x") or ()
        n_columns = shape.whole("ncol", 1, len(values))
        n_rows = shape.whole("nrow", 1, len(values)) or len(values) // (n_columns or 1)
        if not values or n_rows * (n_columns or len(values) // n_rows) != len(values):
            raise shape.error("the values do not fill the matrix")
        return np.reshape(values, (n_rows, -1), "C" if shape.flag("byrow", False) else "F")
    is_nested = all(operand.text.startswith("[") for operand in node.operands)
    if node.function not in ("cbind", "rbind") and not is_nested:
        return np.array(arguments.floats("contr"))[:, None]
    parts = arguments.inner(node, ("...", "**"))
    if len(parts.unnamed) > MAX_DENSE_LEVELS:
        raise parts.error(f"there are more than {MAX_DENSE_LEVELS:,} lists")
    lines = [parts.floats(name) or () for name in parts.unnamed]
    if len(set(map(len, lines))) != 1 or not lines[0]:
        raise parts.error("the lists must be of one length")
    return np.array(lines).T if node.function == "cbind" else np.array(lines)


FUNCTIONS = {
    "C": Function(_code, ("x", "contr", "how_many", "reference", "base", "levels", "ref", "scores"))
}
