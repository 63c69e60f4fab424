"""Seeded random problems over all families, links, designs, units and sizes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from exact_rows import inverse_link
from scipy import sparse

import glmfast as gf

FAMILIES = [gf.Gaussian, gf.Binomial, gf.Poisson, gf.Gamma, gf.InverseGaussian]
RARER_FAMILIES = [gf.QuasiBinomial, gf.QuasiPoisson, gf.Exponential]
MODELS = [kind(link) for kind in FAMILIES * 2 + RARER_FAMILIES for link in kind.links]
# eta has the unit of y to this power.
POWERS = {"identity": 1, "sqrt": 0.5, "inverse": -1, "negative_inverse": -1, "inverse_squared": -2}


@dataclass
class Case:
    """The model matrix is `plain @ units`: tame columns, times a triangle of shifts and scales."""

    family: gf.Family
    inputs: tuple
    options: dict
    plain: np.ndarray
    units: np.ndarray
    y: np.ndarray

    @property
    def weights(self):
        return self.options.get("weights", np.ones(len(self.y)))

    @property
    def offset(self):
        return self.options.get("offset", np.zeros(len(self.y)))

    def fit(self):
        return gf.glm(*self.inputs, family=self.family, cov="model", **self.options)

    def __str__(self):
        model = self.inputs[0] if isinstance(self.inputs[0], str) else type(self.inputs[0]).__name__
        return f"{self.family} {model} {self.plain.shape} {list(self.options)}"


def draw_case(seed, number, most_rows=40_000):
    rng = np.random.default_rng([seed, number])
    family = MODELS[rng.integers(len(MODELS))]
    edges = [2, 12, 60, 500, 4000, 40_000]
    size = rng.choice(5, p=[0.2, 0.35, 0.33, 0.1, 0.02])
    n = min(int(rng.integers(edges[size], edges[size + 1])), most_rows)
    intercept = rng.random() < 0.88
    terms, data, plain, units = _draw_design(rng, n, intercept)
    y, options = _draw_response(rng, family, plain)
    if rng.random() < 0.08:
        options["start"] = rng.normal(size=len(units)) * 10.0 ** rng.integers(-2, 3)
    form = rng.random()
    if form < 0.8:
        inputs = (f"y ~ {' + '.join([str(int(intercept)), *terms])}", pd.DataFrame(data | {"y": y}))
    else:
        matrix = (plain @ units)[:, int(intercept) :]
        inputs = (matrix if form < 0.92 else sparse.csr_array(matrix), y)
        options["intercept"] = intercept
    return Case(family, inputs, options, plain, units, y)


def _draw_numbers(rng, n):
    """On a binary grid, so that adding a shift is exact."""
    values = [
        lambda: rng.normal(size=n),
        lambda: rng.random(n),
        lambda: rng.standard_t(2, n).clip(-200, 200),
        lambda: rng.lognormal(size=n),
        lambda: rng.integers(0, 4, n),
        lambda: rng.random(n) < 0.15,
    ][rng.integers(6)]()
    return np.round(values * 1024.0) / 1024


def _draw_design(rng, n, intercept):
    terms, data, dummies = [], {}, {}
    columns, entries = ([np.ones(n)], {(0, 0): 1.0}) if intercept else ([], {})

    def add(column, scale=1.0, shift=0.0, base=0):
        if shift:
            entries[base, len(columns)] = scale * shift
        entries[len(columns), len(columns)] = scale
        columns.append(column)
        return len(columns) - 1

    for name in "ab"[: rng.choice(3, p=[0.45, 0.35, 0.2])]:
        n_levels = (
            40 if name == "a" and 60 < n < 1500 and rng.random() < 0.2 else rng.integers(2, 6)
        )
        codes = rng.choice(n_levels, n, p=rng.dirichlet(np.full(n_levels, 1.5)))
        levels = np.unique(codes)
        if len(levels) > 1:
            data[name] = pd.Categorical(codes)
            dummies[name] = [add(1.0 * (codes == level)) for level in levels[bool(columns) :]]
            terms.append(name)
    numbers = []
    for k in range(max(rng.choice([0, 1, 1, 2, 3, 6]), not columns)):
        values, scale, shift = _draw_numbers(rng, n), 1.0, 0.0
        if k >= 2 and rng.random() < 0.15:
            values = 0.3 * numbers[0][0] - 1.7 * numbers[1][0]
        elif intercept and rng.random() < 0.15:
            scale, shift = 2.0 ** rng.integers(-20, 20), rng.choice([2000, 100_000])
        elif rng.random() < 0.3:
            scale = 10.0 ** rng.integers(-12, 13)
        add(values, scale, shift)
        numbers.append((values, scale, shift))
        data[f"x{k}"] = (values + shift) * scale
        terms.append(f"x{k}")
    if intercept and 0 < len(dummies.get("a", [])) < 6:
        if "b" in dummies and rng.random() < 0.4:
            terms.append("a:b")
            for b in dummies["b"]:
                for a in dummies["a"]:
                    add(columns[a] * columns[b])
        if numbers and rng.random() < 0.25:
            terms.append("a:x0")
            for a in dummies["a"]:
                add(columns[a] * numbers[0][0], *numbers[0][1:], a)
    units = np.zeros((len(columns), len(columns)))
    for place, value in entries.items():
        units[place] = value
    return terms, data, np.column_stack(columns), units


def _draw_response(rng, family, plain):
    (n, p), link, kind, options = plain.shape, str(family.link), family.rows, {}
    signal = plain @ rng.normal(size=p)
    signal = (signal - signal.mean()) / (signal.std() + 1e-9) * rng.choice([0.2, 1, 1, 3])
    offset = rng.normal(size=n) * 0.4 if rng.random() < 0.25 else np.zeros(n)
    if kind == "binomial":
        unit = 1.0
        if link == "identity":
            offset *= 0.1
            mu = 0.4 + 0.2 * signal + offset
        else:
            mu = inverse_link(link, signal + offset + rng.choice([-3, -1, -1, 0]))
        mu = mu.clip(0, 1)
    else:
        unit = 10.0 ** rng.integers(-12, 13) if rng.random() < 0.4 else 1.0
        if kind == "poisson":
            unit = rng.choice([0.1, 1, 1, 5, 100, 1e9])
        if link == "log":
            mu = np.exp((signal + offset).clip(-6, 6))
        else:
            mu = (1 + 0.4 * signal + offset).clip(0.05) ** (1 / POWERS[link])
            offset *= unit ** POWERS[link]
    if offset.any():
        options["offset"] = offset
    if rng.random() < 0.3:
        options["weights"] = rng.lognormal(size=n) * 10.0 ** rng.choice([0, 0, -9, 9])
    spread = rng.choice([0.01, 0.2, 0.5, 1.5])
    if kind == "binomial":
        trials = rng.choice([1, 1, 1, 4, 50, 10**9])
        if trials > 1:
            options["weights"] = 1.0 * rng.integers(1 + trials // 4, trials + 1, n)
        trials = options["weights"] if trials > 1 else np.ones(n)
        return rng.binomial(trials.astype(np.int64), mu) / trials, options
    if kind == "poisson":
        return 1.0 * rng.poisson(mu * unit), options
    if kind == "gamma":
        return unit * mu * rng.gamma(spread**-2, spread**2, n), options
    if kind == "inverse_gaussian":
        return unit * rng.wald(mu, spread**-2), options
    return unit * (mu + spread * 0.5 * rng.normal(size=n)), options
