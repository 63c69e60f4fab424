"""The result of `glm`: a model, its estimates and the figures that came from its rows."""

from dataclasses import asdict, replace

from glmfast.families import Family, JointFamily, Tweedie
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.fitted import Shape
from glmfast.results.figures import Figures
from glmfast.results.record import FitRecord
from glmfast.results.rows import complete_figures
from glmfast.results.sketch import Sketch
from glmfast.results.typical import Typical, TypicalRow
from glmfast.storage.envelope import FilePath, write_file
from glmfast.storage.limits import read_aliasing, read_limit, write_aliasing, write_limit
from glmfast.storage.models import read_model, write_model
from glmfast.storage.sandwich import read_sandwich, write_sandwich
from glmfast.storage.values import Json, Section, write_array, write_hash, write_level, write_number


def save_result(fit: FitRecord, path: FilePath) -> None:
    write_file(path, "glm", _write_result(fit), read_result)


def _write_result(fit: FitRecord) -> Json:
    model = write_model(fit.model)
    estimate, figures = fit.estimate, complete_figures(fit)
    margin = estimate.bound_margin
    return {
        "model": model,
        "coefficients": write_array(estimate.beta),
        "shape": figures.shape and _write_shape(figures.shape),
        "aliasing": estimate.aliasing and write_aliasing(estimate.aliasing),
        "separation": estimate.limit and write_limit(estimate.limit),
        "boundary_margin": None if margin is None else write_number(margin),
        "firth": bool(figures.firth),
        "deviance": write_number(estimate.deviance),
        "deviance_remainder": write_number(estimate.remainder),
        "null_deviance": write_number(figures.null_deviance),
        "pearson": write_number(estimate.pearson),
        "loglik": write_number(figures.loglik),
        "n_iter": int(estimate.n_iterations),
        "nobs": int(figures.nobs),
        "n_dropped": int(figures.n_dropped),
        "largest_count": write_number(figures.largest_count),
        "fingerprint": write_hash(figures.fingerprint),
        "sketch": figures.sketch and asdict(figures.sketch),
        "typical": figures.typical and _write_typical(figures.typical),
        "inverse_information": {
            "diagonal": write_array(estimate.own),
            "root": write_array(estimate.root),
        },
        "df_test": None if figures.df_test is None else write_number(figures.df_test),
        "mean_weight": figures.mean_weight and write_number(figures.mean_weight),
        "robust_covariance": figures.robust and write_sandwich(figures.robust),
    }


def read_result(section: Section) -> FitRecord:
    model = read_model(section.section("model"))
    n = model.spans[-1].stop
    beta = section.vector("coefficients", n)
    information = section.section("inverse_information")
    estimate = Estimate(
        beta=beta,
        root=information.matrix("root", n, finite=False),
        own=information.vector("diagonal", n, finite=False),
        deviance=section.number("deviance"),
        pearson=section.number("pearson"),
        n_iterations=section.count("n_iter"),
        bound_margin=section.number("boundary_margin") if section.has("boundary_margin") else None,
        aliasing=section.optional("aliasing", read_aliasing, n),
        limit=section.optional("separation", read_limit, n),
        remainder=section.number("deviance_remainder"),
    )
    is_joint = isinstance(model.family, JointFamily)
    section.require(not (is_joint and estimate.on_boundary), "boundary_margin", "null")
    is_estimated = model.family.shape is None
    section.require(section.has("shape") == is_estimated, "shape", "given just if it was estimated")
    figures = Figures(
        nobs=section.count("nobs", 1),
        n_dropped=section.count("n_dropped"),
        null_deviance=section.number("null_deviance"),
        loglik=section.number("loglik"),
        shape=section.optional(
            "shape", _read_shape, model.family, estimate.root.shape[1] if n else None
        ),
        largest_count=section.number("largest_count", finite=True),
        fingerprint=section.hash("fingerprint"),
        checksum=0,  # it belongs to one build of the kernel; with_data takes it again
        firth=section.flag("firth"),
        robust=section.optional("robust_covariance", read_sandwich, estimate),
        typical=section.optional("typical", _read_typical),
        sketch=section.optional("sketch", _read_sketch),
        df_test=_read_positive(section, "df_test"),
        mean_weight=_read_positive(section, "mean_weight"),
    )
    return FitRecord(model, estimate, figures)


def _read_positive(section: Section, key: str) -> float | None:
    """A field that version 1 lacks."""
    if section.version == 1 or not section.has(key):
        return None
    section.require(section.number(key) > 0, key, "positive")
    return section.number(key)


def _write_shape(shape: Shape) -> Json:
    return {
        "value": write_number(shape.value),
        "std_error": write_number(shape.std_error),
        "at_edge": bool(shape.at_edge),
        **({"root": write_array(shape.root)} if shape.root else {}),
    }


def _read_shape(section: Section, family: Family, width: int | None) -> Shape:
    value = section.number("value")
    section.require(
        1 < value < 2 if isinstance(family, Tweedie) else value > 0, "value", "in range"
    )
    root = section.vector("root", width, finite=False).tolist() if "root" in section else ()
    return Shape(value, section.number("std_error"), section.flag("at_edge"), tuple(root))


def _write_typical(typical: TypicalRow) -> Json:
    columns = [
        {
            "name": column.name,
            "levels": [write_level(level) for level in column.levels] or None,
            "mean": write_number(column.mean),
            "low": write_number(column.low),
            "high": write_number(column.high),
            "within": [{"name": name, "positions": list(own)} for name, own in column.within],
        }
        for column in typical.columns
    ]
    return {"columns": columns, "offset": write_number(typical.offset)}


def _read_typical(section: Section) -> TypicalRow:
    parts = section.sections("columns")
    columns = [
        Typical(
            name=column.text("name"),
            levels=column.levels("levels") if column.has("levels") else (),
            mean=column.number("mean"),
            low=column.number("low"),
            high=column.number("high"),
        )
        for column in parts
    ]
    sizes = {column.name: len(column.levels) for column in columns}
    for k, part in enumerate(parts if section.version > 1 else []):
        within = [_read_nesting(own, columns[k], sizes) for own in part.sections("within")]
        columns[k] = replace(columns[k], within=tuple(within))
    return TypicalRow(columns=tuple(columns), offset=section.number("offset"))


def _read_nesting(
    section: Section, inner: Typical, sizes: dict[str, int]
) -> tuple[str, tuple[int, ...]]:
    name, positions = section.text("name"), section.value("positions", list)
    section.require(name != inner.name and sizes.get(name), "name", "that of another factor")
    is_valid = all(type(k) is int and 0 <= k < sizes[name] for k in positions)
    section.require(is_valid and 0 < len(positions) == len(inner.levels), "positions", "levels")
    return name, tuple(positions)


def _read_sketch(section: Section) -> Sketch:
    return Sketch(*map(section.number, ("response", "weights", "offsets", "predictors")))
