"""What stands in for a step whose process died, so that the other estimators are not lost."""

import pandas as pd

from whymake.analysis.checking import suite
from whymake.analysis.designs.base import Prepared
from whymake.analysis.estimation import Fitted, usual_adjustment
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.findings import Findings
from whymake.spec.results import Check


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


def check(fitted: Fitted, estimator: str, reason: str, **_: object) -> Findings:
    """Each check of each fit, as not evaluated."""
    names = suite(ESTIMATORS[estimator].strategy).audits
    unchecked = Findings.of(*(Check(name, "not_evaluated", reason) for name in names))
    return Findings.notice(reason) + Findings.merge(
        unchecked.tag(outcome=outcome, contrast=contrast, estimator=estimator)
        for outcome, contrast in fitted.fits
    )
