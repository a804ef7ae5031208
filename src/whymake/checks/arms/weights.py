"""The `effective_sample_size` check: how many rows an estimator's weights leave."""

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.data.sample import Sample
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.check import Check, Status
from whymake.spec.checks import EFFECTIVE_SAMPLE_SIZE
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import number
from whymake.stats.intervals import effective_size, unit_sums

ARMS = ("control", "treated")


def worst(fitted: FittedEstimator[Sample], check: Check) -> Status:
    """A check that cannot veto this estimator only warns."""
    return "fail" if check in ESTIMATORS[fitted.estimator].gates else "warn"


def effective_sample_size(fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
    sample, weights = fitted.task.sample, fitted.fit.weights
    if sample.dose and worst(fitted, EFFECTIVE_SAMPLE_SIZE) == "fail":
        raise NotApplicable("A dose has no arms to count. `overlap` judges its weights.")
    if weights is None or sample.dose:
        return Findings()
    table = pd.DataFrame(_arm(sample, weights, arm) for arm in (0, 1))
    table["limit"] = (table["unweighted"] / 4).clip(upper=checks.effective_rows)
    arm = table.loc[(table["effective"] / table["limit"]).idxmin()]
    if arm["effective"] >= arm["limit"]:
        arm = table.loc[table["effective"].idxmin()]
    units = "rows" if sample.cluster is None else "clusters"
    message = (
        f"Once weighted, the {arm['units']:,} {arm['arm']} {units} have an effective sample size "
        f"of {arm['effective']:,.0f}, and the heaviest row carries "
        f"{number(100 * arm['largest'], 2)}% of that arm's weight."
    )
    remedy = "Ask for `estimand: ato`, or set `data.trim`. Either changes whom the answer is about."
    status: Status = "pass"
    if arm["effective"] < arm["limit"]:
        status = worst(fitted, EFFECTIVE_SAMPLE_SIZE)
        message += f" So few decide the answer that its interval cannot be trusted. {remedy}"
    elif arm["effective"] < table["unweighted"].min() / 4:
        status = "warn"
        message += f" A few rows sway the answer, and its interval may be too narrow. {remedy}"
    elif arm["effective"] < checks.effective_rows:
        status = "warn"
        message += f" With so few, the interval is only a rough guide. More {units} would help."
    check = EFFECTIVE_SAMPLE_SIZE.result(status, message, arm["effective"], arm["limit"])
    return Findings.of(check, weights=table.drop(columns="limit"))


def _arm(sample: Sample, weights: np.ndarray, arm: int) -> dict[str, float | str]:
    rows = sample.t == arm
    cluster = None if sample.cluster is None else sample.cluster[rows]
    shares = weights[rows] / weights[rows].sum()
    heaviest = np.partition(shares, -min(5, len(shares)))[-5:]
    return {
        "arm": ARMS[arm],
        "units": len(unit_sums(shares, cluster)),
        "unweighted": effective_size(sample.w[rows], cluster),
        "effective": effective_size(shares, cluster),
        "largest": heaviest.max(),
        "largest_five": heaviest.sum(),
        "negative": np.mean(shares < 0),
    }
