"""The primary estimate against the untreated mean."""

from collections.abc import Iterator
from math import isfinite

from whymake.report.blocks import Block, Facts, View
from whymake.report.scale import Scale
from whymake.report.wording import arms_of
from whymake.spec.results import Answer


def section(view: View, answer: Answer) -> Iterator[Block]:
    table = view.findings.where(estimator=answer.estimator)["ratios"]
    if table.empty:
        return
    summary = view.findings["data_summary"].reindex(columns=["role", "any_negative"])
    # A percentage of a mean that mixes gains and losses would mislead.
    signed = summary.loc[summary["role"] == "outcome", "any_negative"].any()
    scale, first = Scale.of(answer), table.iloc[0]
    kind, sign = ("Rate", "%") if scale.points else ("Mean", "")
    control, treated = "without the treatment", "with it"
    if answer.contrast != "1 vs 0" and (levels := arms_of(answer)):
        treated, control = (f"at `{level}`" for level in levels)
    facts: dict[str, str | float] = {
        f"{kind} {control}": scale.figure(first["untreated_mean"]) + sign,
        f"{kind} {treated}": scale.figure(first["treated_mean"]) + sign,
    }
    direction = "more" if (answer.estimate or 0) > 0 else "fewer"
    labels = {
        "lift_percent": "Lift (95% interval)",
        "risk_ratio": "Risk ratio",
        "number_needed_to_treat": f"Rows to treat for one {direction} event",
    }
    for row in table.to_dict("records"):
        if isfinite(row["estimate"]) and not signed:
            unit = "%" if row["measure"] == "lift_percent" else ""
            value, interval = Scale().pair(row["estimate"], row["ci_low"], row["ci_high"])
            facts[labels[row["measure"]]] = f"{value}{unit} ({interval}{unit})"
    yield Facts(facts)
