"""Other views of the effect: from the naive difference, as mean outcomes, and as a probability."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.checks.decision import Decision
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.population.robust import doubly_robust
from whymake.estimators.population.tilting import weighted_mean
from whymake.estimators.regression import normal_equations
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.settings.base import Estimand
from whymake.spec.settings.checks import Checks
from whymake.stats.intervals import critical, infer

_NAMED = 8
_GROUPS: dict[Estimand, str] = {"ate": "all", "att": "treated", "atc": "control"}


def naive_gap(task: Task[Sample], checks: Checks) -> Findings:
    """The rows `naive`, `covariate` for each large part, `others` and `adjusted`.

    The naive difference less the regression's coefficient is exactly the sum, over the covariates,
    of how far the arms differ in each times its slope (Gelbach 2016). Their order does not matter.
    """
    sample = task.sample.unselected()
    if not sample.covariates:
        return Findings()
    try:
        model = normal_equations(sample)
    except NotApplicable:  # Nothing is judged here, and `regression` gives the reason.
        return Findings()
    *differences, naive = sample.step * model.products[0] / model.products[0, 0]
    table = pd.DataFrame(
        {"covariate": model.owners, "difference": differences, "slope": model.coefficients}
    ).iloc[1:]
    table["amount"] = table["difference"] * table["slope"]
    parts = table.groupby("covariate", sort=False).sum().reset_index()
    parts["kind"] = [_kind(sample.x[name]) for name in parts["covariate"]]
    parts.loc[parts["kind"] == "category", ["difference", "slope"]] = np.nan
    parts = parts.sort_values("amount", key=np.abs, ascending=False, kind="stable")
    rest = parts["amount"].iloc[_NAMED:]
    rows = [
        {"part": "naive", "amount": naive},
        *parts.iloc[:_NAMED].assign(part="covariate").to_dict("records"),
        *([{"part": "others", "amount": rest.sum()}] if len(rest) else []),
        {"part": "adjusted", "amount": sample.step * model.coefficients[0]},
    ]
    table = pd.DataFrame(rows, columns=["part", *parts.columns])
    table = table.fillna({"covariate": "", "kind": ""})
    return Findings.of(naive_gap=table.assign(dose=sample.dose))


def _kind(column: pd.Series) -> str:
    if column.dtype == "category":
        return "category"
    return "flag" if ((column == 0) | (column == 1)).all() else "number"


def counterfactuals(task: Task[Sample], checks: Checks) -> Findings:
    """The mean outcome of everyone and of each arm, as it was and by the doubly robust model."""
    sample, shared = task.sample, task.shared
    if sample.dose or shared is None:
        return Findings()
    rows = []
    for estimand, group in _GROUPS.items():
        members = group == "all" or sample.t == (group == "treated")
        seen = infer(*weighted_mean(sample.y, sample.w * members), sample.cluster, estimand)
        rows.append((group, "observed", seen.estimate, seen.ci_low, seen.ci_high))
        predictions = shared.propensity.predictions, shared.outcome.predictions
        fit = doubly_robust(replace(task, estimand=estimand), *predictions)
        fit = replace(fit, weights=None, noise=None)  # Or they would be held through the next.
        assert fit.means
        margins = critical(fit.estimate.dof) * np.sqrt(np.diag(fit.means.covariance))
        for state, mean, margin in zip(
            ("control", "treated"), fit.means.values, margins, strict=True
        ):
            if state != group:
                rows.append((group, state, mean, mean - margin, mean + margin))
    table = pd.DataFrame(rows, columns=["group", "state", "mean", "ci_low", "ci_high"])
    return Findings.of(counterfactuals=table)


def exceedance(decision: Decision, checks: Checks) -> Findings:
    """The posterior probability that the effect exceeds the threshold."""
    if "draws" not in decision.findings:
        return Findings()
    bayes = decision.findings.where(estimator="bayes")
    effects = bayes["draws"].query("parameter == 'effect'")
    rows = []
    for adjustment, draws in effects.groupby("adjustment", sort=False)["value"]:
        row = bayes.where(adjustment=str(adjustment))["estimates"].iloc[0]
        # Under imputation the draws take the mean and spread that Rubin's rules gave the estimate.
        pooled = row["estimate"] + row["se"] * (draws - draws.mean()) / draws.std()
        rows.append((adjustment, decision.threshold, (pooled > decision.threshold).mean()))
    table = pd.DataFrame(rows, columns=["adjustment", "threshold", "probability"])
    return Findings.of(exceedance=table).tag(estimator="bayes")
