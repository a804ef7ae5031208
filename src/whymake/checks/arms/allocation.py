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


def allocation(task: Task[Sample], checks: Checks) -> Findings:
    """Each arm is set against the control, and the arms share the chance of a false alarm."""
    sample, declared = task.sample, checks.allocation
    assert declared
    if sample.dose:
        raise StudyError("`checks.allocation` is for a treatment with arms, not a dose.")
    control, treated = (entry_for(arm, declared, "checks.allocation") for arm in task.arms)
    meant, limit = treated / (control + treated), checks.alpha / (len(declared) - 1)
    shares = np.bincount(sample.groups, sample.t) / np.bincount(sample.groups)
    if ((shares == 0) | (shares == 1)).all():  # Whole units were assigned, so they are counted.
        units, got = len(shares), int(shares.sum())
        noun = "row" if sample.cluster is None else "cluster"
        p = min(2 * min(bdtr(got, units, meant), bdtr(units - got, units, 1 - meant)), 1.0)
    else:
        units, got, noun = len(sample), sample.arms[1], "row"
        gap = infer(sample.t.mean() - meant, sample.t - meant, sample.cluster, "")
        p = 2 * stdtr(gap.dof, -abs(gap.estimate) / gap.se) if gap.se else 1.0
    message = (
        f"`{task.arms[1]}` has {got:,} of the {count(units, noun)} in these two arms "
        f"({got / units:.1%}), where {meant:.1%} was declared (p = {number(p, 2)})."
    )
    if p >= limit:
        return Findings.of(ALLOCATION.result("pass", f"{message} Chance explains that.", p, limit))
    message += (
        " Rows were lost or assigned unevenly, so the arms may differ in more than the treatment. "
        "Find out how before using the answer."
    )
    return Findings.of(ALLOCATION.result("fail", message, p, limit))
