"""Every estimator's number for one outcome and contrast, side by side."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from whymake.report.blocks import Block, Details, Plot, Text, View
from whymake.report.figures.forest import Line, forest, height
from whymake.report.figures.style import INK, MUTED, PRIMARY, canvas
from whymake.report.reading import bad_controls, vetoes
from whymake.report.wording import check_names, joined, method_names, opening, whose
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.results import Answer

_SUFFIX = {"everything": ", on everything", "partial": ", partly adjusted"}


def side_by_side(view: View, answer: Answer) -> Iterator[Block]:
    rows = view.findings["estimates"]
    given = rows[rows["status"] == "ok"]
    if len(given):
        yield _plot(view, answer, given)
    absent = rows[(rows["status"] != "ok") & (rows["adjustment"] != "everything")]
    yield from _reasons(absent[absent["status"] == "failed"], "Failed")
    unfit = _reasons(absent[absent["status"] != "failed"], "Not applicable")
    # Whoever listed a method looks for it. The default ones need not crowd the answer.
    yield from unfit if view.settings.estimators else [Details("Methods that do not apply", unfit)]


def _reasons(rows: pd.DataFrame, word: str) -> list[Block]:
    return [
        Text(f"{word}: {method_names(group['estimator'])}. {note}", "small")
        for note, group in rows.groupby("note", sort=False)
    ]


def _plot(view: View, answer: Answer, rows: pd.DataFrame) -> Plot:
    primary = (rows["estimator"] == answer.estimator) & (rows["adjustment"] != "everything")
    biased = rows["adjustment"].isin(list(_SUFFIX)) | (rows["estimand"] == "association")
    failures = {name: vetoes(view.findings, name)["check"] for name in rows["estimator"]}
    biased |= rows["estimator"].map(lambda name: "confounding" in set(failures[name]))
    rivals, warnings = rows[~primary & ~biased], rows[~primary & biased]

    def line(row: Any, colour: str, *, lead: bool = False) -> Line:
        label = ESTIMATORS[row.estimator].title + _SUFFIX.get(row.adjustment, "")
        hollow = len(failures[row.estimator]) > 0 or colour == MUTED
        return Line(label, row.estimate, row.ci_low, row.ci_high, colour, lead, hollow)

    sound = answer.verdict != "unreliable"
    lines = [
        line(row, PRIMARY if sound else MUTED, lead=sound) for row in rows[primary].itertuples()
    ]
    lines += [line(row, INK) for row in rivals.itertuples()]
    if len(warnings):
        lines.append(Line("Biased, shown only for contrast"))
        lines += [line(row, MUTED) for row in warnings.itertuples()]
    figure, axes = canvas(height(len(lines)))
    forest(axes, lines, view.scale, answer.threshold)

    which = "Each method's" if len(lines) > 1 else "The"
    caption = [f"{which} estimate and 95% interval."]
    if not sound:
        caption.append("This is shown to help find the fault. No number here is the answer.")
    elif len(lines) > 1:
        caption.append("The primary method, in bold, gives the answer.")
    if (warnings["adjustment"] == "everything").any():
        bad = joined(
            (f"the {r.role} `{r.variable}`" for r in bad_controls(view.findings).itertuples()), 3
        )
        caption.append(f"“On everything” wrongly adjusts for {bad or 'a bad control'} too.")
    failed = [check for name in rivals["estimator"] for check in failures[name]]
    if failed:
        caption.append(f"A hollow point marks a method that failed a check: {check_names(failed)}.")
    for estimand, group in rivals[rivals["estimand"] != answer.estimand].groupby("estimand"):
        names = opening(method_names(group["estimator"]))
        verb = "gives" if len(group) == 1 else "give"
        caption.append(f"{names} {verb} an estimate {whose(str(estimand), view.settings)}.")
    return Plot(figure, "estimates", " ".join(caption))
