"""The result of `glm_path`: a model, and at each alpha the coefficients that are not zero."""

import numpy as np

from glmfast.families import JointFamily, Multinomial
from glmfast.formula.limits import MAX_PATH_COEFFICIENTS
from glmfast.results.path import PathRecord, Validation
from glmfast.storage.envelope import FilePath, write_file
from glmfast.storage.models import read_model, write_model
from glmfast.storage.values import Json, Section, write_array, write_number

# Zeros are not stored, so a small file could otherwise ask for any amount of memory.
_MOST_VALUES = 250 * MAX_PATH_COEFFICIENTS


def save_path(path: PathRecord, file: FilePath) -> None:
    write_file(file, "path", _write_path(path), read_path)


def _write_path(path: PathRecord) -> Json:
    held_out = path.validation
    return {
        "model": write_model(path.model),
        "l1_ratio": path.l1_ratio,
        "nobs": path.nobs,
        "n_dropped": path.n_dropped,
        "n_iter": path.n_iter,
        "null_deviance": write_number(path.null_deviance),
        "alphas": write_array(path.alphas),
        "deviances": write_array(path.deviances),
        "coefficients": [
            {"positions": np.flatnonzero(beta).tolist(), "values": write_array(beta[beta != 0])}
            for beta in path.beta
        ],
        "cross_validation": held_out
        and {
            "deviances": write_array(held_out.deviance),
            "std_errors": write_array(held_out.std_error),
        },
    }


def read_path(section: Section) -> PathRecord:
    model = read_model(section.section("model"))
    family = model.family
    has_path = isinstance(family, Multinomial) or not isinstance(family, JointFamily)
    section.require(has_path and family.shape is not None, "model", "of a family that has paths")
    alphas = section.vector("alphas")
    is_falling = len(alphas) and alphas[-1] >= 0 and (np.diff(alphas) < 0).all()
    section.require(is_falling, "alphas", "falling, and not negative")
    shape = (len(family.classes) if isinstance(family, Multinomial) else 1, len(model.spec.names))
    size = shape[0] * shape[1]
    section.require(len(alphas) * size <= _MOST_VALUES, "alphas", "fewer for so many columns")
    entries = section.sections("coefficients")
    section.require(len(entries) == len(alphas), "coefficients", "one for each alpha")
    beta = np.zeros((len(alphas), size))
    for row, entry in zip(beta, entries, strict=True):
        positions = entry.positions("positions", size)
        row[positions] = entry.vector("values", len(positions))
    l1_ratio = section.number("l1_ratio")
    section.require(0 <= l1_ratio <= 1, "l1_ratio", "from 0 to 1")
    return PathRecord(
        model,
        alphas,
        beta.reshape(len(alphas), *shape),
        section.vector("deviances", len(alphas)),
        section.optional("cross_validation", _read_validation, len(alphas)),
        l1_ratio,
        section.number("null_deviance", finite=True),
        section.count("nobs"),
        section.count("n_dropped"),
        section.count("n_iter"),
    )


def _read_validation(section: Section, n_alphas: int) -> Validation:
    deviances = section.vector("deviances", n_alphas, finite=False)
    section.require(np.isfinite(deviances).any(), "deviances", "finite at some alpha")
    return Validation(deviances, section.vector("std_errors", n_alphas, finite=False))
