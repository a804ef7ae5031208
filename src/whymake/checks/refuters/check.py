"""The four refuters. They test the estimator, not the assumptions, so they only ever warn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.checks.refuters import alterations
from whymake.checks.refuters.alterations import Draw
from whymake.checks.refuters.refits import Budget, Refits
from whymake.data.sample import Sample
from whymake.estimators.inference.ratios import is_relative, means_of
from whymake.spec import checks as declared
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.check import Check, Status
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.outcomes import notation
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number
from whymake.stats.intervals import critical


@dataclass(frozen=True)
class Refuter:
    check: Check
    alter: Callable[[Sample], Draw]
    did: str
    """Completes "With …"."""
    fault: str
    """What a gap means, and what to do about it."""
    erases: bool = False
    """The right answer becomes zero. Otherwise it stays what it was."""
    tolerance: float = 0.5
    """The gap that is too small to matter, in standard errors."""
    tests_effect: bool = False

    def __call__(self, fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
        budget, divisor = Budget.of(fitted, checks), _divisor(fitted)
        repetitions = budget.permutations if self.tests_effect else budget.repetitions
        refit = Refits(fitted, budget.sample)
        draw = self.alter(budget.sample)
        refits = refit(draw, self.check.name, repetitions, outcome_only=self.tests_effect)
        # A refit is quicker than the real fit, and may have fewer rows: compare like with like.
        expected = np.zeros(1) if self.erases else refit.unaltered()["estimate"].to_numpy()
        error, estimates = refits["se"].median() / divisor, refits["estimate"].to_numpy()
        row = compare(estimates / divisor, expected / divisor, self.tolerance * error)
        row |= {"refits": len(refits), "rows": len(budget.sample), "p_effect": np.nan}
        message = self._finding(row, budget.sample)
        if row["gap"] <= row["limit"] > 4 * error:
            message += " The refits scatter so widely that only a large fault would show."
        # Along other routes, treatment and outcome are tied even where there is no effect.
        adjusts = ESTIMATORS[fitted.estimator].strategy == "backdoor" and not budget.narrowed
        if self.tests_effect and adjusts:
            row["p_effect"] = _p_effect(refits, refit.unaltered())

        status: Status = "pass" if row["gap"] <= row["limit"] else "warn"
        check = self.check.result(status, message + budget.note, row["gap"], row["limit"])
        return Findings.of(check, refuters=pd.DataFrame([{"check": self.check.name} | row]))

    def _finding(self, row: dict[str, float], sample: Sample) -> str:
        """A refit starts from a value of its own, so only its move is worth telling."""
        scale, unit = notation(sample.kind, sample.definition.scale or "absolute")
        observed, gap, limit = (
            number(scale * row[key], 2) + unit for key in ("observed", "gap", "limit")
        )
        found = f"be 0. It averaged {observed}" if self.erases else f"not move. It moved by {gap}"
        message = (
            f"With {self.did}, the estimate should {found} over "
            f"{count(int(row['refits']), 'refit')}, where up to {limit} is allowed."
        )
        return message if row["gap"] <= row["limit"] else f"{message} {self.fault}"


def _divisor(fitted: FittedEstimator[Sample]) -> float:
    """On a relative scale, refits are fractions of the real rows' untreated mean."""
    if not is_relative(fitted.task.sample):
        return 1.0
    if (baseline := float(means_of(fitted.fit).values[0])) <= 0:
        raise NotApplicable("The untreated mean is not above zero, so there is no lift to test.")
    return baseline


def compare(estimates: np.ndarray, expected: np.ndarray, tolerance: float) -> dict[str, float]:
    """The gap between two averages. It counts when it is beyond both `tolerance` and chance."""
    noise = np.sqrt(sum(each.var(ddof=len(each) > 1) / len(each) for each in (estimates, expected)))
    rounding = 1e-9 * np.abs(expected).max() + 1e-12
    gap = abs(estimates.mean() - expected.mean())
    return {
        "expected": expected.mean(),
        "observed": estimates.mean() if gap > rounding else expected.mean(),
        "gap": gap if gap > rounding else 0.0,
        "limit": max(tolerance, critical(max(len(estimates) - 1, 1), 0.999) * noise),
        "spread": estimates.std(),
    }


def _p_effect(refits: pd.DataFrame, baseline: pd.DataFrame) -> float:
    """By t statistics, which keeps the test valid when the arms' spreads differ."""
    null, seen = ((each["estimate"] / each["se"]).abs().fillna(0) for each in (refits, baseline))
    return (1 + (null >= seen.iloc[0]).sum()) / (1 + len(null))


placebo_treatment = Refuter(
    declared.PLACEBO_TREATMENT,
    alterations.shuffled_treatment,
    "the treatment shuffled",
    "The estimator finds an effect where there is none. Prefer another.",
    erases=True,
)
permuted_outcome = Refuter(
    declared.PERMUTED_OUTCOME,
    alterations.effectless_outcome,
    "the outcome shuffled so that only the covariates drive it",
    "The estimator takes the covariates' influence for an effect. Prefer `aipw`.",
    erases=True,
    # The arms' chance imbalance stays fixed, and it alone gives a gap of this order.
    tolerance=2.0,
    tests_effect=True,
)
random_common_cause = Refuter(
    declared.RANDOM_COMMON_CAUSE,
    alterations.with_random_covariate,
    "a column of random numbers adjusted for",
    "The estimator is unstable. Prefer a simpler model, or get more rows.",
)
data_subset = Refuter(
    declared.DATA_SUBSET,
    alterations.random_subset,
    f"a random {alterations.SUBSET:.0%} of the data",
    "The estimate depends on a few rows or on the table's size. Look for outliers.",
)
