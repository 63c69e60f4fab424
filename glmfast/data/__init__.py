"""The user's frames and vectors as numeric arrays and factors. Nothing here knows formulas."""

from glmfast.data.alignment import align, read_aligned
from glmfast.data.ambiguity import refuse_ambiguous, warn_of_similar_levels
from glmfast.data.columns import read_column
from glmfast.data.factor import Column, Factor, as_factor, level_label
from glmfast.data.frames import as_table
from glmfast.data.table import Table
from glmfast.data.vectors import read_vector

__all__ = [
    "Column",
    "Factor",
    "Table",
    "align",
    "as_factor",
    "as_table",
    "level_label",
    "read_aligned",
    "read_column",
    "read_vector",
    "refuse_ambiguous",
    "warn_of_similar_levels",
]
