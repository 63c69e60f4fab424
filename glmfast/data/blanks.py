"""Text that shows nothing, which counts as missing."""

import numpy as np

from glmfast.data.factor import Factor, Level
from glmfast.data.lookalikes import printed_form


def is_blank(value: object) -> bool:
    return isinstance(value, str) and not printed_form(value)


def without_blanks(factor: Factor) -> Factor:
    """The same factor if it has no blank level, and else one in which those rows are missing."""
    if not _may_be_blank(factor.levels):
        return factor
    blank = np.array([is_blank(level) for level in factor.levels])
    if not blank.any():
        return factor
    levels = tuple([factor.levels[code] for code in np.flatnonzero(~blank).tolist()])
    codes = factor.recode(np.where(blank, -1, np.cumsum(~blank) - 1).tolist(), levels).codes
    is_spaced = factor.source == "text" and blank.sum() > ("" in factor.levels)
    return Factor(codes, levels, "spaced" if is_spaced else factor.source)


def _may_be_blank(levels: tuple[Level, ...]) -> bool:
    texts: tuple[str, ...] = levels  # type: ignore[assignment]
    try:
        return not ("".join(texts).isprintable() and all(map(str.strip, texts)))
    except TypeError:
        return str in set(map(type, levels))
