"""Models of columns that version 0.2.0 read in another way than today.

That version wrote them to tests/data/saved/version-1/read-*.json. Each has a mean for every group
of rows, so its fitted values are the means of those groups.
"""

import pandas as pd
import pyarrow as pa

_NUMBERS = [1.0, 3, 4, 8, 9, 15]
_BLANKS = {"y": _NUMBERS, "a": ["", "", " ", " ", "p", "p"]}
_HALVES = {"y": _NUMBERS, "a": ["", "", "q", "q", "p", "p"]}
_ANSWERS = ["Yes", "no", "no", "Yes", "Yes", "no"]
_DECLARED = pd.Categorical(["yes", "no", "no", "yes", "yes", "no"], ["yes", "no"])
_SIDES = [0, 0, 0, 1, 1, 1]
_CODED = pa.table({"y": _NUMBERS, "k": pa.array(_SIDES).dictionary_encode()})
_LONG = pd.array([10**18, 10**18 + 1, 5, 5, 5, None], "Int64")
_DOSES = [f"{1.7 * k:.2f} mg" for k in range(30)] * 2

# name: the two positional arguments of glm, its options, and the fitted values
CASES = {
    "blank-level": (("y ~ a", _BLANKS), {}, [2, 2, 6, 6, 12, 12]),
    "blank-in-x": ((pd.DataFrame(_BLANKS)[["a"]], _NUMBERS), {}, [2, 2, 6, 6, 12, 12]),
    "blank-compared": (("y ~ I(a == 'p')", _HALVES), {}, [4, 4, 4, 4, 12, 12]),
    "blank-present": (
        ("y ~ is.na(a)", {"y": _NUMBERS, "a": ["", "", "q", "q", None, None]}),
        {},
        [4, 4, 4, 4, 12, 12],
    ),
    "blank-cluster": (("y ~ 1", _BLANKS), {"cluster": "a"}, [40 / 6] * 6),
    "blank-response": (
        ("y ~ x", {"y": ["x", "", "", "x", "x", ""], "x": _SIDES}),
        {"family": "binomial"},
        [1 / 3] * 3 + [2 / 3] * 3,
    ),
    "event-no": (
        ("y ~ x", {"y": _ANSWERS, "x": _SIDES}),
        {"family": "binomial"},
        [2 / 3] * 3 + [1 / 3] * 3,
    ),
    "event-declared": (
        (pd.DataFrame({"x": _SIDES}), _DECLARED),
        {"family": "binomial"},
        [2 / 3] * 3 + [1 / 3] * 3,
    ),
    "event-of-factor": (
        ("factor(y) ~ x", {"y": _ANSWERS, "x": _SIDES}),
        {"family": "binomial"},
        [2 / 3] * 3 + [1 / 3] * 3,
    ),
    "dictionary": (
        ("y ~ k", _CODED.to_pandas(types_mapper=pd.ArrowDtype)),
        {},
        [8 / 3] * 3 + [32 / 3] * 3,
    ),
    "long-integers": (("y ~ factor(k)", {"y": _NUMBERS, "k": _LONG}), {}, [2, 2, 7, 7, 7, None]),
    "flags-with-nan": (
        ("y ~ k", {"y": _NUMBERS, "k": [True, True, False, False, False, float("nan")]}),
        {},
        [2, 2, 7, 7, 7, None],
    ),
    "bytes": (
        ("y ~ a", pd.DataFrame({"y": _NUMBERS, "a": [b"", b"", b"q", b"q", b"p", b"p"]})),
        {},
        [2, 2, 6, 6, 12, 12],
    ),
    "units": (("y ~ w", {"y": range(60), "w": _DOSES}), {}, [*range(15, 45)] * 2),
}
