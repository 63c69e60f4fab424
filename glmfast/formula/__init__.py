"""R's formulas: text -> terms -> model matrix, and a spec that replays it on new data.

`syntax` reads the text and `terms` expands it. `evaluate` computes each variable with
`operators` and `functions`. `layout` gives the terms their columns, and `build` and `spec`
fill them. A formula is data: nothing is passed to `eval`.
"""

from glmfast.formula.build import ModelFrame, build
from glmfast.formula.layout import Term, Variable
from glmfast.formula.spec import Spec
from glmfast.formula.terms import Formula, formula_of_columns, parse

__all__ = [
    "Formula",
    "ModelFrame",
    "Spec",
    "Term",
    "Variable",
    "build",
    "formula_of_columns",
    "parse",
]
