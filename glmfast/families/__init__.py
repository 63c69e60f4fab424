"""Families and links, and how the `family` argument names them."""

from glmfast.errors import DataError
from glmfast.families import exponential, joint
from glmfast.families.base import Family, Totals
from glmfast.families.custom import CustomLink
from glmfast.families.exponential import (
    Binomial,
    Exponential,
    Gamma,
    Gaussian,
    InverseGaussian,
    NegativeBinomial,
    Poisson,
    QuasiBinomial,
    QuasiPoisson,
    Tweedie,
)
from glmfast.families.joint import Beta, Hurdle, JointFamily, Multinomial, ZeroInflated
from glmfast.families.links import Link
from glmfast.families.quasi import Quasi

__all__ = [
    "BUILT_IN",
    "Beta",
    "Binomial",
    "CustomLink",
    "Exponential",
    "Family",
    "Gamma",
    "Gaussian",
    "Hurdle",
    "InverseGaussian",
    "JointFamily",
    "Link",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Quasi",
    "QuasiBinomial",
    "QuasiPoisson",
    "Totals",
    "Tweedie",
    "ZeroInflated",
    "as_family",
]

# Every class of these two files that has a name of its own.
BUILT_IN: dict[str, type[Family]] = {
    kind.name: kind
    for module in (exponential, joint)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Family) and "name" in vars(kind)
}
_BY_NAME = {name: kind() for name, kind in BUILT_IN.items()}


def as_family(family: object) -> Family:
    """A family given by name, class or object."""
    if isinstance(family, Family):
        return family.knowing(None)
    if isinstance(family, type) and issubclass(family, Family) and family is not Family:
        return family()
    name = family.lower().replace(".", "_") if isinstance(family, str) else None  # R's spellings
    if name not in _BY_NAME:
        raise DataError(
            f"unknown family {family!r}; name one of {', '.join(_BY_NAME)}, "
            "or pass an object such as glmfast.Gamma('log')"
        )
    return _BY_NAME[name]
