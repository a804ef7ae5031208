"""Callaway and Sant'Anna's simple average of the effects on each cohort in each period."""

from whymake.data.panel import Panel
from whymake.estimators.base import Fit, Task
from whymake.estimators.panel.effect import fit_of
from whymake.estimators.panel.event_study import event_study, tabulate
from whymake.spec.errors import NotApplicable, StudyError
from whymake.spec.settings.base import NoOptions


def estimate(task: Task[Panel], options: NoOptions) -> Fit:
    try:
        study = event_study(task)
    except NotApplicable as reason:
        if len(task.sample.starts) > 1 and not task.quick:
            # Stepping aside would hand the answer to two-way fixed effects.
            raise StudyError(str(reason)) from None
        raise
    return fit_of(
        study.overall,
        *study.notes,
        drift=study.drift,
        cohort_effects=tabulate("cohort", study.cohorts),
        averages=tabulate("average", study.averages),
    )
