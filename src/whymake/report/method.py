"""Each estimator in turn: what it does, what it found, and its own section if it has one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from whymake.report.blocks import Block, Callout, Details, Facts, Grid, Heading, Section, Text, View
from whymake.report.methods import bayes, classical, learners
from whymake.report.notebook import each, narrow
from whymake.report.reading import own_row, vetoes
from whymake.report.wording import check_names, comparison, whose
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.level import confidence

_MOST_NOTES = 2
_SECTIONS: dict[str, Section] = {
    "regression": classical.regression,
    "standardization": classical.standardization,
    "matching": classical.matching,
    "stratification": classical.stratification,
    "iv": classical.iv,
    "frontdoor": classical.frontdoor,
    "ipw": learners.ipw,
    "aipw": learners.aipw,
    "boosting": learners.boosting,
    "bayes": bayes.section,
}


def section(view: View) -> Iterator[Block]:
    """For the whole run. Primary estimators come first."""
    estimates = view.findings["estimates"]
    primaries = [answer.estimator for answer in view.answers]
    for name in dict.fromkeys([*primaries, *estimates["estimator"]]):
        if (estimates.loc[estimates["estimator"] == name, "status"] == "ok").any():
            method = ESTIMATORS[name].about(view.answers[0].kind)
            yield Heading(method.title + (": primary" if name in primaries else ""))
            yield Text(method.summary)
            if view.brief:
                table = _table(name, view)
                yield from table if name in primaries else [Details("Its estimates", table)]
            else:
                yield from each(view, partial(_one, name))


def _table(name: str, view: View) -> Iterator[Block]:
    """One estimator on many comparisons."""
    lines, notes, vetoed = [], [], []
    for answer in view.answers:
        part = narrow(view, answer)
        row, failed = own_row(part.findings, name), vetoes(part.findings, name)["check"]
        status = "unreliable" if len(failed) else ""
        estimate = part.scale.estimate(row["estimate"], row["ci_low"], row["ci_high"])
        lines.append(
            {
                "Comparison": comparison(answer),
                "Estimate": estimate + part.scale.unit * (row["status"] == "ok"),
                "Rows": row["n"],
                "Status": status if row["status"] == "ok" else row["status"],
            }
        )
        notes.append(row["note"])
        vetoed += list(failed)
    table = pd.DataFrame(lines)
    level = confidence(view.settings.level)
    caption = [f"With {level} intervals, each with no allowance for the others."]
    if vetoed:
        caption.append(f"Where it is unreliable, it failed a check: {check_names(vetoed)}.")
    caption += [note for note, _ in Counter(filter(None, notes)).most_common(_MOST_NOTES)]
    caption.append("`estimates.csv` has each one's standard error, estimand and note.")
    yield Grid(table if table["Status"].any() else table.drop(columns="Status"), " ".join(caption))


def _one(name: str, view: View) -> Iterator[Block]:
    findings = view.findings.where(estimator=name)
    row = own_row(findings, name)
    if row["status"] != "ok":
        yield Text(f"No estimate. {row['note']}")
        return
    if len(failed := vetoes(findings, name)):
        # A fault of the design is stated once elsewhere, and not again under every method.
        told = failed.loc[failed["estimator"] == name, "message"]
        words = [
            f"This method failed a check that it needs: {check_names(failed['check'])}.",
            *told,
        ]
        yield Callout(" ".join(words), "bad", "Unreliable.")
    scale = view.scale
    estimate, interval = scale.pair(row["estimate"], row["ci_low"], row["ci_high"])
    yield Facts(
        {
            "Estimate": estimate + scale.unit,
            f"{confidence()} interval": interval,
            "Standard error": scale.figure(row["se"]),
            "Rows": row["n"],
        }
    )
    who = whose(row["estimand"], view.settings)
    what = "change per unit" if view.primary.compared.per_unit else "difference"
    what = "lift" if scale.relative else f"average {what}"
    yield Text(f"The {what}, {who}. Kind of interval: {row['interval']}. {row['note']}", "small")
    if name in _SECTIONS:
        own = replace(view, findings=findings.where(adjustment=row["adjustment"]))
        yield from _SECTIONS[name](own)
