"""What a fit is made of: the description of the model, and its training rows."""

from dataclasses import dataclass
from typing import Any

from glmfast.arrays import Array, Floats, spans
from glmfast.data import Factor, Table
from glmfast.data.columns import Reader, read_as_version_1, read_column
from glmfast.errors import DataError
from glmfast.families import Family, JointFamily
from glmfast.fitting.problem import Predictor
from glmfast.formula import Spec
from glmfast.inputs.matrix import ArraySpec


@dataclass(slots=True)
class Model:
    """What is needed to describe the model and to rebuild its columns; it holds no rows.

    `specs` has one entry for each part. `offset` is the name of the column given as `offset=`,
    or whether a vector was given. `is_version_1` marks a model that was first saved in that format.
    """

    formula: str | None
    family: Family
    specs: tuple[Spec | ArraySpec, ...]
    response_name: str
    event: str | None
    offset: str | bool
    is_version_1: bool = False

    @property
    def read_column(self) -> Reader:
        return read_as_version_1 if self.is_version_1 else read_column

    @property
    def spec(self) -> Spec | ArraySpec:
        return self.specs[0]

    @property
    def formula_specs(self) -> list[Spec]:
        """Those of the parts that a formula or a frame gave, and not an array."""
        return [spec for spec in self.specs if isinstance(spec, Spec)]

    @property
    def has_offset(self) -> bool:
        """Whether the first linear predictor has one, from the formula or from `offset=`."""
        return bool(self.offset) or (isinstance(self.spec, Spec) and self.spec.has_offset)

    @property
    def labels(self) -> tuple[Any, ...]:
        """Of the coefficients: terms, or pairs of part and term."""
        if not isinstance(self.family, JointFamily):
            return self.spec.names
        parts = zip(self.family.parts, self.specs, strict=True)
        return tuple((part, name) for part, spec in parts for name in spec.names)

    @property
    def spans(self) -> list[slice]:
        """Where each part's coefficients lie among all."""
        return spans(len(spec.names) for spec in self.specs)

    def offset_argument(self, given: Any) -> Any:
        """The `offset=` of a later call: what it gives, or else the column that the fit named."""
        if given is None and self.offset is True:
            raise DataError("the fit was given its offset as a vector, so pass offset= here too")
        return (self.offset or None) if given is None else given


@dataclass(slots=True)
class Rows:
    """The training rows, many of them views of the caller's own arrays.

    `weights` are the prior weights times the trials, and `table` only labels the rows.
    """

    predictors: tuple[Predictor, ...]
    y: Array
    weights: Floats | None
    frequencies: Floats | None
    trials: Floats | None
    table: Table
    n_dropped: int
    clusters: tuple[Factor, ...] = ()

    @property
    def nobs(self) -> int:
        """Each row counts as often as its frequency weight says."""
        return len(self.y) if self.frequencies is None else round(self.frequencies.sum())

    @property
    def total_weights(self) -> Floats | None:
        return product(self.weights, self.frequencies)


def add_offsets(a: Floats | None, b: Floats | None) -> Floats | None:
    return b if a is None else a if b is None else a + b


def product(a: Floats | None, b: Floats | None) -> Floats | None:
    return b if a is None else a if b is None else a * b
