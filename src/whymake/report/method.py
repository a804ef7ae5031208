"""What each estimator does, what it found, and its workings if it has a section for them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from whymake.report.blocks import (
    Block,
    Bullets,
    Details,
    Grid,
    Heading,
    Section,
    Text,
    View,
)
from whymake.report.methods import bayes, classical, learners
from whymake.report.notebook import each
from whymake.report.reading import method_title, own_row, vetoes
from whymake.report.telling import in_nouns
from whymake.report.wording import check_names, comparison, opening, whose
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.level import confidence

_MOST_NOTES = 2
_ROUTINE = ("regression", "ipw", "boosting")
"""These run unasked, so their workings are shown only as the primary, or under `report.full`."""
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
    answered = set(estimates.loc[estimates["status"] == "ok", "estimator"])
    names = [n for n in dict.fromkeys([*primaries, *estimates["estimator"]]) if n in answered]
    if len(names) > 1:
        yield Text(
            "The primary method alone gives the answer. It follows from the settings, and is never "
            "picked for its result. The others are here for comparison."
        )
    if names:
        yield Bullets([_described(view, name, primary=name in primaries) for name in names])
    if view.brief:
        for name in names:
            yield Details(method_title(view, name), _table(name, view), open=name in primaries)
        return
    yield from each(view, partial(_side_by_side, names))
    for name in names:
        wanted = name in primaries or name not in _ROUTINE or view.settings.report.full
        if wanted and (blocks := list(each(view, partial(_workings, name)))):
            yield Heading(method_title(view, name))
            yield from blocks


def _described(view: View, name: str, *, primary: bool) -> str:
    method = ESTIMATORS[name].about(view.answers[0].kind)
    summary = in_nouns(method.summary, view.settings)
    return f"{method.title}{', the primary method' * primary}. {summary}"


def _side_by_side(names: list[str], view: View) -> Iterator[Block]:
    lines, scale = [], view.scale
    for name in names:
        row, failed = own_row(view.findings, name), vetoes(view.findings, name)["check"]
        fitted, notes = row["status"] == "ok", []
        if fitted and len(failed):
            notes.append(f"Failed: {check_names(failed)}.")
        if fitted and row["estimand"] != view.primary.estimand:
            notes.append(f"{opening(whose(row['estimand'], view.settings))}.")
        notes.append(row["note"])
        if fitted and row["interval"]:
            notes.append(f"Interval: {row['interval']}.")
        lines.append(
            {
                "Method": method_title(view, name),
                "Estimate": scale.estimate(row["estimate"], row["ci_low"], row["ci_high"]),
                "Status": ("unreliable" if len(failed) else "") if fitted else row["status"],
                "Notes": " ".join(filter(None, notes)),
            }
        )
    caption = f"Estimates{scale.within}, with {confidence()} intervals."
    if view.primary.verdict == "unreliable":
        caption += " They are shown to help find the fault, and none is the answer."
    if lines:
        table = pd.DataFrame(lines)
        yield Grid(table if table["Status"].any() else table.drop(columns="Status"), caption)


def _workings(name: str, view: View) -> Iterator[Block]:
    findings = view.findings.where(estimator=name)
    if name in _SECTIONS and (row := own_row(findings, name))["status"] == "ok":
        own = replace(view, findings=findings.where(adjustment=row["adjustment"]))
        yield from _SECTIONS[name](own)


def _table(name: str, view: View) -> Iterator[Block]:
    """One estimator on many comparisons."""
    lines, notes, vetoed = [], [], []
    for answer in view.answers:
        part = view.about(answer)
        row, failed = own_row(part.findings, name), vetoes(part.findings, name)["check"]
        status = "unreliable" if len(failed) else ""
        value, interval = part.scale.pair(row["estimate"], row["ci_low"], row["ci_high"])
        estimate = f"{value}{part.scale.symbol} ({interval})"
        lines.append(
            {
                "Comparison": comparison(answer),
                "Estimate": estimate if row["status"] == "ok" else "–",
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
