"""How the self-test treats sound and faulty functions that a user might write."""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._shared import gated, percent, repeat, show
from whymake.spec.seeds import derive
from whymake.stats.glm import logistic

ROWS, EFFECT = 600, 1.0


def ols(data, treatment, outcome, covariates, shift=0.0, stretch=1.0):
    x = np.column_stack([data[[treatment, *covariates]], np.ones(len(data))])
    loadings, y = np.linalg.pinv(x), data[outcome].to_numpy()
    se = np.linalg.norm(loadings[0] * (y - x @ (loadings @ y)))
    return loadings[0] @ y + shift * se, stretch * se


def weighting(data, treatment, outcome, covariates):
    x = np.column_stack([np.ones(len(data)), data[covariates]])
    t, y = data[treatment].to_numpy(), data[outcome].to_numpy()
    chance = expit(x @ logistic(x, t, np.ones(len(t))))
    return np.average(y, weights=t / chance) - np.average(y, weights=(1 - t) / (1 - chance))


CASES = {
    "Least squares": ({"function": ols}, False),
    "Least squares, skewed and unequal noise": ({"function": ols}, True),
    "Weighting, bootstrapped": ({"function": weighting}, False),
    "Biased by 2 standard errors": ({"function": ols, "shift": 2}, False),
    "Biased by 5 standard errors": ({"function": ols, "shift": 5}, False),
    "Half the standard error": ({"function": ols, "stretch": 0.5}, False),
    "A tenth of the standard error": ({"function": ols, "stretch": 0.1}, False),
}


def study(case: str, seed: int) -> tuple[str, bool]:
    """The self-test's status, and whether the final interval held the truth."""
    (options, rough), rng = CASES[case], np.random.default_rng(seed)
    a, b = rng.normal(size=(2, ROWS))
    t = rng.binomial(1, expit(0.6 * a - 0.4 * b - rough))
    noise = (1 + t) * (rng.exponential(size=ROWS) - 1) if rough else rng.normal(size=ROWS)
    frame = pd.DataFrame({"a": a, "b": b, "t": t, "y": EFFECT * t + a + b / 2 + noise})
    given = {
        "question": {"treatment": "t", "outcome": "y"},
        "confounders": ["a", "b"],
        "estimators": {"mine": options},
        "learners": {"repeats": 1},
    }
    (found,) = gated(frame, given)
    (answer,), checks = found.answers, found.findings["checks"].set_index("check")
    return checks["status"]["self_test"], answer.ci_low <= EFFECT <= answer.ci_high


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    studies = parser.parse_args().studies

    def line(case: str) -> tuple[str, ...]:
        draws = ((case, derive(0, case, index)) for index in range(studies))
        status, held = map(np.array, zip(*repeat(study, draws), strict=True))
        shares = status == "fail", status == "warn", held[status != "fail"]
        return case, *map(percent, shares)

    show(["Function", "Vetoed, %", "Corrected, %", "Coverage if not vetoed, %"], map(line, CASES))


if __name__ == "__main__":
    main()
