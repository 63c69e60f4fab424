"""A model without its estimates: the family, the response and the columns of each part."""

from glmfast.errors import DataError
from glmfast.families import (
    BUILT_IN,
    Beta,
    Family,
    Hurdle,
    JointFamily,
    Link,
    Multinomial,
    NegativeBinomial,
    Tweedie,
    ZeroInflated,
    as_family,
)
from glmfast.formula import Spec
from glmfast.inputs.model import Model
from glmfast.inputs.parts import CONSTANT
from glmfast.inputs.response import MOST_CLASSES
from glmfast.storage.specs import read_spec, write_spec
from glmfast.storage.values import Json, Section, write_array, write_level

_NOT_BUILT_IN = (
    "a model with a user-defined family, link or variance cannot be saved, because a saved model "
    "holds no code; pickle it, or keep its table from tidy()"
)


def write_model(model: Model) -> Json:
    first, *others = model.specs
    return {
        "formula": model.formula,
        "family": _write_family(model.family),
        "response": model.response_name,
        "event": model.event,
        "offset": model.offset,
        **({"from_version_1": True} if model.is_version_1 else {}),
        "columns": write_spec(first),
        "other_columns": write_spec(others[0]) if others and others[0] is not first else None,
    }


def read_model(section: Section) -> Model:
    family = _read_family(section.section("family"))
    n_others = len(family.parts) - 1 if isinstance(family, JointFamily) else 0
    first = other = read_spec(section.section("columns"))
    if section.has("other_columns"):
        other = read_spec(section.section("other_columns"))
        both_formulas = isinstance(first, Spec) and isinstance(other, Spec)
        section.require(
            isinstance(family, Beta | ZeroInflated | Hurdle)
            and (both_formulas or other in (CONSTANT, first)),
            "other_columns",
            "those of a second part",
        )
    return Model(
        formula=section.value("formula", str, type(None)),
        family=family,
        specs=(first, *[other] * n_others),
        response_name=section.text("response"),
        event=section.value("event", str, type(None)),
        offset=section.value("offset", str, bool),
        is_version_1=section.version == 1
        or ("from_version_1" in section and section.flag("from_version_1")),
    )


def _write_family(family: Family) -> Json:
    is_known = type(family) is BUILT_IN.get(family.name)
    if not (is_known and isinstance(family.link, Link)):
        raise DataError(_NOT_BUILT_IN)
    fields: Json = {"name": family.name, "link": str(family.link)}
    if isinstance(family, NegativeBinomial):
        fields["theta"] = family.theta
    elif isinstance(family, Tweedie):
        fields["power"] = family.power
    elif isinstance(family, ZeroInflated | Hurdle):
        fields["count"] = family.count.name
    elif isinstance(family, Multinomial):
        fields["classes"] = [write_level(level) for level in family.classes]
        fields["reference"] = family.classes.index(family.reference)
        fields["log_odds"] = write_array(family.log_odds)
    return fields


def _read_family(section: Section) -> Family:
    default = as_family(section.choice("name", tuple(BUILT_IN)))
    link = section.choice("link", default.links)
    if isinstance(default, NegativeBinomial):
        return NegativeBinomial(link, section.number("theta") if section.has("theta") else None)
    if isinstance(default, Tweedie):
        return Tweedie(link, section.number("power") if section.has("power") else None)
    if isinstance(default, ZeroInflated | Hurdle):
        return type(default)(section.choice("count", ("poisson", "negative_binomial")))
    if isinstance(default, Multinomial):
        classes = section.levels("classes")
        is_valid = 2 <= len(classes) <= MOST_CLASSES and len(set(classes)) == len(classes)
        section.require(is_valid, "classes", f"from 2 to {MOST_CLASSES} classes")
        family = Multinomial(classes[section.count("reference", 0, len(classes) - 1)])
        log_odds = section.vector("log_odds", len(classes) - 1)
        vars(family).update(classes=classes, log_odds=tuple(log_odds.tolist()))
        return family
    return type(default)(link)
