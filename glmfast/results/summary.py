"""What the summary of a fit says, and how its numbers are spelled."""

import math
from typing import Any

from glmfast.data import level_label
from glmfast.errors import BoundaryWarning, GlmfastWarning, SeparationWarning
from glmfast.families import Beta, Family, Hurdle, JointFamily, Multinomial, ZeroInflated
from glmfast.results.distributions import two_sided
from glmfast.results.page import Summary, stars_of
from glmfast.results.record import FitRecord
from glmfast.results.tables import wald_statistics

_MOST_ROWS = 500
_MOST_LISTED = 12


def summarise(fit: FitRecord) -> Summary:
    return Summary(_describe_model(fit), _spell_coefficients(fit), _describe_fit(fit), _notes(fit))


def _describe_model(fit: FitRecord) -> list[tuple[str, str]]:
    model, family = fit.model, fit.family
    method = ", bias-reduced" if fit.figures.firth else ""
    pairs = [
        ("Formula", " ".join(model.formula.split()))
        if model.formula
        else ("Response", model.response_name),
        ("Family", f"{_describe_family(family)}{method}"),
    ]
    if isinstance(family, Multinomial):
        pairs.append(("Against class", level_label(family.reference)))
    if model.event is not None:
        pairs.append(("Event", f"{model.response_name} is {model.event}"))
    if model.offset:
        pairs.append(("Offset", "given as a vector" if model.offset is True else model.offset))
    if references := {k: v for spec in model.specs for k, v in spec.references.items()}:
        levels = (f"{name} = {level_label(level)}" for name, level in references.items())
        pairs.append(("Reference", ", ".join(levels)))
    dropped = (
        f" ({fit.figures.n_dropped:,} dropped for missing values)" if fit.figures.n_dropped else ""
    )
    pairs.append(("Observations", f"{fit.nobs:,}{dropped}"))
    if robust := fit.figures.robust:
        clusters = zip(robust.cluster_names, robust.n_clusters, strict=True)
        by = " and ".join(f"{name} ({count:,} clusters)" for name, count in clusters)
        pairs.append(("Covariance", f"{robust.kind} sandwich" + (by and f", by {by}")))
    return [(label, printable(text)) for label, text in pairs]


def _describe_family(family: Family) -> str:
    if isinstance(family, ZeroInflated | Hurdle):
        zero = "P(y > 0)" if isinstance(family, Hurdle) else "P(structural zero)"
        return f"{family.name} {family.count.name}, log link; logit link for {zero}"
    precision = "; log link for the precision" if isinstance(family, Beta) else ""
    return f"{family.name}, {family.link} link{precision}"


def _spell_coefficients(fit: FitRecord) -> list[list[str]]:
    letter = "z" if fit.df_test == math.inf else "t"
    labels = fit.model.labels[:_MOST_ROWS]
    params, errors = fit.params()[:_MOST_ROWS], fit.std_errors()[:_MOST_ROWS]
    statistics = wald_statistics(params, errors)
    pvalues = two_sided(statistics, fit.df_test)
    numbers = _aligned_numbers([*params.tolist(), *errors.tolist()])
    table = [["", "Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)", ""]]
    part = None
    for k, (name, statistic, pvalue) in enumerate(
        zip(labels, statistics.tolist(), pvalues.tolist(), strict=True)
    ):
        stars = stars_of(pvalue)
        value = _special(statistic) or format(statistic, ".3f" if abs(statistic) < 1e6 else ".3e")
        cells = [numbers[k], numbers[len(labels) + k], value, _pvalue(pvalue), stars]
        if isinstance(name, tuple):
            if not k or name[0] != part:
                part = name[0]
                table.append([f"{printable(level_label(part))}:", *[""] * 5])
            name = f"  {name[1]}"
        table.append([printable(name), *cells])
    if n_more := len(fit.estimate.beta) - len(labels):
        table.append([f"and {n_more:,} more in tidy()", *[""] * 5])
    return table


def _describe_fit(fit: FitRecord) -> list[tuple[str, str]]:
    source = "Pearson" if fit.family.estimates_dispersion else "fixed"
    pairs = [
        *_describe_shape(fit),
        *[("Dispersion", f"{_number(fit.dispersion)} ({source})")]
        * (not isinstance(fit.family, JointFamily)),
        ("Null deviance", f"{_number(fit.figures.null_deviance)} on {fit.df_null:,} df"),
        ("Residual deviance", f"{_number(fit.deviance)} on {fit.df_resid:,} df"),
    ]
    if not math.isnan(fit.loglik):
        pairs.append(("Log-likelihood", _number(fit.loglik)))
        pairs.append(("AIC", f"{_number(fit.aic)} (BIC {_number(fit.bic)})"))
    return [*pairs, ("Iterations", str(fit.estimate.n_iterations))]


def _describe_shape(fit: FitRecord) -> list[tuple[str, str]]:
    source = "estimated" if fit.family.shape is None else "fixed"
    if math.isfinite(fit.theta_se):
        source = f"standard error {fit.theta_se:.4g}"
    shapes = [("Theta", fit.theta), ("Power", fit.power)]
    return [(name, f"{_number(value)} ({source})") for name, value in shapes if value > 0]


def _notes(fit: FitRecord) -> list[str]:
    notes = []
    if fit.aliased:
        notes.append(f"Aliased with earlier columns, so not estimated: {listed(fit.aliased)}.")
    if fit.theta == math.inf:
        notes.append(
            "The counts are not overdispersed: theta is infinite, and this is the Poisson fit."
        )
    elif fit.figures.shape and fit.figures.shape.at_edge:
        notes.append(f"The {'power' if fit.power > 0 else 'theta'} is at an end of its range.")
    return [*notes, *map(str, unusual_maximum(fit))]


def unusual_maximum(fit: FitRecord) -> list[GlmfastWarning]:
    """What a reader must know of a maximum at infinity or on a boundary."""
    notes: list[GlmfastWarning] = []
    limit = fit.estimate.limit
    if limit and limit.empties_zero_part == 1:
        notes.append(
            BoundaryWarning(
                "The data has no excess zeros: the maximum is on the boundary, where the "
                "probability of a structural zero is 0, and the count part is the fit without a "
                f"zero part. There is no finite estimate of {listed(fit.separated)}."
            )
        )
    elif limit and not limit.n_rows:
        notes.append(
            BoundaryWarning(
                "The maximum is on the boundary: theta and the mean before truncation go to 0 "
                f"together, so there is no finite estimate of {listed(fit.separated)}."
            )
        )
    elif limit:
        remedy = "; firth=True gives finite estimates" if fit.family.has_bias_reduction else ""
        edge = " Some rows have no excess zeros, which puts the maximum on the boundary."
        notes.append(
            SeparationWarning(
                f"Separation: the fit of {limit.n_rows:,} rows keeps improving without end, so "
                f"there is no finite estimate of {listed(fit.separated)}. Likelihood-ratio tests "
                f"still hold{remedy}.{edge if limit.empties_zero_part else ''}"
            )
        )
    if fit.estimate.on_boundary:
        notes.append(
            BoundaryWarning(
                "The maximum is on the boundary: some fitted means are at the edge of their range. "
                "Wald standard errors and tests do not hold there, and are left out."
            )
        )
    return notes


def listed(labels: list[Any]) -> str:
    names = [f"{label[1]} ({label[0]})" if isinstance(label, tuple) else label for label in labels]
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return printable(", ".join(names[:_MOST_LISTED])) + more


def printable(text: str) -> str:
    """Control characters in a name would move a terminal's cursor."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _special(value: float) -> str | None:
    return None if math.isfinite(value) else "NaN" if math.isnan(value) else f"{value:+}"


def _number(value: float) -> str:
    return _special(value) or format(value, ",.1f" if 1e6 <= abs(value) < 1e12 else ",.7g")


def _pvalue(value: float) -> str:
    if value < 2e-16:
        return "<2e-16"
    return _special(value) or format(value, ".2e" if value < 1e-3 else ".4f")


def _aligned_numbers(values: list[float]) -> list[str]:
    """With the same decimals, unless their sizes differ too much. Estimates come first."""
    errors = [value for value in values[len(values) // 2 :] if 0 < value < math.inf]
    sizes = [abs(value) for value in values if 0 < abs(value) < math.inf] or [1.0]
    decimals = max(0, 3 - math.floor(math.log10(min(errors or sizes))))
    width = decimals + max(0, math.log10(max(sizes)))
    style = f".{decimals}f" if width <= 9 else ".4e"
    return [_special(value) or format(value, style) for value in values]
