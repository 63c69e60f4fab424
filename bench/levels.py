"""How often the tests of negative binomial `glm_many` reject a true null."""

import warnings

import numpy as np

import glmfast as gf
from glmfast.arrays import Floats

N_TESTS = 20_000
CASES = [  # samples, columns in one call, thetas, form
    (6, 5000, "10", "shrink=False"),
    *[(n, 5000, "10", "") for n in (4, 6, 12, 40)],
    *[(6, 5000, kind, "") for kind in ("spread", "trend", "outliers", "wild", "Poisson", "1")],
    *[(4, 5000, kind, "") for kind in ("outliers", "wild")],
    *[(6, n, "spread", "") for n in (1, 5, 50)],
    (6, 5, "Poisson", ""),
    (6, 5000, "2", "paired"),
    *[(n, 5000, "10", "by=") for n in (6, 12, 40, 100)],
]


def draw(rng: np.random.Generator, n_samples: int, n_columns: int, kind: str) -> Floats:
    means = np.exp(rng.uniform(np.log(15), np.log(5000), n_columns))
    is_odd = rng.random(n_columns) < 0.05
    thetas = {
        "spread": rng.lognormal(np.log(10), 1, n_columns),
        "trend": rng.lognormal(0, 0.4, n_columns) / (0.03 + 2 / means),
        "outliers": np.where(is_odd, 1.0, 20.0),
        "Poisson": 1e9,
    }.get(kind, float(kind) if kind.isdigit() else 10.0)
    counts = rng.poisson(means * rng.gamma(thetas, 1 / thetas, (n_samples, n_columns)))
    counts[0, is_odd & (kind == "wild")] *= 100
    return counts.astype(np.float64)


def pvalues(Y: Floats, form: str) -> Floats:
    rows, family = np.arange(len(Y)), "negative_binomial"
    if form == "by=":
        sample, column = np.indices(Y.shape).reshape(2, -1)
        data = {"y": Y.ravel(), "x": sample % 2, "column": column}
        fits = gf.glm_many("y ~ x", data, by="column", family=family, reduced="~ 1")
    else:
        pairs = rows[:, None] // 2 == np.arange(1, len(Y) // 2 if form == "paired" else 1)
        X = np.column_stack([rows % 2, pairs])
        fits = gf.glm_many(X, Y, family=family, reduced=X[:, 1:], shrink=form != "shrink=False")
    return np.array([fits.pvalues.iloc[:, 1], fits.lrtest["pvalue"]])


def main() -> None:
    warnings.simplefilter("ignore", gf.FailedFitWarning)
    rng = np.random.default_rng(0)
    for n_samples, n_columns, kind, form in CASES:
        calls = range(min(N_TESTS // n_columns, 4000))
        found = np.hstack([pvalues(draw(rng, n_samples, n_columns, kind), form) for _ in calls])
        rates = (
            ", ".join(
                f"{100 * np.mean(row < 0.05 / k):.{d}f}" for k, d in [(1, 1), (5, 1), (50, 2)]
            )
            for row in found
        )
        print(
            f"| {n_samples} | {n_columns:,} | {kind} | {form} | {' | '.join(rates)} |", flush=True
        )


if __name__ == "__main__":
    main()
