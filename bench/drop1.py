"""Time `drop1` on a nine-term Poisson model of freMTPL2freq against nine fits of that model."""

import argparse
import statistics
import time

import pandas as pd

import glmfast as gf

FORMULA = (
    "ClaimNb ~ Area + VehPower + VehAge + DrivAge + BonusMalus + VehBrand + VehGas + log(Density)"
    " + Region + offset(log(Exposure))"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the path of freMTPL2freq.parquet")
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()
    policies = pd.read_parquet(options.data)
    # Encoding text would slow only the fits.
    policies = policies.astype(dict.fromkeys(["Area", "VehBrand", "VehGas", "Region"], "category"))
    fit = gf.glm(FORMULA, policies, family="poisson")
    print(gf.drop1(fit).to_string(), end="\n\n")
    work = {
        "nine fits": lambda: [gf.glm(FORMULA, policies, family="poisson") for _ in range(9)],
        "drop1": lambda: gf.drop1(fit),
    }
    seconds: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(options.turns):
        for name, run in work.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        print(f"{name:<10}{1000 * median:8.1f} ms")
    print(f"drop1 takes as long as {9 * medians['drop1'] / medians['nine fits']:.1f} fits")


if __name__ == "__main__":
    main()
