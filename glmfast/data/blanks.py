"""Text that shows nothing, which counts as missing."""

from itertools import accumulate, repeat

from glmfast.data.factor import Factor

# Control characters, Unicode's spaces, and the characters of no width that web pages leave behind
_INVISIBLE = "".join(map(chr, [*range(0x21), *range(0x7F, 0xA1), *range(0x2000, 0x2010)])) + (
    "\u00ad\u1680\u2028\u2029\u202f\u205f\u2060\u3000\ufeff"
)


def is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip(_INVISIBLE)


def without_blanks(factor: Factor) -> Factor:
    """The same factor if it has no blank level, and else one in which those rows are missing."""
    texts = [level for level in factor.levels if type(level) is str]
    if all(map(str.strip, texts, repeat(_INVISIBLE))):
        return factor
    kept = [not is_blank(level) for level in factor.levels]
    levels = tuple([level for level, keep in zip(factor.levels, kept, strict=True) if keep])
    positions = [
        count - 1 if keep else -1 for count, keep in zip(accumulate(kept), kept, strict=True)
    ]
    is_spaced = factor.source == "text" and any(text and is_blank(text) for text in texts)
    codes = factor.recode(positions, levels).codes
    return Factor(codes, levels, "spaced" if is_spaced else factor.source)
