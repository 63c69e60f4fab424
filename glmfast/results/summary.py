"""What the summary of a fit says, and how its numbers are spelled."""

import itertools
import math

import numpy as np

from glmfast.data import level_label
from glmfast.errors import AliasingWarning, BoundaryWarning, GlmfastWarning, SeparationWarning
from glmfast.families import Beta, Family, Hurdle, JointFamily, Multinomial, ZeroInflated
from glmfast.results.distributions import two_sided
from glmfast.results.page import Summary, printable, stars_of
from glmfast.results.record import FitRecord
from glmfast.results.tables import wald_statistics
from glmfast.results.terms import listed, spanned_terms

_MOST_ROWS = 500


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
        kind = "CR2" if robust.kind == "HC2" and by else robust.kind
        why = ", as the weights are no numbers of trials" if fit.figures.mean_weight else ""
        pairs.append(("Covariance", f"{kind} sandwich" + (f", by {by}" if by else why)))
    if fit.shares:
        pairs.append(("Tests", "t with Bell and McCaffrey's degrees of freedom"))
    elif fit.figures.df_test is not None and fit.df_test < math.inf:
        pairs.append(("Tests", f"t on {fit.df_test:,.6g} degrees of freedom"))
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
    degrees = fit.shares.of_coefficients[:_MOST_ROWS] if fit.shares else None
    pvalues = two_sided(statistics, fit.df_test if degrees is None else degrees)
    numbers = _aligned_numbers([*params.tolist(), *errors.tolist()])
    table = [["", "Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)", ""]]
    if degrees is not None:
        table[0].insert(3, "df")
    part, blanks = None, [""] * (len(table[0]) - 1)
    for k, (name, statistic, pvalue) in enumerate(
        zip(labels, statistics.tolist(), pvalues.tolist(), strict=True)
    ):
        stars = stars_of(pvalue)
        value = _special(statistic) or format(statistic, ".3f" if abs(statistic) < 1e6 else ".3e")
        cells = [numbers[k], numbers[len(labels) + k], value, _pvalue(pvalue), stars]
        if degrees is not None:
            cells.insert(2, _special(degrees[k]) or f"{degrees[k]:.1f}")
        if isinstance(name, tuple):
            if not k or name[0] != part:
                part = name[0]
                table.append([f"{printable(level_label(part))}:", *blanks])
            name = f"  {name[1]}"
        table.append([printable(name), *cells])
    if n_more := len(fit.estimate.beta) - len(labels):
        table.append([f"and {n_more:,} more in tidy()", *blanks])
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
    if fit.figures.df_test and not fit.figures.robust:
        source = "shrunken towards the other columns'"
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
    if fit.shares:
        is_lone = np.isnan(fit.shares.of_coefficients) & np.isfinite(fit.params())
        if lone := list(itertools.compress(fit.model.labels, is_lone)):
            notes.append(
                f"A single cluster decides, so there is no standard error, of {listed(lone)}."
            )
    return [*notes, *map(str, cautions(fit))]


def cautions(fit: FitRecord) -> list[GlmfastWarning]:
    """What a reader must know, so that it is a warning as well as a note."""
    if not (fit.estimate.aliasing and (spanned := spanned_terms(fit))):
        return _unusual_maximum(fit)
    warning = AliasingWarning(
        f"Other terms span {listed([term.label for term in spanned])}, so the data cannot tell "
        "its effect from theirs: its coefficients depend on which later column is left out."
    )
    return [warning, *_unusual_maximum(fit)]


def _unusual_maximum(fit: FitRecord) -> list[GlmfastWarning]:
    """One at infinity or on a boundary."""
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
    aliasing = fit.estimate.aliasing
    if fit.estimate.on_boundary and aliasing and not fit.aliased:
        names = [fit.model.labels[k] for k in aliasing.probe.nonzero()[0]]
        notes.append(
            BoundaryWarning(
                f"The maximum is not unique: other values of {listed(names)} fit as well, up to "
                "the boundary. Predictions that depend on the choice are NaN, and Wald standard "
                "errors and tests are left out."
            )
        )
    elif fit.estimate.on_boundary:
        notes.append(
            BoundaryWarning(
                "The maximum is on the boundary: some fitted means are at the edge of their range. "
                "Wald standard errors and tests do not hold there, and are left out."
            )
        )
    return notes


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
