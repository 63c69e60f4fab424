"""The models in tests/data/saved. Run as a script, it writes the files that are missing.

A file that exists is never written again: it stands for those that users have.
"""

import warnings
from pathlib import Path

from r_reference import dataset, fit_case, recorded

import glmfast as gf
from glmfast.storage.envelope import VERSION

SAVED = Path(__file__).parent.parent / "data" / "saved"

_GLM = """gaussian-weights gaussian-freq-weights binomial-probit response-factor response-cbind
response-proportion-quasi offset-formula offset-argument offset-weights gamma-inverse
exponential-negative_inverse inverse_gaussian-inverse_squared no-intercept-factor
interaction-slopes poly missing-ns aliased-binomial"""
_MODELS = """nb-offset tweedie-fixed tweedie-estimated zero_inflated-poisson-offset-no-bar
zero_inflated-negative_binomial-bar hurdle-poisson-offset-zero hurdle-negative_binomial-no-bar
beta-logit beta-interaction multinomial-reference multinomial-integer"""

# Those whose numbers R recorded
FROM_R = {
    name: recorded(file, "fits")[name]
    for file, names in [("glm.json", _GLM), ("models.json", _MODELS)]
    for name in names.split()
}


def _trees():
    trees = dataset("trees")
    return trees[["Girth", "Height"]], trees["Volume"]


def _sprays():
    """Spray C leaves no insect."""
    sprays = dataset("InsectSprays")
    return sprays.assign(count=sprays["count"].where(sprays["spray"] != "C", 0))


_EXPRESSIONS = (
    "Ozone ~ bs(Wind, df=4) + poly(Temp, 2, raw=TRUE) + scale(Solar.R) + C(Month, sum)"
    " + cut(Day, 3) + I(Wind > median(Wind)) + sin(pi * Day / 15) + C(copies, ref=2)"
)

# name: a function that gives the two positional arguments of glm, and its options
OTHERS = {
    "array": (lambda: (_trees()[0].to_numpy(), _trees()[1]), {}),
    "frame": (_trees, {}),
    "separated": (lambda: ("count ~ spray", _sprays()), {"family": "poisson"}),
    "boundary": (lambda: ("count ~ spray", _sprays()), {"family": gf.Poisson("identity")}),
    "firth": (lambda: ("count ~ spray", _sprays()), {"family": "poisson", "firth": True}),
    "hurdle-separated": (lambda: ("count ~ spray", _sprays()), {"family": gf.Hurdle()}),
    "theta": (lambda: ("count ~ spray", _sprays()[:24]), {"family": gf.NegativeBinomial(theta=2)}),
    "robust": (lambda: ("Volume ~ Girth + Height", dataset("trees")), {"cov": "HC0"}),
    "clustered": (
        lambda: ("Ozone ~ Wind", dataset("airquality")),
        {"cluster": ["Month", "Day"]},
    ),
    "expressions": (lambda: (_EXPRESSIONS, dataset("airquality")), {}),
}

_SPELLINGS = (
    "Ozone ~ poly(Wind, Temp, degree=2) + C(Month, Poly([5, 6, 7, 8, 12]), 2)"
    " + as.numeric(factor(Day)) + cr(Solar.R, df=3, constraints='center')"
)
_BINOMIAL = {"family": "binomial"}

# Those with fields that version 1 lacks
SINCE_VERSION_2 = {
    "spellings": (lambda: (_SPELLINGS, dataset("airquality")), {}),
    "few-clusters": (lambda: ("Ozone ~ Wind", dataset("airquality")), {"cluster": "Month"}),
    "sample": (lambda: ("low ~ age", dataset("birthwt")), _BINOMIAL | {"weights": "w"}),
    "robust-theta": (
        lambda: ("art ~ ment", dataset("bioChemists")),
        {"family": gf.Hurdle("negative_binomial"), "cov": "HC0"},
    ),
    "nested": (lambda: ("count ~ spray + maker", dataset("InsectSprays")), {}),
    "narrow-gap": (lambda: ("setosa ~ Petal.Length", dataset("iris")), _BINOMIAL),
    "wide-gap": (
        lambda: ("setosa ~ Petal.Length + Petal.Width + Sepal.Width", dataset("iris")),
        _BINOMIAL,
    ),
    "either-part": (lambda: ("count ~ spray", _sprays()), {"family": gf.ZeroInflated()}),
}
IN_VERSION_1 = {*FROM_R, *OTHERS}
OTHERS |= SINCE_VERSION_2


def fit_afresh(name):
    if name in FROM_R:
        return fit_case(FROM_R[name])
    arguments, options = OTHERS[name]
    with warnings.catch_warnings(action="ignore", category=gf.GlmfastWarning):
        return gf.glm(*arguments(), **options)


if __name__ == "__main__":
    folder = SAVED / f"version-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in [*FROM_R, *OTHERS]:
        if not (folder / f"{name}.json").exists():
            fit_afresh(name).save(folder / f"{name}.json")
