"""What stands in for a step whose process died, so that the others' work is not lost."""

import pandas as pd

from whymake.analysis.designs.base import Prepared
from whymake.analysis.estimation import Fitted, usual_adjustment
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import CHECKS
from whymake.spec.findings import Findings
from whymake.spec.plan import Failure
from whymake.spec.settings.checks import Checks


def estimate(prepared: Prepared, estimator: str, reason: str, **_: object) -> Fitted:
    """A failed row for each outcome and contrast."""
    row = {"adjustment": usual_adjustment(estimator), "status": "failed"}
    parts = (
        Findings.of(
            estimates=pd.DataFrame([row | {"estimand": comparison.estimand, "note": reason}])
        ).tag(**comparison.labels, estimator=estimator)
        for comparison in prepared.comparisons
    )
    return Fitted(Findings.merge(parts), {})


def check(
    prepared: Prepared, fitted: Fitted, estimator: str, checks: Checks, reason: str, **_: object
) -> Findings:
    """Each check of each fit, as not evaluated."""
    parts = [Findings.notice(reason)]
    for comparison in prepared.comparisons:
        if (comparison.outcome, comparison.contrast.label) in fitted.fits:
            subject = prepared.subject(
                comparison, ESTIMATORS[estimator].strategy, checks, estimator
            )
            due = (check for check in CHECKS.values() if check.functions("fit", subject))
            found = Findings.of(*(check.result("not_evaluated", reason) for check in due))
            parts.append(found.tag(**comparison.labels, estimator=estimator))
    return Findings.merge(parts)


def check_primary(reason: str, **_: object) -> Findings:
    """No rows, so that its gates are recorded as not evaluated."""
    return Findings.notice(reason)


def analysis(reason: str, **_: object) -> Failure:
    return Failure(reason)
