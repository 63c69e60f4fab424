"""Each library's fastest route from a problem's data to an unpenalised fit.

Libraries are imported on use, so that each is loaded in its own process only. Peers skip standard
errors wherever they can; glmfast never does.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from problem import TWEEDIE_POWER, Array, Problem, Rows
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
        """The means, or a column for each parameter that `HALF_DEVIANCE` takes."""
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
        family = self.for_family(
            binomial="binomial",
            poisson="poisson",
            gamma=gf.Gamma("log"),
            tweedie=gf.Tweedie(power=TWEEDIE_POWER),
            negative_binomial="negative_binomial",
            zero_inflated=gf.ZeroInflated("poisson"),
            beta="beta",
            multinomial="multinomial",
        )
        on_arrays = isinstance(self.data, np.ndarray)
        arguments = (self.data, problem.y) if on_arrays else (problem.formula, self.data)
        self.glm = partial(gf.glm, *arguments, family=family)

    def fit(self) -> None:
        self.model = self.glm()
        self.inference = self.model.std_errors, self.model.deviance

    def predict(self, rows: Any) -> Any:
        return self.model.predict(rows)

    predict_row = predict

    def fitted(self) -> Any:
        predict = partial(self.model.predict, self.data)
        match self.problem.family:
            case "negative_binomial":
                return _side_by_side(predict(), self.model.theta)
            case "zero_inflated":
                return _side_by_side(predict(part="count"), predict(part="zero"))
            case "beta":
                return _side_by_side(predict(), predict(part="precision"))
        return predict()


class Glum(Contender):
    tolerance_keyword = "gradient_tol"

    def __init__(self, problem: Problem, tolerance: float | None, solver: str) -> None:
        super().__init__(problem, tolerance)
        family = self.for_family(
            binomial="binomial",
            poisson="poisson",
            gamma="gamma",
            tweedie=f"tweedie({TWEEDIE_POWER})",
        )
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
        logistic = partial(linear_model.LogisticRegression, C=np.inf)
        self.estimator = self.for_family(
            binomial=logistic,
            multinomial=logistic,
            poisson=partial(linear_model.PoissonRegressor, alpha=0),
            gamma=partial(linear_model.GammaRegressor, alpha=0),
            tweedie=partial(linear_model.TweedieRegressor, alpha=0, power=TWEEDIE_POWER),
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
        if self.problem.family == "multinomial":
            return self.model.predict_proba(self.encode(rows))
        rate = self.model.predict(self.encode(rows))
        return rate * self.exposure(rows) if self.problem.exposure else rate


class Statsmodels(Contender):
    """By Newton's method or BFGS: GLM's default, IRLS by SVD, is several times as slow."""

    def __init__(self, problem: Problem, tolerance: float | None, method: str) -> None:
        import statsmodels.api as sm
        from statsmodels.othermod.betareg import BetaModel

        self.tolerance_keyword = "gtol" if method == "bfgs" else "tol"
        super().__init__(problem, tolerance)
        _require_room_for_dummies(problem)
        self.settings |= {"method": method, "disp": False, "maxiter": 1000}
        if method == "bfgs" and problem.family in [
            "negative_binomial",
            "zero_inflated",
            "beta",
            "multinomial",
        ]:
            self.settings["skip_hessian"] = True
        self.estimator = self.for_family(
            binomial=partial(sm.Logit, check_rank=False),
            poisson=partial(sm.Poisson, check_rank=False),
            gamma=partial(sm.GLM, family=sm.families.Gamma(sm.families.links.Log())),
            tweedie=partial(sm.GLM, family=sm.families.Tweedie(var_power=TWEEDIE_POWER)),
            negative_binomial=partial(sm.NegativeBinomial, check_rank=False),
            zero_inflated=lambda y, X, **more: sm.ZeroInflatedPoisson(y, X, exog_infl=X, **more),
            beta=BetaModel,
            multinomial=partial(sm.MNLogit, check_rank=False),
        )

    def fit(self) -> None:
        self.encode = Encoder(self.problem)
        X = self.matrix(self.data)
        model = self.estimator(self.problem.y, X, hasconst=True, **self.offset_argument(self.data))
        self.model = model.fit(**self.settings)

    def predict(self, rows: Rows) -> Array:
        return self.model.predict(self.matrix(rows), **self.offset_argument(rows))

    def fitted(self) -> Array:
        predict = self.model.predict
        match self.problem.family:
            case "negative_binomial":
                return _side_by_side(predict(), 1 / self.model.params[-1])
            case "zero_inflated":
                return _side_by_side(predict(which="mean-main"), 1 - predict(which="prob-main"))
            case "beta":
                return _side_by_side(predict(), predict(which="precision"))
        return super().fitted()

    def offset_argument(self, rows: Rows) -> dict[str, Array]:
        return {"offset": self.offset(rows)} if self.problem.exposure else {}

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
        glm = partial(rs.glm_dict, problem.response, terms, exposure=problem.exposure)
        self.glm = self.for_family(
            binomial=partial(glm, family="binomial"),
            poisson=partial(glm, family="poisson"),
            gamma=partial(glm, family="gamma"),
            tweedie=partial(glm, family="tweedie", var_power=TWEEDIE_POWER),
            negative_binomial=partial(glm, family="negbinomial", theta="estimate"),
            multinomial=partial(rs.multinomial_dict, problem.response, terms=terms),
        )
        if problem.family == "multinomial":
            # At its default, 1e-8, a large fit can run on for over fifty times as long.
            self.settings.setdefault("tol", 1e-5)
        _require_room_for_dummies(problem)

    def fit(self) -> None:
        self.model = self.glm(self.data).fit(compute_covariance=False, **self.settings)

    def predict(self, rows: Any) -> Array:
        return self.model.predict(rows)

    def predict_row(self, row: dict[str, object]) -> Array:
        return self.predict(self.polars_frame(row))

    def fitted(self) -> Array:
        match self.problem.family:
            case "negative_binomial":
                return _side_by_side(super().fitted(), self.model.theta)
            case "multinomial":
                classes = np.array(self.model.classes_, dtype=int)
                return self.model.predict_proba(self.data)[:, classes.argsort()]
        return super().fitted()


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


class GlmfastMany(Contender):
    def fit(self) -> None:
        import glmfast as gf

        self.model = gf.glm_many(self.data, self.problem.y, family=self.problem.family)
        self.inference = self.model.params, self.model.std_errors, self.model.pvalues

    def fitted(self) -> Array:
        params = self.model.params.to_numpy().T
        return np.exp(params[0] + self.data @ params[1:])


class Loop(Contender):
    """A peer, once for each column of y."""

    def __init__(self, name: str, problem: Problem, tolerance: float | None) -> None:
        columns = np.ascontiguousarray(problem.y.T)
        self.problem = problem
        self.members = [CONTENDERS[name](replace(problem, y=y), tolerance) for y in columns]

    def fit(self) -> None:
        for member in self.members:
            member.fit()

    def fitted(self) -> Array:
        return np.column_stack([member.fitted() for member in self.members])


def make_contender(name: str, problem: Problem, tolerance: float | None) -> Contender:
    if problem.y.ndim == 1:
        return CONTENDERS[name](problem, tolerance)
    return GlmfastMany(problem, tolerance) if name == "glmfast" else Loop(name, problem, tolerance)


def _side_by_side(*parameters: Any) -> Array:
    return np.column_stack(np.broadcast_arrays(*parameters))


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
    "statsmodels newton": partial(Statsmodels, method="newton"),
    "statsmodels bfgs": partial(Statsmodels, method="bfgs"),
    "rustystats": Rustystats,
    "pyfixest": Pyfixest,
}
