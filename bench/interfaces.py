"""The ways into glmfast. Each has default settings, and a fit reads the standard errors."""

from functools import partial
from typing import Any

import numpy as np
from contender import Contender, Unsupported, side_by_side
from problem import TWEEDIE_POWER, Array, Problem, Rows
lazy import polars as pl

import glmfast as gf
lazy from glmfast.sklearn import GLMClassifier, GLMRegressor


class Glmfast(Contender):
    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        super().__init__(problem, tolerance)
        self.family = self.for_family(
            gaussian="gaussian",
            binomial="binomial",
            probit=gf.Binomial("probit"),
            poisson="poisson",
            gamma=gf.Gamma("log"),
            tweedie=gf.Tweedie(power=TWEEDIE_POWER),
            negative_binomial="negative_binomial",
            zero_inflated=gf.ZeroInflated("poisson"),
            beta="beta",
            multinomial="multinomial",
        )
        self.arguments = (problem.data, problem.y)
        if problem.is_frame:
            self.arguments = (f"{problem.response} ~ {problem.terms}", self.convert(problem.data))
        self.glm = partial(gf.glm, *self.arguments, family=self.family)

    def fit(self) -> None:
        self.model = self.glm()
        self.inference = self.model.std_errors, self.model.deviance

    def predict(self, rows: Any) -> Any:
        return self.model.predict(rows)

    predict_row = predict

    def fitted(self) -> Any:
        predict = partial(self.model.predict, self.problem.complete_rows())
        match self.problem.family:
            case "negative_binomial":
                return side_by_side(predict(), self.model.theta)
            case "zero_inflated":
                return side_by_side(predict(part="count"), predict(part="zero"))
            case "beta":
                return side_by_side(predict(), predict(part="precision"))
        return predict()


class FromPolars(Glmfast):
    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        if not problem.is_frame or problem.timed == "predict-row":
            raise Unsupported("the input is not a frame")
        super().__init__(problem, tolerance)

    def convert(self, rows: Rows) -> pl.DataFrame:
        return pl.from_pandas(rows)


class Estimator(Glmfast):
    """`glmfast.sklearn`. Like the peers, it has to be rid of incomplete rows first."""

    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        if problem.family in ["beta", "zero_inflated"] or problem.y.ndim > 1:
            raise Unsupported("no estimator for this model")
        if problem.timed != "fit":
            raise Unsupported("only its fit is timed")
        super().__init__(problem, tolerance)
        link = {"binomial": "logit", "multinomial": "logit", "probit": "probit"}.get(problem.family)
        estimator = partial(GLMClassifier, link) if link else partial(GLMRegressor, self.family)
        unfitted = partial(estimator, formula=problem.terms if problem.is_frame else None)
        self.glm = lambda: unfitted().fit(problem.complete_rows(), problem.y).result_


class Many(Glmfast):
    def fit(self) -> None:
        self.model = gf.glm_many(*self.arguments, family=self.family)
        self.inference = self.model.params, self.model.std_errors, self.model.pvalues

    def fitted(self) -> Array:
        params = self.model.params.to_numpy().T
        return np.exp(params[0] + self.problem.data @ params[1:])


class GlmfastPath(Glmfast):
    def fit(self) -> None:
        self.model = gf.glm_path(*self.arguments, family=self.family)

    def fitted(self) -> Array:
        return self.model.params.to_numpy()


class Drop1(Glmfast):
    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        super().__init__(problem, tolerance)
        super().fit()

    def fit(self) -> None:
        gf.drop1(self.model)
