"""The training rows of a result, with its linear predictors on them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, FloatSeries
from glmfast.errors import DataError
from glmfast.families import Family, JointFamily, Multinomial
from glmfast.inputs.model import Rows
from glmfast.results.prediction import linear_predictors
from glmfast.results.record import FitRecord
from glmfast.results.rows import checked_rows


@dataclass(frozen=True, slots=True)
class Training:
    """`family` has its shape filled in."""

    rows: Rows
    family: Family
    etas: list[Floats]

    @property
    def y(self) -> Floats:
        return self.rows.y.astype(np.float64, copy=False)

    @property
    def weights(self) -> Floats:
        """Of one copy of each row: its prior weight times its trials."""
        return _or_ones(self.rows.weights, len(self.rows.y))

    @property
    def frequencies(self) -> Floats:
        return _or_ones(self.rows.frequencies, len(self.rows.y))

    def observed(self) -> Floats:
        """The response, in the shape of `means`."""
        family = self.family
        if not isinstance(family, Multinomial):
            return self.y
        codes = [(family.reference, *family.parts).index(label) for label in family.classes]
        return np.asarray(self.rows.y[:, None] == codes, np.float64)

    def means(self) -> Floats:
        """A multinomial has a column for each class."""
        if isinstance(self.family, JointFamily):
            return self.family.mean(self.etas)
        return self.family.link.inverse(self.etas[0])

    def term(self, name: str) -> Floats:
        """One of the family's row terms, times the weights."""
        terms = self.family.row_term(name, self.y, self.etas[0])
        return terms if self.rows.weights is None else self.rows.weights * terms

    def series(self, values: Floats, name: str) -> FloatSeries:
        return pd.Series(values, self.rows.table.row_labels(), name=name, copy=False)


def training_of(fit: FitRecord) -> Training:
    return training_on(fit, checked_rows(fit))


def training_on(fit: FitRecord, rows: Rows) -> Training:
    """For rows that are known to be among those fitted."""
    family = fit.fitted_family
    return Training(
        rows, family, linear_predictors(fit.estimate.of_training_rows(), family, rows.predictors)
    )


def require_interior(fit: FitRecord, what: str) -> None:
    if fit.estimate.on_boundary:
        raise DataError(
            f"the maximum is on the boundary of the mean's range, so there is no {what}"
        )


def _or_ones(values: Floats | None, n_rows: int) -> Floats:
    return np.broadcast_to(1.0, n_rows) if values is None else values
