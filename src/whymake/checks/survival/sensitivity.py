"""How far an answer rests on censoring that is unrelated to risk, and on no hidden confounder.

The first is a tipping-point analysis (Jackson and others 2014): after they leave, the censored rows
of one arm are given some multiple of the hazard of similar rows that stayed.
"""

import numpy as np
import pandas as pd

from whymake.checks.decision import Decision, answers
from whymake.checks.sensitivity import bounds
from whymake.data.follow_up import CENSORED
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.models import bounded, propensity_model
from whymake.estimators.population.tilting import arm_shares, balancing_weights
from whymake.estimators.survival.transformation import learnt_hazards, measure_column
from whymake.spec.checks import DEPENDENT_CENSORING
from whymake.spec.findings import Findings
from whymake.spec.outcomes import RISK
from whymake.spec.settings.checks import Checks
from whymake.spec.words import number
from whymake.stats.subsampling import systematic

_STRONGEST, _WEAK, _ROWS = 20, 1.5, 2_000
_FACTORS = _STRONGEST ** np.linspace(-1, 1, 25)


def shifts(task: Task[Sample], checks: Checks) -> Findings:
    """What each multiple would add to each arm's risk, or restricted mean."""
    sample, hazards = task.sample, learnt_hazards(task.sample)
    weights, grid, found = sample.w, hazards.grid, []
    if task.shared:
        propensity = bounded(task, propensity_model(task).mean)
        weights = weights * balancing_weights(sample.t, propensity, task.estimand)
    for arm, shares in enumerate(arm_shares(sample, weights)):
        censored = np.flatnonzero((hazards.rows.ending == CENSORED) & (sample.t == arm))
        if not len(censored):
            continue
        rows = censored[systematic(len(censored), _ROWS)]
        start = np.interp(hazards.rows.time[rows], grid.times, 1 + np.arange(len(grid.times)))
        curves = np.array(
            [shares[rows] @ hazards.predict(arm, rows, f, start)[0] for f in _FACTORS]
        )
        curves *= shares[censored].sum() / shares[rows].sum()
        means = grid.with_restricted_mean(curves)[:, measure_column(sample)]
        shift = means - means[len(means) // 2]
        found.append(pd.DataFrame({"treated": bool(arm), "factor": _FACTORS, "shift": shift}))
    return Findings.of(censoring_shifts=pd.concat(found)) if found else Findings()


def dependent_censoring(decision: Decision, checks: Checks) -> Findings:
    """The multiple nearest to 1 at which an end of the interval would cross the threshold."""
    rows, table = answers(decision), decision.findings["censoring_shifts"]
    if decision.primary not in rows.index or table.empty:
        return Findings()
    ends = rows.loc[decision.primary][["ci_low", "ci_high"]].to_numpy(float) - decision.threshold
    ends *= decision.divisor(decision.primary)
    # A lift's threshold is a share of the control arm's mean, and so moves with it.
    of_control = -1 - decision.threshold * (decision.scale == "relative")
    settled, tipping = ends.prod() > 0, []
    for treated, own in table.groupby("treated"):
        moves, logs = own["shift"].to_numpy() * (1 if treated else of_control), np.log(_FACTORS)
        order = np.argsort(moves, kind="stable")
        found = np.interp(-ends, moves[order], logs[order], np.nan, np.nan)
        tipping += [(abs(each), each > 0, treated) for each in found if np.isfinite(each)]
    if not tipping:
        message = (
            "The verdict would stand even if the censored rows of either arm went on to have "
            f"{_STRONGEST} times the hazard of similar rows that stayed, or 1/{_STRONGEST} of it."
        )
        result = DEPENDENT_CENSORING.result("pass", message, _STRONGEST, _WEAK)
        return Findings.of(result).tag(estimator=decision.primary)
    size, higher, treated = min(tipping)
    factor, arm = float(np.exp(size)), "treated" if treated else "control"
    message = (
        f"The verdict would change if the censored rows of the {arm} arm, and of that arm alone, "
        f"went on to have {number(factor if higher else 1 / factor, 3)} times the hazard of "
        "similar rows that stayed."
    )
    if weak := settled and factor < _WEAK:
        message += (
            " That is not much, so ask why rows were lost. Those that only reached the study's "
            "closing date are seldom different."
        )
    limit = _WEAK if settled else np.nan
    result = DEPENDENT_CENSORING.result("warn" if weak else "pass", message, factor, limit)
    return Findings.of(result).tag(estimator=decision.primary)


def e_value(decision: Decision, checks: Checks) -> Findings:
    """A restricted mean has no E-value, so it is that of the risk by the horizon, against none."""
    rows, own = answers(decision), decision.findings.where(estimator=decision.primary)
    measures = own["survival_measures"].query("adjustment != 'everything'")
    if decision.primary not in rows.index or measures.empty:
        return Findings()
    risk = measures[measures["measure"] == "risk"]
    tables = {
        "estimates": risk.assign(status="ok", estimand=rows["estimand"][decision.primary]),
        "ratios": measures.assign(untreated_mean=risk["untreated_mean"].iloc[0]),
        "bias_scale": decision.findings["bias_scale"],
    }
    of_risk = Decision(Findings(tables, validate=False), decision.primary, 0.0, RISK)
    found = bounds.e_value(of_risk, checks)
    said = found["checks"]["message"].str.replace(
        "the estimate to the threshold", "the risk ratio at the horizon to 1"
    )
    return Findings({**found.tables, "checks": found["checks"].assign(message=said)})
