"""A short run of bench/sweep.py, and proof that its verifier can fail."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from random_problems import draw_case
from verifier import judge


def test_random_problems():
    outcomes = Counter(judge(draw_case(0, number, most_rows=2000)) for number in range(400))
    assert set(outcomes) == {"interior", "boundary", "limit", "refused"}


def test_the_verifier_notices_weights_that_are_slightly_off():
    cases = [draw_case(0, number, most_rows=200) for number in range(40)]
    cases = [case for case in cases if len(case.y) > 3 * len(case.units) and np.ptp(case.y)]
    assert len(cases) > 20
    for case in cases:
        other = replace(case, options=case.options | {"weights": 1.00001 * case.weights})
        other.fit = case.fit
        if judge(case) != "refused":
            with pytest.raises(AssertionError):
                judge(other)


def test_a_level_ridge_of_maxima_that_ends_on_a_bound():
    assert judge(draw_case(8123, 731)) == "boundary"
