"""Outcomes with a known effect on the study's own rows, and how each estimator did on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtr

from whymake.checks.base import Decision
from whymake.checks.tools.noise import scattered
from whymake.checks.tools.surfaces import additive_fit, flexible_fit
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.stages import BOTH_ARMS
from whymake.estimators.regression import population, settings_of
from whymake.estimators.tilting import tilt
from whymake.spec.errors import NotApplicable
from whymake.spec.results import LEVEL, Check, Findings, Status
from whymake.spec.settings.checks import Checks
from whymake.spec.words import number

_ADEQUATE = 0.9
"""Coverage warns when it is significantly below this."""


@dataclass(frozen=True, eq=False)
class World:
    """The real covariates and treatment, with a fitted model taken for the truth."""

    sample: Sample
    mean: np.ndarray
    residuals: np.ndarray
    effect: float

    @classmethod
    def of(cls, task: Task[Sample], effect: float | None) -> Self:
        sample = task.sample
        if task.shared is None:
            raise NotApplicable("An arm has too few rows to fit a model to simulate from.")
        low, high = settings_of(sample)
        weights = population(task)
        if sample.dose:
            means = additive_fit(sample, low, high, sample.t)
            residuals = sample.y - means[2]
        else:
            arms = flexible_fit(sample, task.rng("world"))(sample.x, BOTH_ARMS)
            means = np.array([*arms, np.where(sample.t == 1, arms[1], arms[0])])
            held_out = task.shared.outcome.mean
            residuals = sample.y - np.where(sample.t == 1, held_out[1], held_out[0])
            if task.estimand == "ato":
                weights = sample.w * tilt(task.shared.propensity.mean, "ato")[0]
        if effect is not None:
            shift = (effect - np.average(means[1] - means[0], weights=weights)) / sample.step
            means = means + shift * (np.array([low, high, sample.t]) - low.mean())
        if sample.binary:
            means = means.clip(0, 1)
        truth = np.average(means[1] - means[0], weights=weights)
        return cls(sample, means[2], residuals, float(truth))

    def draw(self, rng: np.random.Generator) -> Sample:
        outcome = scattered(self.sample, self.mean, self.residuals, rng)
        return self.sample.with_column(self.sample.outcome, outcome)


def calibration(decision: Decision, checks: Checks) -> Findings:
    runs, parts = decision.findings["calibration_runs"], []
    if runs.empty:
        return Findings()
    for name, own in runs.sort_values("repetition", kind="stable").groupby("estimator", sort=False):
        if own["estimate"].notna().any():
            row = _summary(own, decision.threshold)
            found = Findings.of(_judge(row), calibration=pd.DataFrame([row]))
            parts.append(found.tag(estimator=str(name)))
    return Findings.merge(parts)


def _summary(runs: pd.DataFrame, threshold: float) -> dict[str, float]:
    """A run that gave no estimate counts as a miss."""
    truth, errors = runs["truth"].iloc[0], runs["estimate"] - runs["truth"]
    right = runs["ci_low"] > threshold if truth > threshold else runs["ci_high"] < threshold
    return {
        "repetitions": len(runs),
        "truth": truth,
        "bias": errors.mean(),
        "bias_error": errors.sem(),
        "rmse": np.sqrt((errors**2).mean()),
        "coverage": ((runs["ci_low"] <= truth) & (truth <= runs["ci_high"])).mean(),
        "width": (runs["ci_high"] - runs["ci_low"]).mean(),
        "power": np.nan if np.isclose(truth, threshold, atol=1e-12) else right.mean(),
    }


def _judge(row: dict[str, float]) -> Check:
    runs, coverage = int(row["repetitions"]), row["coverage"]
    message = (
        f"With an effect of {number(row['truth'])} planted in these rows {runs:,} times, its "
        f"{LEVEL:.0%} interval held the truth in {coverage:.0%}, and its bias was "
        f"{number(row['bias'], 2)}."
    )
    status: Status = "pass"
    if bdtr(round(coverage * runs), runs, _ADEQUATE) < 0.05:
        status = "warn"
        message += " Its interval is too confident on data like these. Prefer a method that held."
    return Check("calibration", status, message, coverage, _ADEQUATE)
