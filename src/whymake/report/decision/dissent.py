"""Findings further down a report that point away from an answer."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from whymake.report.blocks import Callout, View
from whymake.report.headline import the_threshold
from whymake.report.reading import vetoes
from whymake.report.wording import method_names, opening
from whymake.spec.capabilities import gates_of
from whymake.spec.checks import NO_CONTROLS
from whymake.spec.results import Answer
from whymake.spec.words import joined

_APART = 0.25
"""The share of the larger of two estimates by which they must differ to be worth a warning."""


def dissent(view: View, answer: Answer) -> Iterator[Callout]:
    """For the view of one reliable comparison."""
    own, rows = view.findings.where(estimator=answer.estimator), view.noun.plural
    further = view.findings["analyses"]
    alike = further["verdict"].ne("unreliable") & further["scale"].eq(answer.scale)
    kinds = (
        ("Cohorts disagree.", own["cohort_gaps"], "For the {rows} first treated in `{cohort}`"),
        ("Subgroups disagree.", own["subgroups"], "For {rows} whose `{column}` is `{level}`"),
        ("Further analyses disagree.", further[alike], "In `{analysis}`"),
    )
    for title, table, whose in kinds:
        if opposed := _opposed(table, answer):
            side = "below" if answer.verdict == "above" else "above"
            first, *rest = (whose.format(rows=rows, **row) for row in opposed)
            size = view.scale.pair(*(opposed[0][k] for k in ("estimate", "ci_low", "ci_high")))
            text = (
                f"{first}, the effect is {size[0]}{view.scale.unit} ({size[1]}), wholly {side} "
                f"{the_threshold(answer, view.settings)}."
            )
            also = joined((each[0].lower() + each[1:] for each in rest), most=2)
            text += f" Likewise {also}." * bool(also)
            if "cohort" in table:
                text += " Cohorts also differ in how long they have been treated."
            yield Callout(text, "warn", title)


def _opposed(table: pd.DataFrame, answer: Answer) -> list[dict[Any, Any]]:
    """The rows whose whole interval lies on the other side of the threshold, furthest first."""
    if table.empty or answer.verdict not in ("above", "below"):
        return []
    above = answer.verdict == "above"
    past = table["ci_high"] < answer.threshold if above else table["ci_low"] > answer.threshold
    return table[past].sort_values("estimate", ascending=above, kind="stable").to_dict("records")


def _credible(view: View, estimator: str) -> bool:
    return NO_CONTROLS not in gates_of(estimator) and vetoes(view.findings, estimator).empty


def rivals(view: View, answer: Answer) -> Iterator[Callout]:
    """Methods that passed their gates, and yet tell another story."""
    rows, mine = view.findings["estimates"], answer.estimate or 0.0
    rows = rows[
        rows["status"].eq("ok")
        & rows["adjustment"].isin(["valid", "none"])
        & rows["estimand"].ne("association")
        & rows["estimator"].ne(answer.estimator)
    ]
    gaps = (rows["estimate"] - mine).abs()
    # A noisy method is often far off, and has nothing against the answer while it allows for it.
    outside = rows["ci_low"].gt(mine) | rows["ci_high"].lt(mine)
    large = gaps > _APART * rows["estimate"].abs().clip(lower=abs(mine))
    opposed = rows["estimator"].isin([row["estimator"] for row in _opposed(rows, answer)])
    rows = rows[opposed | (outside & large)]
    rows = rows.loc[[_credible(view, name) for name in rows["estimator"]]]
    if rows.empty:
        return
    scale, ends = view.scale, dict.fromkeys([rows["estimate"].min(), rows["estimate"].max()])
    sizes = " to ".join(dict.fromkeys(scale.pair(end, *answer.ends)[0] for end in ends))
    names = opening(method_names(rows["estimator"], answer.kind))
    names = f"{len(rows)} other methods" if len(rows) > 2 else names
    why = (
        "They average the effect in different ways, so it may vary a good deal."
        if rows["estimand"].ne(answer.estimand).all()
        else "Its size depends on the method."
    )
    text = (
        f"{names} {'gives' if len(rows) == 1 else 'give'} {sizes}{scale.unit}, where the answer is "
        f"{scale.pair(mine, *answer.ends)[0]}. {why}"
    )
    yield Callout(text, "warn", "Methods disagree.")
