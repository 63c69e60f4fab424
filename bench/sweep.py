"""Fit seeded random problems, and check each outcome with an independent verifier.

python bench/sweep.py --problems 2000 --seed 1
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from random_problems import draw_case
from verifier import judge


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of problems to run again")
    options = parser.parse_args()
    outcomes: Counter[str] = Counter()
    for number in options.only or range(options.problems):
        case = draw_case(options.seed, number)
        try:
            outcomes[judge(case)] += 1
        except Exception as error:
            outcomes["FAILED"] += 1
            reason = " ".join(str(error).split())[:150]
            print(f"{number}: {case}: {type(error).__name__}: {reason}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return int("FAILED" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
