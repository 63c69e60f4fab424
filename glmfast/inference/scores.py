"""The rows' scores in every parameter, theta too, summed as a sandwich needs them."""

import math
from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats
from glmfast.data import Factor
from glmfast.design.blocks import ModelMatrix
from glmfast.families import JointFamily, Multinomial
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.problem import Predictor
from glmfast.inference.meat import ClusterSums, RowMeat, sum_clusters, sum_rows, sum_shares
from glmfast.inference.residuals import find_leverage, residual_scale, response_residuals, room_left
from glmfast.inference.training import Training, training_on
from glmfast.inputs.model import Rows
from glmfast.results.record import FitRecord


def with_theta(fit: FitRecord) -> Estimate:
    """The estimate with log theta as its last coefficient, if that has a standard error."""
    estimate, shape = fit.estimate, fit.figures.shape
    if not (shape and math.isfinite(shape.std_error)):
        return estimate
    root, row = estimate.root, np.array(shape.root)
    if not shape.root:  # a plain negative binomial's theta is orthogonal to its coefficients
        root = np.hstack([root, np.zeros((len(root), 1))])
        row = np.append(np.zeros(root.shape[1] - 1), shape.std_error / shape.value)
    beta, own = np.append(estimate.beta, math.log(shape.value)), np.append(estimate.own, 0)
    return replace(
        estimate, beta=beta, root=np.vstack([root, row]), own=own, aliasing=None, limit=None
    )


def sum_by_row(fit: FitRecord, kind: str, rows: Rows) -> RowMeat:
    data = training_on(fit, rows)
    estimate, matrices, scores = _scores(fit, data)
    if kind in ("HC2", "HC3") and not fit.estimate.on_boundary:
        room = room_left(find_leverage(fit, data)) ** (0.5 if kind == "HC2" else 1)
        scores[0] = scores[0] / room
        if (is_alone := np.isnan(room)).any():  # no residual, so the model's variance stands in
            scores[0][is_alone] = np.sqrt(residual_scale(fit) * _information(data)[is_alone])
    if rows.frequencies is not None:
        scores = [score * np.sqrt(rows.frequencies) for score in scores]
    return sum_rows(estimate, matrices, scores)


def sum_by_cluster(fit: FitRecord, kind: str, rows: Rows, by: list[Factor]) -> list[ClusterSums]:
    data = training_on(fit, rows)
    estimate, matrices, scores = _scores(fit, data)
    if rows.frequencies is not None:
        scores = [score * rows.frequencies for score in scores]
    sums = [sum_clusters(estimate, matrices, scores, c.codes, len(c.levels)) for c in by]
    if kind != "HC2" or fit.estimate.on_boundary:
        return sums
    weights = _information(data) * data.frequencies
    shares = sum_shares(fit.estimate, matrices[0], weights, by[0].codes, len(by[0].levels))
    return [replace(sums[0], shares=shares)]


def _information(data: Training) -> Floats:
    """The expected curvature of one copy of each row; 0 for a separated one."""
    return np.where(np.isfinite(data.etas[0]), data.term("expected"), 0)


def _scores(fit: FitRecord, data: Training) -> tuple[Estimate, list[ModelMatrix], list[Floats]]:
    """Of one copy's log-likelihood in each predictor; 0 for a separated one."""
    family, estimate = data.family, with_theta(fit)
    matrices = [part.matrix for part in data.rows.predictors]
    if isinstance(family, Multinomial):  # its means, unlike its log odds, are never open
        own = [family.classes.index(label) for label in family.parts]
        return estimate, matrices, list(data.weights * response_residuals(data).T[own])
    if estimate is not fit.estimate:
        matrices.append(Predictor.constant(len(data.y)).matrix)
    if isinstance(family, JointFamily) or estimate is not fit.estimate:
        theta = [np.full(len(data.y), math.log(family.shape))] if family.shape else []
        etas = np.nan_to_num([*data.etas, *theta])
        if family.link == "log" or isinstance(family, JointFamily):
            etas = np.clip(etas, -340, 340)
        likelihood = (fit.family if theta else family).likelihood()
        scores = data.weights * likelihood.row_terms(data.y, etas)[2 : 2 + len(matrices)]
    else:
        scores = data.term("score")[None]
    for eta, score in zip(data.etas, scores, strict=False):
        score[~np.isfinite(eta)] = 0
    return estimate, matrices, list(scores)
