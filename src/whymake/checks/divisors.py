"""What a lift or a ratio divides by must be clearly above zero."""

import numpy as np

from whymake.checks.base import FittedEstimator
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.inference.ratios import divisor_of, means_of, never_negative
from whymake.spec.checks import BASELINE, DENOMINATOR
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL
from whymake.spec.settings.checks import Checks
from whymake.spec.words import number
from whymake.stats.intervals import critical, effective_size

_SIGNED = 4.0
"""The standard errors by which a mean of gains and losses must pass zero. At the usual two, one
study in forty whose mean is really zero would get an enormous lift."""
_FEWEST_UNITS = 5


def baseline(fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
    sample, means = fitted.task.sample, means_of(fitted.fit)
    mean, error = divisor_of(sample) * np.array([means.values[0], np.sqrt(means.covariance[0, 0])])
    if np.isnan(error):
        raise NotApplicable("The estimate has no standard error.")
    errors = mean / error if error else np.inf if mean > 0 else 0.0
    limit = critical(fitted.fit.estimate.dof, USUAL)
    limit = limit if never_negative(sample) else max(limit, _SIGNED)
    found = (
        f"Without the treatment, the {sample.kind.mean} of `{sample.outcome}` is {number(mean)}, "
        f"with a standard error of {number(error, 2)}."
    )
    if errors > limit:
        return Findings.of(BASELINE.result("pass", found, errors, limit))
    message = (
        f"{found} That is not clearly above zero, so a lift over it could be of any size. Set "
        f"`outcomes.{sample.outcome}.scale: absolute`."
    )
    return Findings.of(BASELINE.result("fail", message, errors, limit))


def denominator(task: Task[Sample], checks: Checks) -> Findings:
    """A row that makes up most of its arm's denominator has next to no residual."""
    sample, sizes = task.sample, task.sample.w * task.sample.part("denominator")
    grouping = sample.cluster, sample.counts
    units = [effective_size(sizes * (sample.t == arm), *grouping) for arm in (0, 1)]
    found = (
        f"In the arm `{task.arms[np.argmin(units)]}`, the total of "
        f"`{sample.definition.denominator}` rests on the equivalent of {number(min(units), 2)} "
        f"equal {'rows' if sample.cluster is None else 'clusters'}."
    )
    # A few clusters of like size are allowed for by the interval's degrees of freedom.
    alike = min(effective_size(sample.w * (sample.t == arm), *grouping) for arm in (0, 1))
    limit = min(_FEWEST_UNITS, alike / 2)
    if min(units) >= limit:
        return Findings.of(DENOMINATOR.result("pass", found, min(units), limit))
    message = (
        f"{found} That is too few to show how far the ratio could be off. Remove any line of "
        f"totals, set `outcomes.{sample.outcome}.cap`, or ask about the numerator itself."
    )
    return Findings.of(DENOMINATOR.result("fail", message, min(units), limit))
