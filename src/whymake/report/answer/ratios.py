"""The primary estimate against the untreated mean."""

from collections.abc import Iterator
from math import isfinite

import pandas as pd

from whymake.report.blocks import Block, Facts, Text, View
from whymake.report.scale import Scale
from whymake.report.wording import whose
from whymake.spec.contrasts import INDICATOR, PER_UNIT
from whymake.spec.results import Answer


def section(view: View, answer: Answer) -> Iterator[Block]:
    table = view.findings.where(estimator=answer.estimator)["ratios"]
    if table.empty:
        return
    kind, sign = ("Rate", "%") if answer.binary else ("Mean", view.scale.unit)
    control, treated = "without the treatment", "with it"
    if answer.compared not in (INDICATOR, PER_UNIT):
        control, treated = (f"at `{level}`" for level in answer.compared.names)
    means = {
        f"{kind} {control}": view.scale.figure(table["untreated_mean"].iloc[0]) + sign,
        f"{kind} {treated}": view.scale.figure(table["treated_mean"].iloc[0]) + sign,
    }
    ratios = dict(_ratios(table, answer)) if not _signed(view) else {}
    yield Facts(means | ratios)
    note = f"Both {kind.lower()}s are estimates, {whose(answer.estimand, view.settings)}."
    if ratios:
        note += " The lift is the effect as a share of the first. Brackets hold 95% intervals."
    yield Text(note, "small")


def _signed(view: View) -> bool:
    """Whether the outcome mixes gains and losses, so that a share of its mean would mislead."""
    summary = view.findings["data_summary"]
    return bool(summary.loc[summary["role"] == "outcome", "any_negative"].any())


def _ratios(table: pd.DataFrame, answer: Answer) -> Iterator[tuple[str, str]]:
    labels = {"lift_percent": "Lift", "risk_ratio": "Risk ratio"}
    # If the effect could have either sign, no one range of rows to treat describes it.
    if (answer.ci_low or 0) * (answer.ci_high or 0) > 0:
        direction = "more" if (answer.estimate or 0) > 0 else "fewer"
        labels["number_needed_to_treat"] = f"Rows to treat for one {direction} event"
    for row in table.to_dict("records"):
        if row["measure"] in labels and isfinite(row["estimate"]):
            unit = "%" if row["measure"] == "lift_percent" else ""
            value, interval = Scale().pair(row["estimate"], row["ci_low"], row["ci_high"])
            yield labels[row["measure"]], f"{value}{unit} ({interval}{unit})"
