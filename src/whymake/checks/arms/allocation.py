"""The arms' sizes against the split that an experiment was meant to have."""

import numpy as np
import pandas as pd
from scipy.special import betainc, stdtr

from whymake.checks.base import Experiment
from whymake.data.blocks import cell_sums
from whymake.data.sample import Sample
from whymake.estimators.arms import entry_for
from whymake.estimators.base import Task
from whymake.spec.check import CheckResult, Status
from whymake.spec.checks import ALLOCATION
from whymake.spec.errors import StudyError, listing
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number
from whymake.stats.intervals import infer

_USUAL = (1 / 2, 2 / 5, 1 / 3, 3 / 10, 1 / 4, 1 / 5, 3 / 20, 1 / 10)
"""The smaller arm's share in the usual designs. Any less may be a holdout of any size."""
_AMONG_SEVERAL = (4 / 9, 3 / 7, 3 / 8, 2 / 7, 1 / 6, 1 / 7, 1 / 8, 1 / 9)
"""Its further shares of two arms out of several, as in a split of 40, 30 and 30."""
_NEAR, _NEAR_EQUAL, _STRICT = 0.01, 0.045, 0.001
_UNEVEN = "lost or assigned unevenly, so the arms may differ in more than the treatment."


def allocation(task: Task[Sample], checks: Checks) -> Findings:
    """A split that is declared in a study with a graph or confounders."""
    if task.sample.dose:
        raise StudyError("`checks.allocation` is for a treatment with arms, not a dose.")
    return Findings.of(_declared(_Split(task.sample, task.arms), checks))


def of_experiment(experiment: Experiment, checks: Checks) -> Findings:
    """Each arm is set against the control, and the arms share the chance of a false alarm."""
    rows, parts = experiment.assignment.rows, []
    arms = list(rows.frame[rows.treatment].cat.categories)
    for contrast, sample in experiment.assigned.items():
        split = _Split(sample, contrast.names, experiment.assignment.labels)
        if checks.allocation:
            found = [_declared(split, checks)]
        else:
            limit = _STRICT / len(experiment.assigned)
            found = _undeclared(split, limit, len(arms), bool(experiment.data.weights))
        parts.append(Findings.of(*found).tag(contrast=contrast.label))
    if not checks.allocation:
        example = ", ".join(f"{arm}: 1" for arm in arms)
        message = (
            "The split that the experiment was meant to have is not declared. Give each arm's "
            f"share in `checks.allocation`, such as `{{{example}}}` for equal ones."
        )
        parts.append(Findings.of(ALLOCATION.result("not_evaluated", message)))
    return Findings.merge(parts)


def _declared(split: "_Split", checks: Checks) -> CheckResult:
    declared = checks.allocation or {}
    control, treated = (entry_for(arm, declared, "checks.allocation") for arm in split.arms)
    meant, limit = treated / (control + treated), checks.alpha / (len(declared) - 1)
    p, strict = split.p_value(meant), _STRICT / (len(declared) - 1)
    message = f"{split}, where {meant:.1%} was declared (p = {number(p, 2)})."
    failed = f"Rows were {_UNEVEN} Find out how before using the answer."
    odd, least = split.odd_blocks(meant, strict)
    # Where most of the rows are in blocks with shares of their own, that is the design.
    planned = bool(2 * split.sizes[odd].sum() > split.units) and len(split.sizes) > 1
    if p < limit:
        hint = " If the blocks were meant to differ, remove `checks.allocation`." * planned
        return ALLOCATION.result("fail", f"{message} {failed}{hint}", p, limit)
    if not odd.any():
        return ALLOCATION.result("pass", f"{message} Chance explains that.", p, limit)
    message += f" But {split.blocks(odd)}, which is beyond chance (p = {number(least, 2)})."
    if planned:
        message += " The blocks seem to have shares of their own, which the estimate allows for."
        return ALLOCATION.result("warn", message, p, limit)
    hint = "If that was meant, remove `checks.allocation`. If not:"
    return ALLOCATION.result("fail", f"{message} {hint} {failed}", least, strict)


def _undeclared(split: "_Split", limit: float, arms: int, sampled: bool) -> list[CheckResult]:
    """A split that is near equal was meant to be equal, and fails if it is not.

    Any other design can only be guessed, so a split that fits none of the usual ones only warns. So
    does one of `sampled` rows, which need not have been drawn alike from each arm.
    """
    status: Status = "warn"
    if split.odd_blocks(split.share, limit)[0].any():
        # The blocks have shares of their own, so only those that are near equal can be tested.
        shares = split.sizes[:, 1] / split.sizes.sum(axis=1).clip(min=1)
        odd, p = split.odd_blocks(0.5, limit, abs(shares - 0.5) < _NEAR_EQUAL)
        if not odd.any():
            return []
        found = f"In the blocks, {split.blocks(odd)}"
    else:
        usual = np.array(_USUAL + _AMONG_SEVERAL * (arms > 2))
        usual = 1 - usual if split.share > 0.5 else usual
        nearest = usual[abs(usual - split.share).argmin()]
        near = nearest != 0.5 and abs(nearest - split.share) < _NEAR
        holdout = min(split.share, 1 - split.share) < min(_USUAL)
        # Equal arms in whole percentages may be a point apart, as in 34, 33 and 33.
        points = 100 // arms
        rounded = (points + (split.share > 0.5)) / (2 * points + 1) if 100 % arms else 0.5
        if holdout or near or max(map(split.p_value, (nearest, rounded, 0.5))) >= limit:
            return []
        found, p = str(split), split.p_value(0.5)
        if abs(split.share - 0.5) < _NEAR_EQUAL and not sampled:
            status = "fail"
    message = (
        f"{found}, which is too far from an equal split for chance (p = {number(p, 2)}), and is "
        f"no other usual split. If it was meant, declare it in `checks.allocation`. If not, rows "
        f"were {_UNEVEN}"
    )
    return [ALLOCATION.result(status, message, p, limit)]


class _Split:
    """The treated arm's share: of the clusters if whole ones were assigned, or else of the rows."""

    def __init__(
        self, sample: Sample, arms: tuple[str, str], labels: pd.Series | None = None
    ) -> None:
        self.sample, self.arms, self.labels = sample, arms, labels
        self.clusters = sample.cluster is not None and sample.treated_whole
        each = 1 / np.bincount(sample.groups)[sample.groups] if self.clusters else sample.copies
        self.sizes = cell_sums(sample, each).round()
        self.units, self.got = round(each.sum()), round(each @ sample.t)
        self.share = self.got / self.units

    def __str__(self) -> str:
        units = count(self.units, "cluster" if self.clusters else "row")
        return (
            f"`{self.arms[1]}` has {self.got:,} of the {units} in these two arms ({self.share:.1%})"
        )

    def p_value(self, meant: float) -> float:
        if self.sample.treated_whole:
            return float(_binomial(np.array([self.units - self.got, self.got]), meant))
        gap = infer(self.share - meant, self.sample.t - meant, self.sample.cluster, "")
        return 2 * stdtr(gap.dof, -abs(gap.estimate) / gap.se) if gap.se else 1.0

    def odd_blocks(
        self, meant: float, limit: float, among: np.ndarray | bool = True
    ) -> tuple[np.ndarray, float]:
        """Marks the blocks whose share is beyond chance, and gives the least adjusted p-value."""
        if self.labels is None or not self.sample.treated_whole:
            return np.zeros(len(self.sizes), bool), 1.0
        p = np.where(among, _binomial(self.sizes.T, meant) * len(self.sizes), 1.0)
        return p < limit, float(p.min())

    def blocks(self, odd: np.ndarray) -> str:
        assert self.labels is not None
        first, *others = np.flatnonzero(odd)
        share, rest = self.sizes[first, 1] / self.sizes[first].sum(), self.labels.iloc[others]
        also = f" (and is off in {listing(rest, 4)})" if others else ""
        return f"`{self.arms[1]}` has {share:.1%} of `{self.labels.iloc[first]}`{also}"


def _binomial(sizes: np.ndarray, meant: float) -> np.ndarray:
    """The exact two-sided p-value of so many control and treated units, however many they are."""
    control, treated = sizes
    fewer = np.where(control > 0, betainc(np.maximum(control, 1), treated + 1, 1 - meant), 1.0)
    more = np.where(treated > 0, betainc(np.maximum(treated, 1), control + 1, meant), 1.0)
    return np.minimum(2 * np.minimum(fewer, more), 1.0)
