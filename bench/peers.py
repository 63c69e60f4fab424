"""Each peer's fastest route from a problem's data to an unpenalised fit.

They skip standard errors wherever they can. Each imports its library where it needs it: the race's
own Python has none of them, and the peers' Python has no `lazy import`.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from contender import Contender, Unsupported, side_by_side
from encoder import Encoder
from problem import TWEEDIE_POWER, Array, Problem, Rows
from scipy import sparse

# Above this a library that needs dense dummy columns is skipped: it makes several such copies.
DENSE_LIMIT_BYTES = 2e9


class Glum(Contender):
    tolerance_keyword = "gradient_tol"

    def __init__(self, problem: Problem, tolerance: float | None, solver: str) -> None:
        super().__init__(problem, tolerance)
        family = self.for_family(
            gaussian="normal",
            binomial="binomial",
            poisson="poisson",
            gamma="gamma",
            tweedie=f"tweedie({TWEEDIE_POWER})",
        )
        if problem.family == "gaussian" and solver == "irls-ls":
            solver = "auto"  # one solve of the normal equations
        self.settings |= {"family": family, "solver": solver, "max_iter": 1000}

    def fit(self) -> None:
        from glum import GeneralizedLinearRegressor

        self.model = GeneralizedLinearRegressor(alpha=0, drop_first=True, **self.settings)
        rows = self.problem.complete_rows()
        self.model.fit(self.columns(rows), self.problem.y, offset=self.offset(rows))

    def predict(self, rows: Rows) -> Array:
        return self.model.predict(self.columns(rows), offset=self.offset(rows))

    def columns(self, rows: Rows) -> Rows:
        if not self.problem.is_frame:
            return rows
        numeric, factors = self.problem.numeric, self.problem.factors
        if not factors:
            return rows[list(numeric)].to_numpy()
        return rows[[*factors, *numeric]].astype(dict.fromkeys(factors, "category"))


class ScikitLearn(Contender):
    def __init__(self, problem: Problem, tolerance: float | None, solver: str) -> None:
        from sklearn import linear_model

        super().__init__(problem, tolerance)
        self.settings |= {"solver": solver, "max_iter": 1000}
        logistic = partial(linear_model.LogisticRegression, C=np.inf)
        self.estimator = self.for_family(
            gaussian=partial(linear_model.TweedieRegressor, alpha=0, power=0),
            binomial=logistic,
            multinomial=logistic,
            poisson=partial(linear_model.PoissonRegressor, alpha=0),
            gamma=partial(linear_model.GammaRegressor, alpha=0),
            tweedie=partial(linear_model.TweedieRegressor, alpha=0, power=TWEEDIE_POWER),
        )
        if problem.family == "gaussian" and solver == "newton-cholesky":
            # Cholesky, or conjugate gradients if sparse. LinearRegression's SVD is slower.
            self.estimator, self.settings["solver"] = partial(linear_model.Ridge, alpha=0), "auto"

    def fit(self) -> None:
        rows = self.problem.complete_rows()
        # There are no offsets; a Poisson rate weighted by its exposure has the same maximum.
        exposure = self.exposure(rows)
        y = self.problem.y if exposure is None else self.problem.y / exposure
        self.encode = Encoder(self.problem)
        self.model = self.estimator(**self.settings).fit(self.encode(rows), y, exposure)

    def predict(self, rows: Rows) -> Array:
        if self.problem.family == "binomial":
            return self.model.predict_proba(self.encode(rows))[:, 1]
        if self.problem.family == "multinomial":
            return self.model.predict_proba(self.encode(rows))
        rate = self.model.predict(self.encode(rows))
        return rate * self.exposure(rows) if self.problem.exposure else rate


class Statsmodels(Contender):
    """By OLS, Newton's method or BFGS: GLM's default, IRLS by SVD, is several times as slow."""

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
        if (method == "pinv") != (problem.family == "gaussian"):
            raise Unsupported("not its method for this family")
        self.estimator = self.for_family(
            gaussian=sm.OLS,
            binomial=partial(sm.Logit, check_rank=False),
            probit=partial(sm.Probit, check_rank=False),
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
        rows = self.problem.complete_rows()
        X = self.matrix(rows)
        model = self.estimator(self.problem.y, X, hasconst=True, **self.offset_argument(rows))
        self.model = model.fit(**self.settings)

    def predict(self, rows: Rows) -> Array:
        return self.model.predict(self.matrix(rows), **self.offset_argument(rows))

    def fitted(self) -> Array:
        predict = self.model.predict
        match self.problem.family:
            case "negative_binomial":
                return side_by_side(predict(), 1 / self.model.params[-1])
            case "zero_inflated":
                return side_by_side(predict(which="mean-main"), 1 - predict(which="prob-main"))
            case "beta":
                return side_by_side(predict(), predict(which="precision"))
        return super().fitted()

    def offset_argument(self, rows: Rows) -> dict[str, Array]:
        return {"offset": self.offset(rows)} if self.problem.exposure else {}

    def matrix(self, rows: Rows) -> Array:
        X = self.encode(rows)
        return np.column_stack([np.ones(X.shape[0]), X.toarray() if sparse.issparse(X) else X])


class Rustystats(Contender):
    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        import rustystats as rs

        super().__init__(problem, tolerance)
        _require_room_for_dummies(problem)
        frame, numeric = _as_frame(problem)
        self.data = self.convert(frame)
        terms = {name: {"type": "linear"} for name in numeric}
        terms |= {name: {"type": "categorical"} for name in problem.factors}
        glm = partial(rs.glm_dict, problem.response, terms, exposure=problem.exposure)
        self.glm = self.for_family(
            gaussian=partial(glm, family="gaussian"),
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

    def convert(self, rows: pd.DataFrame) -> pl.DataFrame:
        return pl.from_pandas(rows)

    def complete_rows(self) -> pl.DataFrame:
        if not self.problem.incomplete:
            return self.data
        used = self.data.select(*self.problem.inputs, self.problem.response)
        return used.drop_nulls(list(self.problem.incomplete))

    def fit(self) -> None:
        self.model = self.glm(self.complete_rows()).fit(compute_covariance=False, **self.settings)

    def predict(self, rows: Any) -> Array:
        return self.model.predict(rows)

    def predict_row(self, row: dict[str, object]) -> Array:
        return self.predict(pl.DataFrame(row))

    def fitted(self) -> Array:
        match self.problem.family:
            case "negative_binomial":
                return side_by_side(self.predict(self.data), self.model.theta)
            case "multinomial":
                classes = np.array(self.model.classes_, dtype=int)
                return self.model.predict_proba(self.data)[:, classes.argsort()]
        return self.predict(self.complete_rows())


class Pyfixest(Contender):
    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        import pyfixest as pf

        self.tolerance_keyword = "fixef_tol" if problem.family == "gaussian" else "iwls_tol"
        super().__init__(problem, tolerance)
        self.estimator = self.for_family(
            gaussian=pf.feols,
            binomial=partial(pf.feglm, family="logit"),
            probit=partial(pf.feglm, family="probit"),
            poisson=pf.fepois,
        )
        self.data, numeric = _as_frame(problem)
        self.formula = f"{problem.response} ~ {' + '.join(numeric)}"
        if problem.factors:
            self.formula += f" | {' + '.join(problem.factors)}"
        if problem.exposure:
            self.settings["offset"] = "log_exposure"
        self.settings |= {"vcov": "iid", "copy_data": False, "fixef_rm": "none"}

    def fit(self) -> None:
        rows = self.with_offset(self.data).copy(deep=False)  # it drops rows in place
        self.model = self.estimator(self.formula, rows, **self.settings)

    def predict(self, rows: pd.DataFrame) -> Array:
        return self.model.predict(self.with_offset(rows), type="response", atol=1e-12, btol=1e-12)

    def fitted(self) -> Array:
        """It leaves out separated rows, whose means are their responses."""
        means = pd.Series(self.model.predict(type="response"), self.model._data.index)
        rows = self.problem.complete_rows().index if self.problem.is_frame else self.data.index
        return means.combine_first(pd.Series(self.problem.y, rows)).to_numpy()

    def with_offset(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(log_exposure=self.offset(rows)) if self.problem.exposure else rows


def _require_room_for_dummies(problem: Problem) -> None:
    dense_bytes = 8 * len(problem.y) * problem.n_columns
    if sparse.issparse(problem.data):
        raise Unsupported("no sparse matrices")
    if problem.factors and dense_bytes > DENSE_LIMIT_BYTES:
        raise Unsupported(f"its dense matrix would take {dense_bytes / 1e9:.0f} GB")


def _as_frame(problem: Problem) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The data and its numeric terms, for a library that takes no arrays."""
    if problem.is_frame:
        return problem.data, problem.numeric
    if sparse.issparse(problem.data):
        raise Unsupported("no sparse matrices")
    names = tuple(f"x{j}" for j in range(problem.data.shape[1]))
    frame = pd.DataFrame(problem.data, columns=names)
    return frame.assign(**{problem.response: problem.y}), names
