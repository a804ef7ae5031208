"""Cox hazard ratios, for readers who expect one. They judge nothing."""

import numpy as np
import pandas as pd

from whymake.data.features import controls, standardise
from whymake.data.follow_up import EVENT, FollowUp
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.stats.cox import Cox
from whymake.stats.intervals import infer

_EVENTS_PER_COLUMN = 5


def hazard_ratios(task: Task[Sample], checks: Checks) -> Findings:
    """Over all follow-up, with robust errors. A competing event counts as censoring."""
    sample = task.sample.unselected()
    rows, found = FollowUp.whole(sample), []
    event = rows.ending == EVENT
    if len(np.unique(sample.t[event])) < 2:
        return Findings()
    cox, others = Cox.of(rows.time, event, sample.w), standardise(controls(sample).values)[:, 1:]
    models = {False: sample.t[:, None] - 0.5}
    if 0 < _EVENTS_PER_COLUMN * others.shape[1] <= event.sum():
        models[True] = np.column_stack([sample.t - 0.5, others])
    for adjusted, x in models.items():
        slopes = cox.fit(x)
        result = infer(slopes[0], cox.influence(x, x @ slopes)[:, 0], sample.cluster, "")
        ends = np.exp(np.clip([result.estimate, result.ci_low, result.ci_high], -30, 30))
        found.append((adjusted, *ends, int(event.sum())))
    columns = ["adjusted", "estimate", "ci_low", "ci_high", "events"]
    return Findings.of(hazard_ratios=pd.DataFrame(found, columns=columns))
