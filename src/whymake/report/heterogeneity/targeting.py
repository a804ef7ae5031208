"""Whom to treat, and what that earns."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Callout, Details, Grid, Text, View, shows
from whymake.report.decision.policy import Policy
from whymake.report.headline import named
from whymake.report.scale import Scale, exact
from whymake.report.wording import opening
from whymake.spec.level import confidence
from whymake.spec.words import joined

_SEGMENTS = {
    "persuadables": "the treatment helps enough",
    "sure things": "little effect; better than average anyway",
    "lost causes": "little effect; worse than average anyway",
    "sleeping dogs": "the treatment does harm",
}


@shows("policy_values")
def variants(view: View, values: pd.DataFrame) -> Iterator[Block]:
    """For one outcome, across its arms."""
    policy, noun = Policy(view), view.noun
    if not policy.sound:
        yield Text("No rule is given, since the effects that it would rest on are in doubt.")
        return
    costs = (
        f"{policy.name(str(r.arm))} costs {exact(r.cost)}" for r in policy.blankets.itertuples()
    )
    budget = policy.rule["budget"]
    yield Text(
        f"One more {view.primary.kind.one} of {named(view.primary.outcome, view.settings)} is "
        f"worth {exact(policy.rule['value'])}. For each {noun.singular}, {joined(costs)}."
        + f" At most {100 * budget:.3g}% of {noun.plural} can be treated."
        * bool(budget < 1)
    )
    if policy.targeted:
        yield Callout(policy.worth, "good", "The rule pays.")
        yield _rule(policy)
    else:
        yield Callout(policy.action.text, policy.action.tone, policy.action.title)
        yield Details("The rule, which is not shown to be the best choice", [_rule(policy)])
    yield _values(policy, values)


def _rule(policy: Policy) -> Grid:
    lines, noun = policy.view.findings["policy_rule"], policy.view.noun
    table = {
        "Give": [policy.name(arm) if arm else "nothing" for arm in lines["arm"]],
        "Where": lines["rows"],
        f"Share of {noun.plural}": lines["share"].map("{:.0%}".format),
    }
    caption = "`whymake score` applies this rule to a new table."
    if policy.rationed:
        table["Treated"] = lines["treated"].map("{:.0%}".format)
        caption += " The budget goes first to those with the highest predicted gain."
    return Grid.of(table, caption)


def _values(policy: Policy, values: pd.DataFrame) -> Grid:
    noun, model = policy.view.noun, values[values["policy"] == "model"]
    rows = pd.concat([values[values["policy"] == "rule"], policy.blankets, model])
    names = [
        "Follow the rule",
        *(f"Give {policy.blanket(arm)}" for arm in policy.blankets["arm"]),
        f"Go by each {noun.singular}'s predicted gain",
    ]
    table = {
        "Policy": names,
        "Treated": rows["share"].map("{:.0%}".format),
        f"Net gain per {noun.singular}": Scale().estimates(rows, "gain", "gain"),
        "The rule is ahead by": Scale().estimates(rows, "lead", "lead"),
    }
    caption = (
        f"Gains over treating none, net of cost, with {confidence()} intervals. They are "
        f"cross-validated: each {noun.singular} is decided by a rule that was made without it. If "
        "the last line gains clearly more than the rule, raise `heterogeneity.depth`."
    )
    return Grid.of(table, caption)


@shows("segments")
def section(view: View, table: pd.DataFrame) -> Iterator[Block]:
    """The segments of one arm against the control."""
    if not Policy(view).sound:
        return
    table, scale, noun = table[table["share"] >= 0.005], view.units, view.noun
    grid = Grid.of(
        {
            "Segment": [f"{s.capitalize()}: {_SEGMENTS[s]}" for s in table["segment"]],
            f"Share of {noun.plural}": table["share"].map("{:.0%}".format),
            scale.levels("Outcome if untreated"): table["baseline"] * scale.factor,
            f"Predicted effect{scale.within}": table["predicted"] * scale.factor,
            f"Measured ({confidence()} interval)": scale.estimates(table, "observed", "observed"),
        },
        f"{opening(noun.plural)} are sorted by their predicted effect, and not by the rule. An "
        f"effect within {scale.amount(table['margin'].iloc[0])} of zero counts as little.",
    )
    yield Details("Segments: whom it helps, and whom it harms", [grid])
