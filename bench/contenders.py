"""Each library's fastest route from a problem's data to an unpenalised fit.

Libraries are imported on use, so that each is loaded in its own process only. Peers skip standard
errors wherever they can; glmfast never does.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from problem import Array, Problem, Rows
from scipy import sparse

# Above this a library that needs dense dummy columns is skipped: it makes several such copies.
DENSE_LIMIT_BYTES = 2e9


class Unsupported(Exception):
    """The library cannot do this problem."""


class Contender:
    """`fit`, `predict` and `predict_row` are timed; the constructor and `fitted` are not."""

    tolerance_keyword = "tol"

    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        self.problem = problem
        self.data: Any = problem.data
        self.model: Any = None
        self.settings = {self.tolerance_keyword: tolerance} if tolerance else {}

    def fit(self) -> None:
        raise NotImplementedError

    def predict(self, rows: Any) -> Any:
        raise NotImplementedError

    def predict_row(self, row: dict[str, object]) -> Any:
        return self.predict(pd.DataFrame([row]))

    def fitted(self) -> Any:
        return self.predict(self.data)

    def for_family(self, **choices: Any) -> Any:
        if self.problem.family not in choices:
            raise Unsupported(f"no {self.problem.family} family")
        return choices[self.problem.family]

    def exposure(self, rows: Rows) -> Array | None:
        return rows[self.problem.exposure].to_numpy() if self.problem.exposure else None

    def offset(self, rows: Rows) -> Array | None:
        return np.log(self.exposure(rows)) if self.problem.exposure else None


class Glmfast(Contender):
    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        import glmfast as gf

        super().__init__(problem, tolerance)
        family = self.for_family(binomial="binomial", poisson="poisson", gamma=gf.Gamma("log"))
        on_arrays = isinstance(self.data, np.ndarray)
        arguments = (self.data, problem.y) if on_arrays else (problem.formula, self.data)
        self.glm = partial(gf.glm, *arguments, family=family)

    def fit(self) -> None:
        self.model = self.glm()
        self.inference = self.model.std_errors, self.model.deviance

    def predict(self, rows: Any) -> Any:
        return self.model.predict(rows)

    predict_row = predict


class Glum(Contender):
    tolerance_keyword = "gradient_tol"

    def __init__(self, problem: Problem, tolerance: float | None, solver: str) -> None:
        super().__init__(problem, tolerance)
        family = self.for_family(binomial="binomial", poisson="poisson", gamma="gamma")
        self.settings |= {"family": family, "solver": solver, "max_iter": 1000}

    def fit(self) -> None:
        from glum import GeneralizedLinearRegressor

        self.model = GeneralizedLinearRegressor(alpha=0, drop_first=True, **self.settings)
        self.model.fit(self.columns(self.data), self.problem.y, offset=self.offset(self.data))

    def predict(self, rows: Rows) -> Array:
        return self.model.predict(self.columns(rows), offset=self.offset(rows))

    def columns(self, rows: Rows) -> Rows:
        if isinstance(rows, np.ndarray):
            return rows
        numeric, factors = self.problem.numeric, self.problem.factors
        if not factors:
            return rows[list(numeric)].to_numpy()
        return rows[[*factors, *numeric]].astype(dict.fromkeys(factors, "category"))


class Encoder:
    """A frame as a matrix of dummies and standardised numbers, made straight from factor codes.

    This beats OneHotEncoder and formula libraries, and L-BFGS needs the common scale.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.levels: dict[str, pd.Index] = {}
        self.moments: tuple[Array, Array] | None = None

    def __call__(self, rows: Rows) -> Array | sparse.csr_array:
        if isinstance(rows, np.ndarray):
            return rows
        numbers = rows[list(self.problem.numeric)].to_numpy()
        if not self.problem.factors:
            return numbers
        self.moments = self.moments or (numbers.mean(axis=0), numbers.std(axis=0))
        n, width = numbers.shape
        values = np.empty((n, width + len(self.problem.factors)))
        columns = np.empty(values.shape, dtype=np.int32)
        values[:, :width] = (numbers - self.moments[0]) / self.moments[1]
        columns[:, :width] = np.arange(width)
        for slot, name in enumerate(self.problem.factors, start=width):
            codes, seen = rows[name].factorize()
            levels = self.levels.setdefault(name, seen)
            codes = levels.get_indexer(seen)[codes]
            values[:, slot], columns[:, slot] = codes > 0, width + np.maximum(codes - 1, 0)
            width += len(levels) - 1
        starts = np.arange(n + 1, dtype=np.int32) * values.shape[1]
        matrix = sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(n, width))
        matrix.eliminate_zeros()
        return matrix


class ScikitLearn(Contender):
    def __init__(self, problem: Problem, tolerance: float | None, solver: str) -> None:
        from sklearn import linear_model

        super().__init__(problem, tolerance)
        self.settings |= {"solver": solver, "max_iter": 1000}
        self.estimator = self.for_family(
            binomial=partial(linear_model.LogisticRegression, C=np.inf),
            poisson=partial(linear_model.PoissonRegressor, alpha=0),
            gamma=partial(linear_model.GammaRegressor, alpha=0),
        )

    def fit(self) -> None:
        # There are no offsets; a Poisson rate weighted by its exposure has the same maximum.
        exposure = self.exposure(self.data)
        y = self.problem.y if exposure is None else self.problem.y / exposure
        self.encode = Encoder(self.problem)
        self.model = self.estimator(**self.settings).fit(self.encode(self.data), y, exposure)

    def predict(self, rows: Rows) -> Array:
        if self.problem.family == "binomial":
            return self.model.predict_proba(self.encode(rows))[:, 1]
        rate = self.model.predict(self.encode(rows))
        return rate * self.exposure(rows) if self.problem.exposure else rate


class Statsmodels(Contender):
    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        import statsmodels.api as sm

        super().__init__(problem, tolerance)
        _require_room_for_dummies(problem)
        # Newton's method is several times as fast as GLM's default, IRLS by SVD.
        self.settings |= {"method": "newton", "disp": False}
        self.estimator = self.for_family(
            binomial=partial(sm.Logit, check_rank=False),
            poisson=partial(sm.Poisson, check_rank=False),
            gamma=partial(sm.GLM, family=sm.families.Gamma(sm.families.links.Log())),
        )

    def fit(self) -> None:
        self.encode = Encoder(self.problem)
        X, offset = self.matrix(self.data), self.offset(self.data)
        model = self.estimator(self.problem.y, X, offset=offset, hasconst=True)
        self.model = model.fit(**self.settings)

    def predict(self, rows: Rows) -> Array:
        return self.model.predict(self.matrix(rows), offset=self.offset(rows))

    def matrix(self, rows: Rows) -> Array:
        X = self.encode(rows)
        return np.column_stack([np.ones(X.shape[0]), X.toarray() if sparse.issparse(X) else X])


class Rustystats(Contender):
    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        import polars as pl
        import rustystats as rs

        super().__init__(problem, tolerance)
        frame, numeric = _as_frame(problem)
        self.data, self.polars_frame = pl.from_pandas(frame), pl.DataFrame
        terms = {name: {"type": "linear"} for name in numeric}
        terms |= {name: {"type": "categorical"} for name in problem.factors}
        family = self.for_family(binomial="binomial", poisson="poisson", gamma="gamma")
        self.glm = partial(
            rs.glm_dict, problem.response, terms, family=family, exposure=problem.exposure
        )
        _require_room_for_dummies(problem)

    def fit(self) -> None:
        self.model = self.glm(self.data).fit(compute_covariance=False, **self.settings)

    def predict(self, rows: Any) -> Array:
        return self.model.predict(rows)

    def predict_row(self, row: dict[str, object]) -> Array:
        return self.predict(self.polars_frame(row))


class Pyfixest(Contender):
    tolerance_keyword = "iwls_tol"

    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        import pyfixest as pf

        super().__init__(problem, tolerance)
        self.estimator = self.for_family(
            binomial=partial(pf.feglm, family="logit"), poisson=pf.fepois
        )
        self.data, numeric = _as_frame(problem)
        self.formula = f"{problem.response} ~ {' + '.join(numeric)}"
        if problem.factors:
            self.formula += f" | {' + '.join(problem.factors)}"
        if problem.exposure:
            self.settings["offset"] = "log_exposure"
        self.settings |= {"vcov": "iid", "copy_data": False, "fixef_rm": "none"}

    def fit(self) -> None:
        self.model = self.estimator(self.formula, self.with_offset(self.data), **self.settings)

    def predict(self, rows: pd.DataFrame) -> Array:
        return self.model.predict(self.with_offset(rows), type="response", atol=1e-12, btol=1e-12)

    def fitted(self) -> Array:
        return self.model.predict(type="response")

    def with_offset(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(log_exposure=self.offset(rows)) if self.problem.exposure else rows


def _require_room_for_dummies(problem: Problem) -> None:
    dense_bytes = 8 * len(problem.y) * problem.n_coefficients
    if problem.factors and dense_bytes > DENSE_LIMIT_BYTES:
        raise Unsupported(f"its dense matrix would take {dense_bytes / 1e9:.0f} GB")


def _as_frame(problem: Problem) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The data and its numeric terms, for a library that takes no arrays."""
    if isinstance(problem.data, pd.DataFrame):
        return problem.data, problem.numeric
    names = tuple(f"x{j}" for j in range(problem.data.shape[1]))
    frame = pd.DataFrame(problem.data, columns=names)
    return frame.assign(**{problem.response: problem.y}), names


# The first word of a name is the package.
CONTENDERS: dict[str, Callable[[Problem, float | None], Contender]] = {
    "glmfast": Glmfast,
    "glum irls": partial(Glum, solver="irls-ls"),
    "glum lbfgs": partial(Glum, solver="lbfgs"),
    "scikit-learn newton-cholesky": partial(ScikitLearn, solver="newton-cholesky"),
    "scikit-learn lbfgs": partial(ScikitLearn, solver="lbfgs"),
    "statsmodels": Statsmodels,
    "rustystats": Rustystats,
    "pyfixest": Pyfixest,
}
