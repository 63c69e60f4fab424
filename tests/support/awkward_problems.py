"""Seeded problems for the models beyond R's glm, many of them small or degenerate.

Run as a script, it writes each model's problems to a folder as one CSV file for R.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

KINDS = [
    "negative_binomial",
    "inflated_poisson",
    "inflated_negative_binomial",
    "hurdle_poisson",
    "hurdle_negative_binomial",
    "beta",
    "multinomial",
    "tweedie",
]
N_PROBLEMS = 200


def _draw(kind, rng, eta, other):
    n, mu = len(eta), np.exp(eta)
    if kind == "multinomial":
        logits = [0 * eta, 2 * (eta - eta.mean()), 2 * other, -eta][: rng.integers(3, 5)]
        y = (softmax(logits, axis=0).cumsum(axis=0) < rng.random(n)).sum(axis=0)
        return np.append([0, 1, 2], y[3:])
    if kind == "beta":
        mean, precision = expit(eta - 1), np.exp(rng.uniform(0.5, 6) + other / 3)
        return rng.beta(mean * precision, (1 - mean) * precision).clip(1e-6, 1 - 1e-6).round(9)
    if kind == "tweedie":
        power, dispersion = rng.uniform(1.1, 1.9), np.exp(rng.uniform(-1.5, 1.5))
        events = rng.poisson(mu ** (2 - power) / (dispersion * (2 - power)))
        events[:5] += 1
        scale = dispersion * (power - 1) * mu ** (power - 1)
        return rng.gamma(events * (2 - power) / (power - 1), scale).round(9)
    theta = rng.choice([0.2, 1, 5, 1e6]) if "binomial" in kind else rng.choice([3, 1e6, 1e6])
    y = rng.poisson(mu * rng.gamma(theta, 1 / theta, n))
    if kind != "negative_binomial":
        y *= rng.random(n) > expit(other + rng.choice([-20, -2, -1, 0]))
    return np.append(np.maximum(y[:2], [1, 2]), np.append(0, y[3:]))


def problem(kind, seed):
    """The formula and the data."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    n = rng.choice([20, 40, 100, 300])
    x, z = rng.normal(size=(2, n)).round(6)
    g = np.append([0, 1, 2] * 2, rng.choice(3, n - 6, p=[0.5, 0.4, 0.1]))
    eta = rng.uniform(-0.5, 2.5) + rng.normal(0, 0.5) * x + rng.normal(0, 0.7, 3)[g]
    y = _draw(kind, rng, eta, rng.normal() * z)
    formula = rng.choice(["y ~ x", "y ~ x + g", "y ~ x + z + g"])
    if kind.startswith(("inflated", "hurdle")):
        formula += rng.choice(["", " | 1", " | z", " | g"])
    elif kind == "beta":
        formula += rng.choice([" | 1", " | z"])
    return str(formula), pd.DataFrame({"y": y, "x": x, "z": z, "g": np.array(list("abc"))[g]})


if __name__ == "__main__":
    for kind in KINDS:
        problems = [problem(kind, seed) for seed in range(N_PROBLEMS)]
        frames = [data.assign(seed=k, formula=f) for k, (f, data) in enumerate(problems)]
        pd.concat(frames).to_csv(Path(sys.argv[1]) / f"{kind}.csv", index=False)
