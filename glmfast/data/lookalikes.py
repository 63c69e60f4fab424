"""Levels that print alike, and so were probably meant as one."""

import re
import unicodedata
from functools import lru_cache

from glmfast.data.factor import Level

_MOST_CACHED = 100
_MOST_LISTED = 10
# What word processors make of hyphens and quotes, and Cyrillic letters that pass for Latin ones
_TWINS = str.maketrans(
    "\u2010\u2012\u2013\u2014\u2212\u2018\u2019\u02bc\u201c\u201d"
    "\u0430\u0432\u0435\u043a\u043c\u043d\u043e\u0440\u0441\u0442\u0443\u0445\u0456",
    "-----'''\"\"abekmhopctyxi",
    "\ufe0e\ufe0f",
)
_GENOTYPE = re.compile(r"(([a-z])\2)+", re.IGNORECASE)  # AA, Aa and aa differ on purpose


def printed_form(text: str) -> str:
    """Without case, spare spaces, invisible characters or a choice of Unicode's spellings."""
    if not (text.isascii() and text.isprintable()):
        shown = [c for c in text if c.isspace() or unicodedata.category(c) not in ("Cc", "Cf")]
        text = unicodedata.normalize("NFKD", "".join(shown)).casefold().translate(_TWINS)
    return " ".join(text.casefold().split())


def describe_lookalikes(levels: tuple[Level, ...]) -> str:
    """The groups of levels that print alike, or "" if there are none."""
    if not (levels and type(levels[0]) is str):
        return ""
    find = _similar_levels if len(levels) <= _MOST_CACHED else _similar_levels.__wrapped__
    if not (groups := find(levels)):
        return ""
    return "; ".join(map(_spell, groups[:_MOST_LISTED])) + " and more" * (
        len(groups) > _MOST_LISTED
    )


@lru_cache(maxsize=256)
def _similar_levels(levels: tuple[Level, ...]) -> list[list[str]]:
    texts = [level for level in levels if isinstance(level, str)]
    joined = "".join(texts)
    if joined.isascii() and joined.isprintable() and "  " not in joined:
        if " " not in joined and joined in (joined.lower(), joined.upper()):
            return []
        keys = [text.strip().lower() for text in texts]  # the same, and quicker on many levels
    else:
        keys = [printed_form(text) for text in texts]
    if len(set(keys)) == len(keys):
        return []
    groups: dict[str, list[str]] = {}
    for key, text in zip(keys, texts, strict=True):
        groups.setdefault(key, []).append(text)
    return [g for g in groups.values() if len(g) > 1 and not all(map(_GENOTYPE.fullmatch, g))]


def _spell(group: list[str]) -> str:
    """With escapes, if the difference would not show otherwise."""
    shows = len({" ".join(text.casefold().split()) for text in group}) == 1
    return " and ".join(map(repr if shows else ascii, group))
