"""Link functions on arrays. The mathematics is the kernel's."""

from enum import StrEnum

from numpy.typing import ArrayLike

from glmfast.arrays import Floats
from glmfast.kernel import compiled
from glmfast.kernel.threads import current_pool


class Link(StrEnum):
    """A link function, which equals its name.

    Examples
    --------
    >>> import glmfast as gf
    >>> link = gf.Binomial().link
    >>> link == "logit", link([0.5]), link.inverse([0.0]), link.derivative([0.0])
    (True, array([0.]), array([0.5]), array([0.25]))
    """

    IDENTITY = "identity"
    LOG = "log"
    SQRT = "sqrt"
    INVERSE = "inverse"
    NEGATIVE_INVERSE = "negative_inverse"
    INVERSE_SQUARED = "inverse_squared"
    LOGIT = "logit"
    PROBIT = "probit"
    CLOGLOG = "cloglog"
    CAUCHIT = "cauchit"

    def __repr__(self) -> str:
        return repr(str(self))

    def __call__(self, mu: ArrayLike) -> Floats:
        """The linear predictor eta at the mean mu."""
        eta: Floats = compiled.link_function(str(self), mu)[()]
        return eta

    def inverse(self, eta: ArrayLike) -> Floats:
        """The mean mu at the linear predictor eta."""
        mu: Floats = compiled.row_term("mu", "gaussian", str(self), eta, pool=current_pool())[()]
        return mu

    def derivative(self, eta: ArrayLike) -> Floats:
        """d mu / d eta."""
        slope: Floats = compiled.row_term("slope", "gaussian", str(self), eta)[()]
        return slope
