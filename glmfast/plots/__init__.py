"""Figures of a fit. Each function draws on the axes it is given, or on new ones, and returns them.

matplotlib is imported only when a figure is drawn, and none of its settings is changed.
"""

from glmfast.plots.curves import effect
from glmfast.plots.intervals import coefficients
from glmfast.plots.residuals import diagnostics

__all__ = ["coefficients", "diagnostics", "effect"]
