"""Every function that a formula can call, by name."""

from glmfast.formula.functions import categorical, elementwise, learnt

FUNCTIONS = elementwise.FUNCTIONS | learnt.FUNCTIONS | categorical.FUNCTIONS
