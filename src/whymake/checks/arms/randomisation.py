"""Whether an experiment's arms are as alike as chance makes them: as assigned, and as analysed.

Each gate's chance of a false alarm is shared among all that it tests in the whole experiment.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr

from whymake.checks.arms.balance import covariate_columns, shown_terms
from whymake.checks.base import Experiment
from whymake.checks.self_test.judgement import HARMLESS
from whymake.data.blocks import block_of, cell_sums, share_of
from whymake.data.sample import Sample
from whymake.spec.check import CheckResult
from whymake.spec.checks import ATTRITION, BALANCE
from whymake.spec.contrasts import Contrast
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number
from whymake.stats.intervals import critical, unit_sums

_ALPHA = 0.001


class _Arms:
    """Compares the arms within blocks, by what the randomisation alone implies.

    They are weighted as in the estimate, since weights may be what makes them alike.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample, self.blocks, self.w = sample, block_of(sample), sample.w
        sums = cell_sums(sample, self.w)
        self.totals, sizes = sums.sum(axis=1), cell_sums(sample, sample.copies).sum(axis=1)
        share = share_of(sums[:, 1], self.totals)[self.blocks]
        self.excess, self.information = sample.t - share, self.w @ (share * (1 - share))
        # What a row's squared score counts for, and its block's mean square of `excess`.
        self.squares = self.w**2 / sample.copies * share_of(sizes, sizes - 1)[self.blocks]
        parts = (np.bincount(self.blocks, self.squares * each) for each in (self.excess**2, 1))
        self.variance = share_of(*parts)[self.blocks]

    def centred(self, values: np.ndarray) -> np.ndarray:
        means = share_of(np.bincount(self.blocks, self.w * values), self.totals)
        return values - means[self.blocks]

    def gap(self, values: np.ndarray) -> tuple[float, float]:
        """Treated less control, and its error. That is the larger of the pooled and the robust
        one, since each alone is too small for a rare value in unequal arms."""
        values = self.centred(values)
        scores = self.excess * values
        robust = unit_sums(np.sqrt(self.squares) * scores, self.sample.cluster)
        error = np.sqrt(max(robust @ robust, (self.squares * self.variance) @ values**2))
        return self.w @ scores / self.information, error / self.information

    def p_value(self, values: np.ndarray) -> float:
        gap, error = self.gap(values)
        return float(2 * ndtr(-abs(gap) / error)) if error > 1e-12 * abs(values).max() else 1.0

    def standardised(self, values: np.ndarray) -> np.ndarray:
        values = values - np.average(values, weights=self.w)
        return share_of(values, np.sqrt(np.average(values**2, weights=self.w)))


def balance(experiment: Experiment, checks: Checks) -> Findings:
    """One row for each contrast."""
    if not experiment.assignment.rows.covariates:
        message = "The arms are compared within blocks, and no other covariate is listed."
        return Findings.of(BALANCE.result("pass", message))
    parts = []
    for contrast, sample in experiment.assigned.items():
        arms = _Arms(sample)
        table = pd.DataFrame(
            [(term, kind, *arms.gap(arms.standardised(x))) for term, kind, x in _terms(sample)],
            columns=["term", "kind", "after", "chance"],
        )
        table["chance"] *= critical(level=1 - _ALPHA / len(table) / len(experiment.assigned))
        bars = table["chance"].clip(lower=checks.balance_limit)
        table = table.assign(before=table["after"], excess=table["after"].abs() / bars)
        table[["variance_ratio_before", "variance_ratio_after", "ks_before", "ks_after"]] = np.nan
        check = _judge_balance(table, contrast, checks.balance_limit)
        parts.append(Findings.of(check, balance=shown_terms(table)).tag(contrast=contrast.label))
    return Findings.merge(parts)


def _terms(sample: Sample) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each covariate column, and for a number, whether it lies between its quartiles."""
    for term, values in covariate_columns(sample.x):
        yield term, "mean", values
        if term in sample.covariates:
            low, high = np.quantile(values, [0.25, 0.75])
            if low < high and not (middle := (values >= low) & (values <= high)).all():
                yield f"the spread of `{term}`", "shape", 1.0 * middle


def _judge_balance(table: pd.DataFrame, contrast: Contrast, limit: float) -> CheckResult:
    beyond = table[table["after"].abs() > table["chance"] + 1e-9]
    term = table.loc[(beyond if len(beyond) else table)["excess"].idxmax()]
    gap, bar = abs(term["after"]), max(term["chance"], limit)
    name = f"`{term['term']}`" if term["kind"] == "mean" else term["term"]
    found = "`{1}` and `{0}` differ".format(*contrast.names)
    if beyond.empty:
        message = f"{found} by no more than chance explains, in any covariate."
        return BALANCE.result("pass", message, gap, bar)
    message = (
        f"{found} in {name} by {gap:.2f} standard deviations, where chance gives up to "
        f"{number(term['chance'], 2)}. If the arms' shares differed between groups or periods, "
        "name those in `blocks`. If it was measured after the assignment, take it out of "
        "`covariates`. If the arms were not drawn at random, list `confounders`."
    )
    return BALANCE.result("fail" if gap > bar else "warn", message, gap, bar)


def attrition(experiment: Experiment, checks: Checks) -> Findings:
    """One row for each outcome and contrast, or one for all if no row was lost."""
    losses = {}
    for outcome, contrast in experiment.analysed:
        rows = experiment.assigned[contrast].frame.index
        losses[outcome, contrast] = ~rows.isin(experiment.assignment.observed.get(outcome, rows))
    if not (tested := sum(lost.any() for lost in losses.values())):
        return Findings.of(ATTRITION.result("pass", "Every row that was assigned has an outcome."))
    return Findings.merge(
        Findings.of(_judge_losses(experiment, key, lost, _ALPHA / tested)).tag(
            outcome=key[0], contrast=key[1].label
        )
        for key, lost in losses.items()
    )


def _judge_losses(
    experiment: Experiment, key: tuple[str, Contrast], lost: np.ndarray, alpha: float
) -> CheckResult:
    """Half the chance of a false alarm goes to how many were lost, and half to who they were."""
    (control, treated), sample = key[1].names, experiment.assigned[key[1]]
    if not lost.any():
        return ATTRITION.result("pass", "Every row that was assigned has an outcome.")
    arms, limit = _Arms(sample), alpha / 2
    gone = cell_sums(sample, sample.copies * lost).sum(axis=0)
    rates = gone / sample.arms
    found = (
        f"For `{key[0]}`, `{treated}` lost {count(int(gone[1]), 'row')} ({rates[1]:.1%}) and "
        f"`{control}` lost {gone[0]:,.0f} ({rates[0]:.1%})"
    )
    # The bias that each could cause, in standard deviations of the outcome.
    causes = []
    if (p := arms.p_value(1.0 * lost)) < limit:
        extra = abs(arms.gap(1.0 * lost)[0]) / (1 - rates.min())
        causes.append((_trimming(experiment.analysed[key], extra), p, "which is beyond chance"))
    terms = list(_terms(sample))
    for term, kind, values in terms:
        values = arms.standardised(values)
        values = lost * (values - np.average(values, weights=sample.w * lost))
        if (own := arms.p_value(values) * len(terms)) < limit:
            name = f"`{term}`" if kind == "mean" else term
            bias = abs(arms.gap(values)[0]) / (1 - rates.mean())
            causes.append((bias, own, f"and those that they lost differ in {name}"))
    if not causes:
        message = (
            f"{found}. Chance explains how many and which. The answer assumes that the arms "
            "lost like rows in what was not measured too."
        )
        return ATTRITION.result("pass", message, p, limit)
    bias, p, cause = max(causes)
    message = f"{found}, {cause} (p = {number(p, 2)})."
    if experiment.data.missing == "impute":
        message += " The answer is right only if the arm and the covariates explain who was lost."
    elif bias <= HARMLESS * np.sqrt(np.sum(1 / (sample.arms - gone))):
        message += " They are too few to move the answer much."
    else:
        message += (
            " So the rows that are left are no longer alike. If a blank outcome means 0, fill it "
            "in, as `coalesce` does in `data.query`. If the arm and the `covariates` explain who "
            "was lost, set `data.missing: impute`."
        )
        return ATTRITION.result("fail", message, p, limit)
    return ATTRITION.result("warn", message, p, limit)


def _trimming(kept: Sample, share: float) -> float:
    """How many standard deviations the mean moves without this share at one end (Lee 2009)."""
    order = np.argsort(kept.y)
    y, w = kept.y[order], kept.w[order] / len(kept)
    y = y - w @ y
    ends = (y[::s] @ np.diff(w[::s].cumsum().clip(max=share), prepend=0) for s in (1, -1))
    return float(max(map(abs, ends)) / max(1 - share, 1e-9) / np.sqrt(w @ y**2 or 1))
