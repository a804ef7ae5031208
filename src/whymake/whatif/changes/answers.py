"""From a change's two periods to its result tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from whymake.spec.contrasts import change_label
from whymake.spec.findings import Findings
from whymake.spec.results import verdict
from whymake.whatif.changes.blanks import blanks
from whymake.whatif.changes.diagnostics import Diagnostics
from whymake.whatif.changes.linear import Linearised
from whymake.whatif.changes.periods import Periods
from whymake.whatif.changes.shapley import Contributions
from whymake.whatif.changes.widening import widened
from whymake.whatif.changes.worlds import Models


def attribute(periods: Periods) -> Findings:
    models = Models.of(periods)
    linear = Linearised(models)
    found = widened(Contributions.of(models), linear)
    diagnostics = Diagnostics(models, linear, found)
    checks = [*blanks(periods), *diagnostics.checks()]
    failed = ", ".join(check.check for check in checks if check.status == "fail")
    rows = []
    for node, each, reach in zip(periods.nodes, found.values, diagnostics.reach(), strict=True):
        low, high = reach + np.array([*each.ends.values()])
        kind = "mechanism" if periods.parents(node) else "distribution"
        rows.append(
            {"variable": node, "contribution": each.value, "ci_low": low, "ci_high": high}
            | {"kind": "unexplained" if node == periods.target else kind}
            | {"verdict": verdict(low, high, 0.0, sound=not failed), "failed": failed}
        )
    (before, after), sizes = periods.means(periods.whole.weights), np.bincount(periods.later)
    total = {
        "variable": periods.change.of,
        "type": periods.whole[periods.target].kind,
        "before": before,
        "after": after,
        "difference": found.observed.value,
        **found.observed.ends,
        "rows_before": sizes[0],
        "rows_after": sizes[1],
        "resampled": periods.resampling.title,
    }
    tables = Findings.of(
        changes=pd.DataFrame(rows),
        change_totals=pd.DataFrame([total]),
        change_means=pd.DataFrame(_means(periods)),
    )
    labels = {"outcome": "", "contrast": change_label(periods.name), "estimator": ""}
    return tables.tag(change=periods.name) + Findings.of(*checks).tag(**labels)


def _means(periods: Periods) -> Iterator[dict[str, Any]]:
    """Of each node in each period. For a category, the share of the level that moved most."""
    for node in periods.nodes:
        variable = periods.whole[node]
        labels = [periods.change.of] if node == periods.target else variable.labels
        means = {
            label: periods.means(periods.whole.weights, variable.read(variable.values, label))
            for label in labels
        }
        label = max(means, key=lambda each: round(np.ptp(means[each]), 12))
        before, after = means[label]
        yield {"variable": node, "label": label, "type": variable.kind} | {
            "before": before,
            "after": after,
        }
