"""The rows and their missing values, as a methods section has them."""

from collections.abc import Iterator

from whymake.report.paper.flow import Flows
from whymake.report.paper.markdown import code, codes, plain
from whymake.report.paper.subject import Subject
from whymake.spec.words import count, joined

_OTHER_GROUPS = {
    "cutoff": "compares the two sides of the cutoff",
    "series": "compares the periods before the launch with the treated ones",
}


def rows(flows: Flows, subject: Subject) -> Iterator[str]:
    data, answer = subject.settings.data, subject.answer
    flow = flows.get((answer.outcome, answer.contrast)) or flows[answer.outcome, ""]
    yield f"The table held {count(sum(flow.start), 'row')}{', from a query' * bool(data.query)}."
    if data.where:
        yield f"A row was eligible if {code(data.where)}."
    for word, sign in (("Excluded", 1), ("Added", -1)):
        own = [loss for loss in flow.losses if sign * loss.rows > 0]
        if parts := [f"{abs(loss.rows):,} ({plain(loss.reason)})" for loss in own]:
            yield f"{word} were {joined(parts, len(parts))}."
    arms = [
        f"{n:,} with {code(f'{flow.treatment} = {arm}')}"
        for arm, n in zip(flow.arms, flow.left_by_arm, strict=False)
        if n and all(loss.by_arm for loss in flow.losses)
    ]
    yield f"That left {flow.left:,}." if flow.losses else "None was excluded."
    if arms:
        yield f"There were {joined(arms, 50)}."
    if len(follow_up := subject.findings["follow_up"]):
        events, competing, censored = follow_up[["events", "competing", "censored"]].sum()
        rivals = f"{competing:,} had a competing event, " * bool(competing)
        yield f"By the horizon {events:,} had the event, {rivals}and {censored:,} were censored."


def missing(subject: Subject) -> Iterator[str]:
    policy, table1 = subject.settings.data.missing, subject.findings["table1"]
    steps = subject.findings["attrition"]
    lost = steps[steps["reason"].str.startswith("no value for") & (steps["removed"] > 0)]
    if len(imputed := subject.findings["imputed"]):
        shares = [f"{code(row.variable)} ({row.share:.1%})" for row in imputed.itertuples()]
        yield (
            f"Missing values of {joined(shares, 200)} were multiply imputed, "
            f"{subject.settings.data.imputations} times, by fully conditional specification from "
            "the treatment, the outcome and the other covariates [@bartlett2015]. That assumes "
            "that they were missing at random."
        )
    flagged = table1.loc[table1["values"].str.startswith("blanks"), "variable"].unique()
    if policy == "indicator" and len(flagged):
        yield f"Blanks in {codes(flagged)} were taken to mean “none”, and given an indicator."
    if len(lost) and policy == "impute":
        yield (
            "Rows with no outcome were excluded. Where the treatment and covariates predicted "
            "which those were, the rest were weighted by their inverse probability of having one."
        )
    elif len(lost):
        yield "Rows that lacked a needed value were excluded (a complete-case analysis)."
    elif imputed.empty and not (policy == "indicator" and len(flagged)):
        yield "No row was excluded for a missing value, and none was imputed."


def table1(subject: Subject) -> Iterator[str]:
    if (table := subject.findings["table1"]).empty:
        return
    dose, weighted = subject.answer.compared.dose, table["control_effective_n"].count() > 0
    assigned = subject.settings.randomised and not dose
    groups = (
        "compares the rows on the two sides of the median dose" if dose else "compares the arms"
    )
    groups = _OTHER_GROUPS.get(subject.strategy, groups)
    if table["control"].eq("off").all() and subject.strategy == "panel":
        groups = "compares the rows in which the treatment was on with the others"
    elif subject.analysed("cohorts"):
        groups = "compares the units by their adoption, over the periods before any adopted"
    yield f"`table1.csv` {groups}{' as assigned' * assigned}."
    if weighted:
        weights = "the primary estimator's weights"
        if assigned or subject.strategy == "cutoff":
            weights = "weights that compare within blocks" if assigned else "the kernel's weights"
        yield f"Its weighted columns use {weights}."
    spread = "the standard deviation over both" if assigned else "the root mean variance of the two"
    when = ", before weighting" if weighted else ""
    yield f"Its differences are standardised by {spread} groups{when}."
