"""Model matrices, their order and their names against R's, on training data and on new data."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from glmfast.data import as_table
from glmfast.formula import build, parse
from glmfast.formula.terms import Fitted

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "formulas.json").read_text())
CASES = REFERENCE["cases"]


def read_frame(name):
    frame = pd.DataFrame(REFERENCE[name])
    for column, levels in REFERENCE["levels"].items():
        frame[column] = pd.Categorical(frame[column], levels, ordered=column == "o")
    return frame


TRAIN, NEW = read_frame("train"), read_frame("new")


def build_case(case):
    data = TRAIN[case["columns"]] if "columns" in case else TRAIN
    # Some of these have an operator that changes nothing, which only a saved model may have.
    text = Fitted(case["formula"]) if case.get("lax") else case["formula"]
    return build(parse(text), as_table(data))


def assert_digest(values, expected):
    """Compare the products with two fixed vectors, which is how the R script stores a matrix."""
    assert (values is None) == (expected is None)
    if values is not None:
        rows = np.arange(1, len(values) + 1)
        digest = np.atleast_2d(values.T) @ np.column_stack([np.sin(rows), np.cos(rows**2)])
        assert_allclose(digest, np.reshape(expected, (-1, 2)), rtol=1e-9, atol=1e-11)


def as_in_r(name):
    """R puts a level or a column number straight after the variable."""
    name = re.sub(r"\[(?:T\.)?(.*?)\](?=:|$)", r"\1", name.replace(" ", ""))
    for ours, theirs in ("Intercept", "(Intercept)"), ("True", "TRUE"), ("False", "FALSE"):
        name = name.replace(ours, theirs)
    return name


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_training_data(case):
    frame = build_case(case)
    spec = frame.specs[0]
    assert_digest(frame.matrices[0].to_sparse().toarray(), case["matrix"])
    assert_digest(frame.response, case["response"])
    assert_digest(frame.offsets[0], case.get("offset"))
    kept = np.arange(len(TRAIN)) if frame.rows is None else frame.rows
    assert np.setdiff1d(np.arange(len(TRAIN)), kept).tolist() == case["dropped"]
    assert frame.n_dropped == len(case["dropped"])

    assign = [k for k, term in enumerate(spec.terms, 1) for _ in range(term.start, term.stop)]
    assert [0] * spec.intercept + assign == case["assign"]
    # R respells these, and numbers the columns of other contrasts and of one-column bases.
    if not re.search(r"\*\*|1e-1|C\(|\(x, 1\)|NA|NULL|paste.*flag|cbind\(log", case["formula"]):
        assert [as_in_r(name) for name in spec.names] == [n.replace(" ", "") for n in case["names"]]
        assert [as_in_r(t.label) for t in spec.terms] == [t.replace(" ", "") for t in case["terms"]]


@pytest.mark.parametrize(
    "case", [case for case in CASES if "new_matrix" in case], ids=lambda case: case["formula"]
)
def test_new_data(case):
    spec = pickle.loads(pickle.dumps(build_case(case).specs[0]))
    matrix, offset, missing = spec.replay(as_table(NEW))
    assert ([] if missing is None else np.flatnonzero(missing).tolist()) == case["new_missing"]
    complete = slice(None) if missing is None else ~missing
    dense = matrix.to_sparse().toarray()
    assert dense.shape == (len(NEW), len(spec.names))
    assert np.isfinite(dense).all()
    assert_digest(dense[complete], case["new_matrix"])
    assert_digest(None if offset is None else offset[complete], case.get("new_offset"))

    for row in (0, 5):
        one, _, one_missing = spec.replay(as_table(NEW.iloc[row].to_dict()))
        assert (one_missing is not None) == (row in case["new_missing"])
        assert_allclose(one.to_sparse().toarray()[0], dense[row], rtol=1e-13, atol=1e-15)
