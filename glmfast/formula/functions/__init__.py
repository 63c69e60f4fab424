"""Every function that a formula can call, by name."""

from glmfast.formula.arguments import Function
from glmfast.formula.functions import (
    bases,
    categorical,
    codings,
    conversions,
    elementwise,
    learnt,
    sequences,
)

FUNCTIONS: dict[str, Function] = {
    name: function
    for module in (elementwise, sequences, conversions, learnt, bases, categorical, codings)
    for name, function in module.FUNCTIONS.items()
}
