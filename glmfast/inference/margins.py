"""What must stay of a term that leaves a model, because other terms are coded against it.

In `y ~ 0 + a + b`, the columns of `a` hold the constant, and `b` is coded against that. Dropping
them all would leave the reference level of `b` at zero, so the test would depend on that level.
"""

from functools import reduce

import numpy as np

from glmfast.arrays import Floats
from glmfast.formula import Spec
from glmfast.results.record import FitRecord
from glmfast.results.terms import ModelTerm, model_terms


def kept_margins(fit: FitRecord, dropped: list[ModelTerm]) -> Floats:
    """A column for each combination of the dropped columns that a remaining term also spans."""
    size, model = len(fit.estimate.beta), fit.model
    margins = [np.zeros((size, 0))]
    for term in dropped:
        for columns in term.ranges:
            k = next(k for k, span in enumerate(model.spans) if span.stop >= columns.stop)
            spec, first = model.specs[k], model.spans[k].start
            if not isinstance(spec, Spec):
                continue
            own = next(t for t in spec.terms if first + t.start == columns.start)
            if not own.indicators:
                continue
            staying = {t.name for t in model_terms(fit) if t.part == term.part and t not in dropped}
            factors = {v.label for v in spec.variables if v.levels}
            others = [set(t.variables) for t in spec.terms if t.label in staying]
            summed = {
                frozenset(own.variables) - other
                for other in others
                if set(own.variables) - other <= set(own.indicators)
                if other - set(own.variables) <= factors
            }
            for names in sorted(summed - {frozenset()}, key=sorted):
                widths = zip(own.variables, spec.layout.widths(own), strict=True)
                blocks = [np.ones((w, 1)) if v in names else np.eye(w) for v, w in widths]
                block = reduce(np.kron, blocks[::-1])  # the first variable varies fastest
                margins.append(np.zeros((size, block.shape[1])))
                margins[-1][columns] = block
    return np.hstack(margins)
