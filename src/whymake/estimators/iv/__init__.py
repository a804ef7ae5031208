"""Two-stage least squares, or its jackknife where the instruments are many or weak."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Refitter, Task
from whymake.estimators.curved_controls import straight_refitter, with_needed_curves
from whymake.estimators.iv.agreement import agreement
from whymake.estimators.iv.instruments import STRONG, Instruments, strength_check
from whymake.estimators.iv.ratio import Ratio
from whymake.spec.errors import listing
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL
from whymake.spec.settings.base import NoOptions
from whymake.stats.intervals import critical, wald

_FEW = 4
"""So many strong instruments bias two-stage least squares by a fifth of its error at most."""
_SHOWN = 20
_JACKKNIFE = "Each row's treatment is predicted without its own (the jackknife)."


def estimate(task: Task[Sample], options: NoOptions) -> Fit:
    return with_needed_curves(straight_fit, task)


def refitter(task: Task[Sample], options: NoOptions) -> Refitter | None:
    return straight_refitter(straight_fit, task)


def straight_fit(task: Task[Sample], known: Instruments | None = None) -> Fit:
    """With the controls as straight lines. `known` are of these rows with other responses."""
    sample = task.sample
    instruments = Instruments.of(sample) if known is None else replace(known, sample=sample)
    several = len(instruments) > 1
    jackknife = len(instruments) > _FEW or (several and instruments.effective_f < STRONG)
    ratio, checks = Ratio.of(instruments, jackknife=jackknife), []
    if several and not task.quick:
        found = agreement(instruments, ratio.value)
        if not (found.constant or jackknife):
            ratio, jackknife = Ratio.of(instruments, jackknife=True), True
        ratio, checks = ratio.widened(found.dispersion), [found.check]
    result = wald(
        sample.step * ratio.value,
        abs(sample.step) * ratio.se,
        n=len(sample),
        estimand="local",
        interval=ratio.errors,
        dof=ratio.dof,
    )
    contributions = sample.step * ratio.contributions

    low, high = sorted(float(sample.step * end) for end in ratio.anderson_rubin)
    intervals = [("Wald", result.ci_low, result.ci_high), ("Anderson–Rubin", low, high)]
    f = instruments.effective_f if several and not jackknife else ratio.f
    # An F statistic that rests on few clusters must be larger to say as much.
    if jackknife or f < STRONG * (critical(ratio.dof, USUAL) / critical(level=USUAL)) ** 2:
        result = replace(result, ci_low=low, ci_high=high, interval="Anderson–Rubin")
    if task.quick:
        return Fit(result, contributions=contributions)

    findings = Findings.of(
        strength_check(f, listing(sample.instruments)),
        *checks,
        first_stage=_stages(instruments),
        iv_intervals=pd.DataFrame(intervals, columns=["method", "ci_low", "ci_high"]),
    )
    return Fit(replace(result, note=_JACKKNIFE * jackknife), findings, contributions=contributions)


def _stages(instruments: Instruments) -> pd.DataFrame:
    sample, names = instruments.sample, instruments.columns.names[:_SHOWN]
    table: dict[str, np.ndarray] = {}
    for name, y in {"on_treatment": sample.t, "on_outcome": sample.y}.items():
        model = instruments.regression(y)
        table[name] = model.coefficients[: len(names)]
        table[f"{name}_se"] = model.corrected_errors[: len(names)]
    return pd.DataFrame({"instrument": names, **table, "instruments": len(instruments)})
