"""Two-stage least squares, with an Anderson–Rubin interval where the instruments are weak."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Task
from whymake.estimators.fitting.features import controls, independent, one_hot
from whymake.estimators.fitting.linear import LeastSquares
from whymake.estimators.inference import wald
from whymake.estimators.inference.strength import STRONG, strength_check
from whymake.estimators.iv.stages import Stages
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.results import Check, Estimate, Findings
from whymake.spec.settings.base import NoOptions

_DISAGREE = 0.01


def estimate(task: Task[Sample], options: NoOptions) -> Fit:
    sample, named = task.sample, listing(task.sample.instruments)
    instruments = one_hot(sample.frame[list(sample.instruments)])
    instruments = instruments.keep(independent(instruments.values))
    x, k = np.hstack([instruments.values, controls(sample).values]), len(instruments.names)
    if k == 0 or len(independent(x)) < x.shape[1] or len(x) <= x.shape[1] + 1:
        raise NotApplicable(f"Given the controls, {named} does not vary.")
    first = LeastSquares(x, sample.t, sample.w, sample.cluster)
    predicted = instruments.values @ first.coefficients[:k]
    if predicted.std() < 1e-9 * sample.t.std():
        raise NotApplicable(f"The treatment does not respond to {named} at all.")
    result = _two_stage(sample, np.column_stack([predicted, x[:, k:]]))
    if task.quick:
        return Fit(result)

    stages = Stages.of(first, sample.y * sample.step, instruments.names)
    least, robust = stages.anderson_rubin(result.estimate, result.se)
    intervals = [("Wald", result.ci_low, result.ci_high)]
    if robust:
        intervals.append(("Anderson–Rubin", *robust))
        if stages.effective_f < STRONG:
            result = replace(result, ci_low=robust[0], ci_high=robust[1], interval="Anderson–Rubin")
    findings = Findings.of(
        strength_check(stages.effective_f, named),
        *([_agreement(least, k)] if k > 1 else []),
        first_stage=stages.table(sample.step),
        iv_intervals=pd.DataFrame(intervals, columns=["method", "ci_low", "ci_high"]),
    )
    return Fit(result, findings)


def _two_stage(sample: Sample, x: np.ndarray) -> Estimate:
    """`x` is the predicted treatment, then the controls."""
    second = LeastSquares(x, sample.y, sample.w, sample.cluster)
    slope = second.coefficients[0]
    # Regressing what the treatment leaves unexplained gives the structural residuals.
    se = replace(second, y=sample.y - slope * sample.t).standard_errors[0]
    return wald(
        sample.step * slope,
        abs(sample.step) * se,
        n=len(sample),
        estimand="local",
        interval="robust (HC1)" if sample.cluster is None else "cluster-robust",
        dof=min(second.residual_dof, sample.groups.max()),
    )


def _agreement(statistic: float, k: int) -> Check:
    p = float(chdtrc(k - 1, statistic))
    if p >= _DISAGREE:
        message = f"The {k} instruments point to the same effect (Hansen's J test, p = {p:.2g})."
        return Check("overidentification", "pass", message, p, _DISAGREE)
    message = (
        f"The {k} instruments point to different effects (Hansen's J test, p = {p:.2g}). One of "
        "them is not valid, or they move different rows. Run the study with one at a time."
    )
    return Check("overidentification", "fail", message, p, _DISAGREE)
