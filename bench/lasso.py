"""A standardised lasso path as a problem, and the peers that fit one."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from contender import Contender, Unsupported
from problem import Array, Problem
from scipy import sparse
from scipy.special import expit


@dataclass(frozen=True)
class PathProblem(Problem):
    """A contender's `fitted` gives a row of coefficients, intercept first, for each alpha."""

    alphas: Array | None = None

    @cached_property
    def matrix(self) -> Array | sparse.csc_array:
        if not self.factors:
            return self.data
        factors, numeric = self.data[[*self.factors]], self.data[[*self.numeric]].to_numpy()
        dummies = pd.get_dummies(factors, drop_first=True, sparse=True, dtype=float)
        return sparse.csc_array(sparse.hstack([dummies.sparse.to_coo(), numeric]))

    @cached_property
    def spreads(self) -> Array:
        return np.sqrt((self.matrix**2).mean(axis=0) - self.matrix.mean(axis=0) ** 2)

    def answer(self, fitted: Array) -> Array:
        """The objective at each alpha, or NaN where the path ended early."""
        inverse_link = expit if self.family == "binomial" else np.exp
        objectives = np.full(len(self.alphas), np.nan)
        for step, row in enumerate(fitted):
            deviance = super().answer(inverse_link(row[0] + self.matrix @ row[1:]))[0]
            penalty = self.alphas[step] * abs(row[1:]) @ self.spreads
            objectives[step] = deviance / (2 * len(self.y)) + penalty
        return objectives

    def gap(self, answer: Array, answers: list[Array]) -> float:
        return float(np.nanmax(answer / np.nanmin(answers, axis=0) - 1))


class Glmnet(Contender):
    """Its clock runs only while R fits."""

    def __init__(self, problem: PathProblem, tolerance: float | None) -> None:
        if not shutil.which("Rscript"):
            raise Unsupported("Rscript is not on the PATH")
        super().__init__(problem, tolerance)
        x, self.seconds_in_r = problem.matrix, 0.0
        self.files = {"y": problem.y, "alphas": problem.alphas, "shape": x.shape}
        if sparse.issparse(x):
            self.files |= {"x": x.data, "rows": x.indices, "starts": x.indptr}
        else:
            self.files["x"] = np.ascontiguousarray(x.T)

    def clock(self) -> float:
        return self.seconds_in_r

    def fit(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, values in self.files.items():
                np.asarray(values, np.float64).tofile(Path(folder, name))
            script = Path(__file__).with_suffix(".R")
            subprocess.run(["Rscript", script, folder, self.problem.family], check=True)
            self.seconds_in_r += np.fromfile(Path(folder, "seconds"))[0]
            self.params = np.fromfile(Path(folder, "params"))

    def fitted(self) -> Array:
        return self.params.reshape(-1, self.problem.matrix.shape[1] + 1)


class GlumPath(Contender):
    """Its penalty weights stand in for standardising, and it keeps factors as factors."""

    def __init__(self, problem: PathProblem, tolerance: float | None) -> None:
        from glum import GeneralizedLinearRegressor

        super().__init__(problem, tolerance)
        self.x = problem.data[problem.inputs] if problem.is_frame else problem.data
        self.model = GeneralizedLinearRegressor(
            family=problem.family,
            l1_ratio=1,
            alpha=problem.alphas.tolist(),
            alpha_search=True,
            P1=problem.spreads,
            drop_first=True,
        )

    def fit(self) -> None:
        self.model.fit(self.x, self.problem.y)

    def fitted(self) -> Array:
        return np.column_stack([self.model.intercept_path_, self.model.coef_path_])
