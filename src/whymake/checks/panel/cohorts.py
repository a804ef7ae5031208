"""Whether the cohorts of a staggered adoption would each get the same verdict."""

from itertools import combinations

import numpy as np

from whymake.checks.decision import Decision, amount
from whymake.data.panel import Panel
from whymake.estimators.base import Task
from whymake.estimators.panel.event_study import event_study, tabulate
from whymake.spec.checks import COHORTS
from whymake.spec.findings import Findings
from whymake.spec.results import verdict
from whymake.spec.settings.checks import Checks
from whymake.stats.intervals import critical

ALPHA = 0.01
"""How rarely chance may set any two cohorts apart."""
_SIDES = {"above": "above", "below": "below", "inconclusive": "not clearly on either side of"}


def effects(task: Task[Panel], checks: Checks) -> Findings:
    found = event_study(task).cohorts
    table = tabulate("cohort", found).assign(dof=[each.dof for each in found.values()])
    return Findings.of(cohort_gaps=table)


def disagreement(decision: Decision, checks: Checks) -> Findings:
    """Two verdicts can differ by chance, so the two effects must differ beyond it as well."""
    table = decision.findings["cohort_gaps"]
    table = table[np.isfinite(table["ci_high"] - table["ci_low"])]
    if (pairs := len(table) * (len(table) - 1) // 2) == 0:
        return Findings()
    table = table.sort_values("estimate", ascending=False, kind="stable")
    rows = table.to_dict("records")
    for row in rows:
        row["side"] = verdict(row["ci_low"], row["ci_high"], decision.threshold, sound=True)
        stretch = critical(row["dof"], 1 - ALPHA / pairs) / critical(row["dof"])
        row["chance"] = stretch * (row["ci_high"] - row["ci_low"]) / 2
    apart = [
        ((a["estimate"] - b["estimate"]) / np.hypot(a["chance"], b["chance"]), a, b)
        for a, b in combinations(rows, 2)
        if a["side"] != b["side"]
    ]
    size, *two = max(apart, key=lambda each: each[0], default=(0.0,))
    if size <= 1:
        message = "No two cohorts differ both in their verdict and by more than chance."
        return Findings.of(COHORTS.result("pass", message, size, 1.0))
    first, second = (
        f"in `{row['cohort']}` is {_SIDES[row['side']]} the threshold, at "
        f"{amount(decision, row['estimate'])} ({amount(decision, row['ci_low'], unit=False)} to "
        f"{amount(decision, row['ci_high'], unit=False)})"
        for row in two
    )
    message = (
        f"The estimate for units first treated {first}. That for those first treated {second}. The "
        "gap is beyond chance, so the average does not speak for each. Earlier cohorts have also "
        "been treated for longer."
    )
    return Findings.of(COHORTS.result("warn", message, size, 1.0))
