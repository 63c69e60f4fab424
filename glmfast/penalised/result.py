"""What `glm_path` returns."""

import os
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
lazy from scipy.special import softmax

from glmfast.arrays import Floats, FloatSeries
from glmfast.design.columns import right_products
from glmfast.errors import DataError, require_choice
from glmfast.families import Family, Multinomial
from glmfast.inputs.new_rows import read_new_rows
from glmfast.results.path import PathRecord
lazy from glmfast.plots.paths import plot_cv, plot_path
lazy from glmfast.storage.paths import save_path

_SAME_ALPHA = 1e-5  # so that one can be typed with six digits


@dataclass(frozen=True, eq=False, repr=False)
class GlmPath:
    """Penalised fits for falling values of alpha. It holds no rows, and every table is a new copy.

    Shrunken and selected coefficients have no ordinary standard errors, so it offers no p-values.

    Examples
    --------
    >>> import glmfast as gf
    >>> data = {"x": [-1, -1, 1, 1], "y": [0, 2, 4, 6]}
    >>> path = gf.glm_path("y ~ x", data, alphas=[3, 1.5, 0.5])
    >>> path.n_nonzero.to_dict()
    {3.0: 0, 1.5: 1, 0.5: 1}
    >>> round(path.predict({"x": 2}, alpha=0.5), 6)
    6.0
    """

    record: PathRecord  # for the rest of glmfast, and no part of the documented interface

    @property
    def l1_ratio(self) -> float:
        return self.record.l1_ratio

    @property
    def null_deviance(self) -> float:
        return self.record.null_deviance

    @property
    def nobs(self) -> int:
        return self.record.nobs

    @property
    def n_dropped(self) -> int:
        return self.record.n_dropped

    @property
    def n_iter(self) -> int:
        """The steps of all the fits together."""
        return self.record.n_iter

    @property
    def family(self) -> Family:
        return self.record.model.family

    @property
    def formula(self) -> str | None:
        return self.record.model.formula

    @property
    def alphas(self) -> Floats:
        """The strengths of the penalty, largest first."""
        return self.record.alphas.copy()

    @property
    def params(self) -> pd.DataFrame:
        """A row for each alpha, on the scale of the data. A multinomial's go by (class, term)."""
        values = self.record.beta.reshape(len(self.record.alphas), -1)
        return pd.DataFrame(values, self._index(), self.record.labels(), copy=True)

    @property
    def deviance(self) -> FloatSeries:
        return self._by_alpha(self.record.deviances, "deviance")

    @property
    def deviance_explained(self) -> FloatSeries:
        """One minus the deviance over that of the null model."""
        shares = self.record.deviances / (self.null_deviance or np.nan)
        if self.family.rows == "quasi":  # a given deviance may be negative
            shares[self.record.deviances < 0] = np.nan
        return self._by_alpha(1 - shares, "deviance_explained")

    @property
    def n_nonzero(self) -> pd.Series:
        """The columns, besides the intercept, with a coefficient that is not zero in some class."""
        return self._by_alpha(self.record.n_nonzero(), "n_nonzero")

    @property
    def cv_deviance(self) -> FloatSeries | None:
        """The mean deviance of held-out rows. Like the next three, it is None without `cv`."""
        held_out = self.record.validation
        return self._by_alpha(held_out.deviance, "cv_deviance") if held_out else None

    @property
    def cv_std_error(self) -> FloatSeries | None:
        """The standard error of `cv_deviance`, from its spread over the folds."""
        held_out = self.record.validation
        return self._by_alpha(held_out.std_error, "cv_std_error") if held_out else None

    @property
    def best_alpha(self) -> float | None:
        """The alpha with the least held-out deviance: glmnet's `lambda.min`."""
        return (
            float(self.record.alphas[self.record.validation.best])
            if self.record.validation
            else None
        )

    @property
    def alpha_1se(self) -> float | None:
        """The largest alpha within one standard error of the best: glmnet's `lambda.1se`."""
        held_out = self.record.validation
        return float(self.record.alphas[held_out.within_one_error]) if held_out else None

    def table(self) -> pd.DataFrame:
        """A row of figures for each alpha."""
        columns: list[Any] = [self.n_nonzero, self.deviance_explained]
        columns += [self.cv_deviance, self.cv_std_error]
        return pd.DataFrame({column.name: column for column in columns if column is not None})

    def params_at(self, alpha: float | None = None) -> FloatSeries:
        """The coefficients at one of the `alphas`, by default `best_alpha`."""
        k = self._position(alpha)
        return pd.Series(
            self.record.beta[k].ravel(), self.record.labels(), name=self.record.alphas[k], copy=True
        )

    def predict(
        self,
        data: Any,
        alpha: float | None = None,
        scale: Literal["response", "link"] = "response",
        *,
        offset: Any = None,
    ) -> Any:
        """The mean, or with `scale="link"` the linear predictor, of each row.

        Parameters
        ----------
        data : DataFrame, array, sparse matrix or dict
        alpha : float, optional
            One of the `alphas`, by default `best_alpha`. Without either, a path of several alphas
            gives a column for each. A multinomial gives a column for each class, at one alpha.
        offset : vector or str, optional
            Needed if the path was given its offset as a vector.
        """
        require_choice("scale", scale, ("response", "link"))
        path, family = self.record, self.family
        columns: Any = family.classes if isinstance(family, Multinomial) else None
        if alpha is None and not (columns or path.validation) and len(path.alphas) > 1:
            vectors, columns = path.beta[:, 0], path.alphas.tolist()
        else:
            vectors = path.beta[self._position(alpha)]
        rows = read_new_rows(path.model, data, offset)
        etas = right_products(rows.predictors[0].matrix, vectors, rows.predictors[0].offset)
        if not np.isfinite(etas).all():
            rows.refuse_infinite()
        if scale == "response" and isinstance(family, Multinomial):
            etas = softmax(etas, axis=0)
        elif scale == "response":
            etas = np.array([family.link.inverse(eta) for eta in etas])
        return rows.labelled(etas.T if columns else etas[0], columns)

    def plot_path(self, *, ax: Any = None) -> Any:
        """Each coefficient against alpha. Returns the matplotlib axes."""
        return plot_path(self.record, ax)

    def plot_cv(self, *, ax: Any = None) -> Any:
        """The held-out deviance with its standard error. Returns the matplotlib axes."""
        return plot_cv(self.record, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `glmfast.load` reads."""
        save_path(self.record, path)

    def __repr__(self) -> str:
        chosen = f", best {self.best_alpha:.6g}" if self.record.validation else ""
        return (
            f"<GlmPath: {self.formula or 'X and y'}, {self.family.name} ({self.family.link}), "
            f"l1_ratio {self.l1_ratio:g}, {len(self.alphas)} alphas from {self.alphas[0]:.6g} "
            f"to {self.alphas[-1]:.6g}{chosen}>"
        )

    def _index(self) -> pd.Index:
        return pd.Index(self.record.alphas, name="alpha", copy=True)

    def _by_alpha(self, values: Any, name: str) -> pd.Series:
        return pd.Series(np.array(values), self._index(), name=name)

    def _position(self, alpha: float | None) -> int:
        if alpha is None:
            if not self.record.validation and len(self.record.alphas) > 1:
                raise DataError("this path was not cross-validated, so say which alpha you want")
            return self.record.validation.best if self.record.validation else 0
        if not isinstance(alpha, Real):
            raise DataError(f"alpha must be one of the path's alphas, not {alpha!r}")
        k = int(np.argmin(abs(self.record.alphas - alpha)))
        if not abs(self.record.alphas[k] - alpha) <= _SAME_ALPHA * self.record.alphas[k]:
            raise DataError(
                f"alpha={alpha!r} is not on the path, whose nearest is {self.alphas[k]:.6g}; "
                f"use that, or fit again with alphas=[{alpha!r}]"
            )
        return k
