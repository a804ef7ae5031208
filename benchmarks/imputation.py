"""Bias and coverage under `missing: impute`, beside dropping rows and filling in the mean.

`python -m benchmarks.imputation [REPETITIONS]`. Each study has 1,000 rows and a true
effect of 0, and a confounder is blank more often among the treated and at high outcomes.
"""

import sys
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._shared import show
from whymake.analysis.api import estimate
from whymake.spec.seeds import derive


@dataclass(frozen=True)
class World:
    gap: str = "x"
    """The confounder with blanks: the number `x` or the category `g`."""
    curve: float = 0.0
    """The weight of x² in the outcome and the treatment."""
    binary: bool = False
    cluster: int = 1
    """Neighbouring rows that share half the variance of x and of the outcome's noise."""

    def draw(self, n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The whole table, and the table with its blanks."""
        unit = np.arange(n) // self.cluster

        def noise() -> np.ndarray:
            return (rng.normal(size=n) + rng.normal(size=n)[unit]) / np.sqrt(2)

        z = rng.normal(size=n)
        x, g = z / 2 + noise(), np.digitize(z + rng.normal(size=n), [-0.6, 0.6])
        push = 0.6 * x + (g == 1) - 0.4 + 0.2 * self.curve * (x**2 - 1)
        t = rng.random(n) < expit(push)
        y = 1.5 * x + z + 2 * (g == 1) + self.curve * x**2 + noise()
        y = (y > 0.6) * 1.0 if self.binary else y
        whole = pd.DataFrame({"t": t, "x": x, "z": z, "g": np.array(list("abc"))[g], "y": y})
        whole["unit"] = unit
        blank = rng.random(n) < expit(-1.8 + (y - y.mean()) / y.std() + 0.5 * t)
        return whole, whole.assign(**{self.gap: whole[self.gap].mask(blank)})


OPTIONS: dict[str, dict[str, Any]] = {
    "regression": {"terms": "x + I(x**2)"},
    "aipw": {"propensity": "spline", "outcome": "spline"},
}
STUDIES = [
    ("Linear", World(), "regression"),
    ("Curved", World(curve=1.0), "regression"),
    ("Blank category", World(gap="g"), "regression"),
    ("Yes/no outcome", World(binary=True), "regression"),
    ("Clusters of 10", World(cluster=10), "regression"),
    ("Curved", World(curve=1.0), "aipw"),
]


def trial(world: World, seed: int, estimator: str) -> dict[str, tuple[float, bool]]:
    """Each policy's estimate, and whether its interval covers the truth."""
    whole, gappy = world.draw(1000, np.random.default_rng(seed))
    filled = gappy.fillna({"x": gappy["x"].mean(), "g": gappy["g"].mode()[0]})
    tables = {"whole": whole, "impute": gappy, "drop": gappy, "mean": filled}
    found = {}
    for policy, frame in tables.items():
        data = {
            "missing": "impute" if policy == "impute" else "drop",
            "imputations": 10,
            "cluster": "unit" if world.cluster > 1 else None,
        }
        fit = estimate(
            frame,
            treatment="t",
            outcome="y",
            confounders=["x", "z", "g"],
            estimator=estimator,
            options=OPTIONS[estimator],
            data=data,
            seed=seed,
            learners={"repeats": 1, "folds": 3},
        )
        found[policy] = fit.estimate, fit.ci_low <= 0 <= fit.ci_high
    return found


def main(repetitions: int = 100) -> None:
    def line(name: str, world: World, estimator: str) -> list[str]:
        runs = repetitions if estimator == "regression" else repetitions * 2 // 5  # It is dearer.
        trials = [trial(world, derive(0, name, i), estimator) for i in range(runs)]
        cells = [f"{name}, `{estimator}`", str(runs)]
        for policy in trials[0]:
            results = np.array([each[policy] for each in trials])
            (bias, covered), errors = results.mean(0), results.std(0, ddof=1) / np.sqrt(runs)
            cells.append(f"{bias:+.3f} ({errors[0]:.3f}); {covered:.0%} ({100 * errors[1]:.0f})")
        return cells

    print("Bias; coverage (Monte Carlo errors).\n")
    policies = ["No blanks", "`impute`", "`drop`", "Mean or mode filled in"]
    show(["Study", "Runs", *policies], starmap(line, STUDIES))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
