"""The arms' sizes against the split that an experiment was meant to have."""

import numpy as np
from scipy.special import bdtr, stdtr

from whymake.data.sample import Sample
from whymake.estimators.arms import entry_for
from whymake.estimators.base import Task
from whymake.spec.checks import ALLOCATION
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number
from whymake.stats.intervals import infer

_USUAL = (1 / 2, 2 / 5, 1 / 3, 3 / 10, 1 / 4, 1 / 5, 3 / 20, 1 / 10)
"""The smaller arm's share in the usual designs. Any less may be a holdout of any size."""
_AMONG_SEVERAL = (4 / 9, 3 / 7, 3 / 8, 2 / 7, 1 / 6, 1 / 7, 1 / 8, 1 / 9)
"""Its further shares of two arms out of several, as in a split of 40, 30 and 30."""
_NEAR, _STRICT = 0.01, 0.001
_UNEVEN = "lost or assigned unevenly, so the arms may differ in more than the treatment."


def allocation(task: Task[Sample], checks: Checks) -> Findings:
    """Each arm is set against the control, and the arms share the chance of a false alarm."""
    declared = checks.allocation
    if not declared:
        return _undeclared(task)
    if task.sample.dose:
        raise StudyError("`checks.allocation` is for a treatment with arms, not a dose.")
    control, treated = (entry_for(arm, declared, "checks.allocation") for arm in task.arms)
    meant, limit = treated / (control + treated), checks.alpha / (len(declared) - 1)
    split = _Split(task)
    p = split.p_value(meant)
    message = f"{split}, where {meant:.1%} was declared (p = {number(p, 2)})."
    if p >= limit:
        return Findings.of(ALLOCATION.result("pass", f"{message} Chance explains that.", p, limit))
    message += f" Rows were {_UNEVEN} Find out how before using the answer."
    return Findings.of(ALLOCATION.result("fail", message, p, limit))


def _undeclared(task: Task[Sample]) -> Findings:
    """The design can only be guessed, so a split that fits none of the usual ones only warns."""
    split, (control, treated) = _Split(task), task.arms
    unchecked = ALLOCATION.result(
        "not_evaluated",
        "The split that the experiment was meant to have is not declared. Give each arm's share "
        f"in `checks.allocation`, such as `{{{control}: 0.5, {treated}: 0.5}}`.",
    )
    usual = np.array(_USUAL + _AMONG_SEVERAL * task.other_arms)
    usual = 1 - usual if split.share > 0.5 else usual
    nearest = usual[abs(usual - split.share).argmin()]
    near = nearest != 0.5 and abs(nearest - split.share) < _NEAR
    holdout = min(split.share, 1 - split.share) < min(_USUAL)
    if holdout or near or split.p_value(nearest) >= _STRICT:
        return Findings.of(unchecked)
    p = split.p_value(0.5)
    message = (
        f"{split}, which is too far from an equal split for chance (p = {number(p, 2)}), and is "
        f"no other usual split. If it was not meant, rows were {_UNEVEN}"
    )
    return Findings.of(ALLOCATION.result("warn", message, p, _STRICT), unchecked)


class _Split:
    """The treated arm's share: of the clusters if whole ones were assigned, or else of the rows."""

    def __init__(self, task: Task[Sample]) -> None:
        self.sample, self.arm = task.sample, task.arms[1]
        groups, t = self.sample.groups, self.sample.t
        shares = np.bincount(groups, t) / np.bincount(groups)
        self.whole = ((shares == 0) | (shares == 1)).all()
        assigned = shares if self.whole else t
        self.units, self.got, self.share = len(assigned), int(assigned.sum()), assigned.mean()

    def __str__(self) -> str:
        noun = "cluster" if self.whole and self.sample.cluster is not None else "row"
        return (
            f"`{self.arm}` has {self.got:,} of the {count(self.units, noun)} in these two arms "
            f"({self.share:.1%})"
        )

    def p_value(self, meant: float) -> float:
        units, got = self.units, self.got
        if self.whole:
            return min(2 * min(bdtr(got, units, meant), bdtr(units - got, units, 1 - meant)), 1.0)
        gap = infer(self.share - meant, self.sample.t - meant, self.sample.cluster, "")
        return 2 * stdtr(gap.dof, -abs(gap.estimate) / gap.se) if gap.se else 1.0
