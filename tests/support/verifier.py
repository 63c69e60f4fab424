"""Judge a fit by NumPy and SciPy alone: optimality conditions, and linear programmes for limits."""

import warnings

import numpy as np
from exact_rows import Rows
from scipy import linalg, optimize, sparse

import glmfast as gf

EPS = np.finfo(float).eps


def judge(case):
    """Returns "interior", "boundary", "limit" or "refused", or raises AssertionError."""
    rows = Rows(case.family.rows, str(case.family.link), case.y, case.weights)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", gf.GlmfastWarning)
            fit = case.fit()
            eta = fit.predict(scale="link").to_numpy()
            fit.summary()
    except gf.GlmfastError as error:
        with np.errstate(all="ignore"):
            _check_refusal(case, rows, str(error))
        return "refused"
    with np.errstate(all="ignore"):
        return _check_fit(case, rows, fit, eta)


def independent_columns(matrix):
    """Those that do not depend on earlier ones, by Gram-Schmidt."""
    basis, kept = np.zeros((len(matrix), 0)), np.zeros(matrix.shape[1], bool)
    for k, column in enumerate(matrix.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        if linalg.norm(rest) > 1e-10 * linalg.norm(column):
            basis, kept[k] = np.column_stack([basis, rest / linalg.norm(rest)]), True
    return kept


def _spaces(matrix):
    """Orthonormal bases of the row space and the null space."""
    if not matrix.size:
        return np.zeros((matrix.shape[1], 0)), np.eye(matrix.shape[1])
    _, values, vectors = linalg.svd(matrix, full_matrices=len(matrix) < matrix.shape[1])
    rank = (values > 1e-11 * values[0]).sum()
    return vectors[:rank].T, vectors[rank:].T


def separable_rows(matrix, sides):
    """The most rows that one direction moves to their side, while it moves no other row."""
    null = _spaces(matrix[sides == 0])[1]
    found = np.zeros(len(sides), bool)
    if sides.any() and null.size:
        signed, copy_of = np.unique((matrix * sides[:, None])[sides != 0], True, True, axis=0)[::2]
        signed = signed @ null
        signed[abs(signed) < 1e-11] = 0
        gained = np.zeros(len(signed), bool)
        while not gained.all():
            form = -signed[~gained].sum(axis=0)
            new = ~gained & (signed @ _lowest(form, signed) > 1e-8)
            if not new.any():
                break
            gained |= new
        found[sides != 0] = gained[copy_of.ravel()]
    return found


def _lowest(form, signed):
    options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    result = optimize.linprog(
        form, -signed, np.zeros(len(signed)), bounds=(-1, 1), options=options | {"presolve": False}
    )
    assert result.success, f"the verifier's programme failed: {result.message}"
    return result.x


def _can_be_negative(form, signed):
    """By more than the solver has gained from breaking its constraints."""
    direction = _lowest(form, signed)
    return form @ direction < -1e-9 + 10 * (signed @ direction).min(initial=0)


def _limits(matrix, sides, gone, forms):
    """For each form, 0 if it stays finite, else its infinity, or NaN if it can take either."""
    null = _spaces(matrix[~gone])[1]
    signed = (matrix * sides[:, None])[gone] @ null
    signed[abs(signed) < 1e-11] = 0
    limits = np.zeros(len(forms))
    for k, form in enumerate(forms):
        inner = form @ null
        if abs(inner).max() > 1e-11 * abs(form).max():
            inner /= abs(inner).max()
            falls, rises = (_can_be_negative(s * inner, signed) for s in (1, -1))
            limits[k] = np.nan if falls and rises else np.inf if rises else -np.inf
    return limits


def _check_fit(case, rows, fit, eta):
    kept = independent_columns(case.plain)
    assert fit.aliased == list(fit.params.index[~kept]), f"aliased {fit.aliased}"
    assert fit.df_resid == len(eta) - kept.sum(), "degrees of freedom"
    assert not np.isnan(eta).any(), "a training row has no prediction"
    matrix, forms = case.plain[:, kept], _coefficient_forms(case, kept)
    params, errors = fit.params.to_numpy()[kept], fit.std_errors.to_numpy()[kept]

    gone = np.isinf(eta)
    sides = rows.sides
    if (rows.kind, rows.link) == ("gaussian", "log"):  # not convex: any row may be given up
        sides = np.where(gone, -1, sides)
        if (gone & (rows.y > 0)).any():
            assert _runs_off(rows, matrix, case.offset), "rows were given up without need"
    assert (gone == separable_rows(matrix, sides)).all(), f"{gone.sum()} rows called separated"
    assert (np.sign(eta[gone]) == sides[gone]).all(), "a row went to the wrong side"
    limits = _limits(matrix, sides, gone, forms) if gone.any() else np.zeros(len(forms))
    finite = limits == 0
    assert np.array_equal(np.where(np.isfinite(params), 0, params), limits, equal_nan=True), (
        f"limits {params} are not {limits}"
    )
    assert np.isnan(errors[~finite]).all(), "a standard error without an estimate"
    lost = (rows.weights * rows.y**2)[gone].sum() if rows.kind == "gaussian" else 0

    rows, matrix, offset, eta = rows.take(~gone), matrix[~gone], case.offset[~gone], eta[~gone]
    assert (rows.room(eta) >= 0).all(), "a fitted mean is out of range"
    held = rows.room(eta) == 0
    assert fit.on_boundary == held.any(), f"on_boundary with {held.sum()} rows on a bound"
    gamma, eta, root = _polish(rows, matrix, offset, eta, held)

    free = rows.take(~held)
    score, information = free.derivatives(eta[~held])
    # What rounding eta to double precision does to the deviance, whatever the solver.
    blur = 8 * EPS * (abs(matrix) @ abs(gamma) + abs(offset) + (rows.link not in _UNITS))[~held]
    noise = information @ blur**2
    deviance = rows.deviance(eta).sum() + lost
    allowed = 1e-8 * deviance + abs(score) @ blur + 1e4 * noise
    assert abs(fit.deviance - deviance) <= allowed, f"deviance {fit.deviance} is not {deviance}"

    # Errors count in standard errors, at a dispersion that does not depend on the weights' unit.
    spread = np.sqrt(deviance / max(len(eta), 1))
    tolerance = 1e-5 * spread + 1e3 * np.sqrt(noise)
    assert linalg.norm(root.T @ (matrix[~held].T @ score)) <= tolerance, "the score is not zero"
    _check_null_deviance(case, fit)
    if held.any():
        _check_multipliers(rows, matrix, eta, held)
    unit_errors = linalg.norm(forms @ root, axis=1)
    gaps = abs(params - forms @ gamma) - 1e-10 * abs(forms) @ (
        abs(gamma) + abs(gamma).max(initial=0)
    )
    assert (gaps <= tolerance * unit_errors)[finite].all(), f"{params} are not {forms @ gamma}"
    if held.any():
        assert np.isnan(errors).all(), "Wald errors on a boundary"
        return "boundary"
    if not case.family.estimates_dispersion:
        assert np.allclose(errors[finite], unit_errors[finite], 1e-5, 0), "standard errors"
    elif fit.df_resid and (pearson := rows.pearson(eta).sum() + lost) > 1e12 * noise:
        wanted = unit_errors * np.sqrt(pearson / fit.df_resid)
        assert np.allclose(errors[finite], wanted[finite], 1e-5, 0), "standard errors"
    return "limit" if gone.any() else "interior"


_UNITS = ("identity", "sqrt", "inverse", "negative_inverse", "inverse_squared")


def _check_null_deviance(case, fit):
    """With an intercept and no offset, the null model's mean is that of y under every link."""
    if fit.df_null < fit.nobs and not case.offset.any():
        rows = Rows(case.family.rows, "identity", case.y, case.weights)
        mean = np.average(case.y, weights=case.weights)
        if np.ptp(case.y) and (mean > 0 or case.family.link != "log"):
            wanted = rows.deviance(np.full(len(case.y), mean)).sum()
            assert np.isclose(fit.null_deviance, wanted, 1e-8, 0), "null deviance"
    elif fit.df_null < fit.nobs and case.family.link not in ("identity", "log"):
        assert np.isfinite(fit.null_deviance), "no null deviance"


def _coefficient_forms(case, kept):
    """The coefficients of the given columns, as linear forms in those of the plain ones."""
    through = linalg.lstsq(case.plain[:, kept], case.plain)[0] if kept.any() else case.plain[:0]
    through[:, kept] = np.eye(kept.sum())
    through[abs(through) < 1e-11] = 0
    return linalg.solve_triangular(through @ case.units[:, kept], np.eye(kept.sum()))


def _polish(rows, matrix, offset, eta, held):
    """Newton steps from the fit, with the held rows fixed.

    Returns the coefficients, eta, and a root of the inverse information.
    """
    gamma = np.zeros(matrix.shape[1])
    if not matrix.size:
        return gamma, eta, np.zeros((len(gamma), 0))
    for _ in range(2):
        gamma += linalg.lstsq(matrix, eta - offset - matrix @ gamma, cond=1e-11)[0]
    size = abs(eta).max() + abs(offset).max() + (rows.link not in _UNITS)
    assert abs(matrix @ gamma + offset - eta).max() <= 1e-6 * size, "eta is outside the span"
    eta = np.where(held, eta, matrix @ gamma + offset)
    null = _spaces(matrix[held])[1]
    moving = matrix[~held] @ null
    moving[abs(moving) < 1e-11] = 0
    # Gram-Schmidt can take rounding for a direction once the null space has mixed the columns.
    basis = null @ _spaces(moving)[0] if held.any() else null[:, independent_columns(moving)]
    if not basis.size:
        return gamma, eta, basis
    free, columns = rows.take(~held), matrix[~held] @ basis
    for _ in range(3):
        score, information = free.derivatives(eta[~held])
        weighted = columns * np.sqrt(information)[:, None]
        order = np.argsort(-abs(weighted).max(axis=1))
        _, triangle, pivots = linalg.qr(weighted[order], mode="economic", pivoting=True)
        root = basis[:, pivots] @ linalg.solve_triangular(triangle, np.eye(len(triangle)))
        white = matrix[~held] @ root
        values, vectors = linalg.eigh(white.T @ (white * free.observed(eta[~held])[:, None]))
        assert values[0] > -1e-5, "a saddle point"
        curved = vectors[:, values > 1e-6]
        step = root @ curved @ (curved.T @ (white.T @ score) / values[values > 1e-6])
        gamma, eta = gamma + step, np.where(held, eta, eta + matrix @ step)
        assert (free.room(eta[~held]) > 0).all(), "Newton's step leaves the range"
    return gamma, eta, root


def _check_multipliers(rows, matrix, eta, held):
    """The gradient must be a non-negative sum of the outward normals of the held rows."""
    outward = np.where(eta[held] == rows.bounds[0], -1.0, 1.0)
    inside, size = eta.copy(), abs(eta).max() or 1
    inside[held] -= outward * 1e-15 * size
    score, information = rows.derivatives(inside)
    normals = np.unique(matrix[held] * outward[:, None], axis=0).T
    left = optimize.nnls(normals, matrix.T @ score, maxiter=100 * normals.shape[1])[1]
    rounding = 1e-12 * size * (information[~held].sum() + rows.weights.sum())
    assert left <= 1e-6 * abs(score).sum() + rounding, "a held row would rather leave its bound"


def _check_refusal(case, rows, message):
    matrix = case.plain[:, independent_columns(case.plain)]
    if "no coefficients give every row a finite mean" in message:
        assert (~matrix.any(axis=1) & (case.offset == 0)).any(), "refused, but feasible"
    elif "no coefficients give every row a mean" in message:
        assert _widest_room(rows, matrix, case.offset) <= 1e-9, "refused, but feasible"
    else:
        raise AssertionError(f"refused: {message}")


def _widest_room(rows, matrix, offset):
    size = abs(offset).max() or 1
    limits = [(b, s) for b, s in zip(rows.bounds, (1, -1), strict=True) if np.isfinite(b)]
    result = optimize.linprog(
        np.append(np.zeros(matrix.shape[1]), -1),
        sparse.vstack(
            [sparse.csr_array(np.c_[-s * matrix, np.ones(len(matrix))]) for _, s in limits]
        ),
        np.concatenate([s * (offset - bound) / size for bound, s in limits]),
        bounds=[(None, None)] * matrix.shape[1] + [(None, 1)],
    )
    return result.x[-1]


def _runs_off(rows, matrix, offset):
    """Whether the best of several descents by SciPy ends with some means at zero."""
    size, roots = abs(rows.y).mean(), np.sqrt(rows.weights / rows.weights.mean())
    first = linalg.lstsq(matrix, np.log(size) - offset)[0]

    def means(gamma):
        return np.exp(matrix @ gamma + offset) / size

    def jacobian(gamma):
        return matrix * (roots * means(gamma))[:, None]

    rng = np.random.default_rng(0)
    ends = [
        optimize.least_squares(
            lambda gamma: roots * (means(gamma) - rows.y / size),
            first + shake * rng.normal(size=len(first)),
            jacobian,
            ftol=1e-15,
            xtol=1e-15,
            gtol=1e-15,
            max_nfev=500,
        )
        for shake in (0, 0.1, 0.1)
    ]
    return abs(means(min(ends, key=lambda end: end.cost).x)).min() < 1e-6
