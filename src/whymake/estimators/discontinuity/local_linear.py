"""The conventional local linear estimate, with the robust bias-corrected interval."""

import numpy as np
import pandas as pd

from whymake.data.discontinuity import Running
from whymake.estimators.base import Fit, Task
from whymake.estimators.discontinuity.bandwidth import Bandwidths
from whymake.estimators.discontinuity.jump import Jump, effect
from whymake.spec.findings import Findings
from whymake.spec.outcomes import written
from whymake.spec.results import Estimate
from whymake.spec.settings.discontinuity import LocalLinear
from whymake.spec.words import number
from whymake.stats.intervals import critical


def estimate(task: Task[Running], options: LocalLinear) -> Fit:
    sample = task.sample
    main = options.bandwidth
    if options.bias_bandwidth and not main:
        main = effect(sample).bandwidths.main
    found = effect(sample, Bandwidths(main, options.bias_bandwidth or main) if main else None)
    bandwidths, (control, treated) = found.bandwidths, found.rows
    note = (
        f"{'Sharp' if sample.t is None else 'Fuzzy'} design. {treated:,} rows on the treated side "
        f"and {control:,} on the other lie within {number(bandwidths.main)} of the cutoff. "
    )
    if found.biased:
        note += "The estimate is corrected for the outcome's curve, which a straight line misses."
    else:
        note += (
            "The interval allows for the bias of fitting straight lines, so it is centred on "
            f"{written(found.corrected, kind=sample.kind)} and not on the estimate."
        )
    interval = "robust bias-corrected" + ("" if sample.cluster is None else ", clustered")
    if found.inflation > 1:
        interval += ", autocorrelation-robust"
        note += (
            f" Neighbouring values of `{sample.design.running}` have correlated errors, which "
            f"makes the standard error {number(found.inflation, 2)} times as large."
        )
    result = Estimate(
        float(found.estimate),
        float(found.robust_se if found.biased else found.se),
        float(found.interval[0]),
        float(found.interval[1]),
        interval=interval,
        n=len(sample.y),
        estimand="local",
        note=note,
        dof=found.dof,
    )
    return Fit(
        result,
        Findings.of(cutoff_results=_results(found), cutoff_lines=_lines(sample, found)),
        tuned=LocalLinear(bandwidth=bandwidths.main, bias_bandwidth=bandwidths.bias),
    )


def _results(found: Jump) -> pd.DataFrame:
    estimates, se = np.array([found.value, found.corrected]), np.array([found.se, found.robust_se])
    margins = critical(found.dof) * se + [0, found.allowance]
    return pd.DataFrame(
        {
            "method": ["conventional", "robust"],
            "estimate": estimates,
            "se": se,
            "ci_low": estimates - margins,
            "ci_high": estimates + margins,
            "answer": [not found.biased, found.biased],
            "bandwidth": found.bandwidths.main,
            "bias_bandwidth": found.bandwidths.bias,
            "control_rows": found.rows[0],
            "treated_rows": found.rows[1],
        }
    )


def _lines(sample: Running, found: Jump) -> pd.DataFrame:
    """The two ends of each side's fitted line."""
    reach = np.minimum(found.bandwidths.main, [-sample.distance.min(), sample.distance.max()])
    levels, slopes = found.lines.T
    return pd.DataFrame(
        {
            "side": ["control", "treated"] * 2,
            "score": sample.score(np.r_[0, 0, reach * [-1, 1]]),
            "fitted": np.r_[levels, levels + slopes * reach],
        }
    )
