"""The posterior probability that the effect exceeds the threshold."""

import pandas as pd

from whymake.checks.decision import Decision
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks


def exceedance(decision: Decision, checks: Checks) -> Findings:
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
