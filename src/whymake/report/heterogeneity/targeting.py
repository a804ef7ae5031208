"""Whom to treat, and what that earns."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Callout, Details, Grid, Text, View, shows
from whymake.report.heterogeneity.doubts import guessed, ranks
from whymake.report.scale import Scale, exact
from whymake.spec.level import confidence

_POLICIES = {
    "none": "Treat none",
    "all": "Treat all",
    "random": "Spend the budget at random",
    "model": "Treat by predicted effect",
    "rule": "Follow the rule",
}
_SEGMENTS = {
    "persuadables": "the treatment helps enough",
    "sure things": "little effect; better than average anyway",
    "lost causes": "little effect; worse than average anyway",
    "sleeping dogs": "the treatment does harm",
}
_MONEY = Scale()


@shows("policies")
def section(view: View, policies: pd.DataFrame) -> Iterator[Block]:
    policies = policies.set_index("policy")
    value, cost, budget = policies.loc["rule", ["value", "cost", "budget"]]
    limit = f". At most {100 * budget:.3g}% of rows can be treated" if budget < 1 else ""
    yield Text(
        f"One {view.primary.kind.one} of `{view.primary.outcome}` is worth "
        f"{exact(value)} and treating a row costs {exact(cost)}{limit}. Gains are net of that "
        "cost, per row of the table. Rows can be chosen by their predicted effect, or by the short "
        "rule below."
    )
    blanket = "treating at random" if budget < 1 else "treating all"
    if view.primary.verdict != "unreliable" and not guessed(view):
        yield _advice(policies, blanket, ranks(view))
    yield Grid.of(
        {
            "Policy": policies.index.map(_POLICIES),
            "Treated": policies["share"].map("{:.0%}".format),
            "Gain over treating none": _gains(policies, "over_none"),
            f"Gain over {blanket}": _gains(policies, "over_blanket"),
        },
        f"With {confidence()} intervals. Each row is decided by a model or rule that was made "
        "without it.",
    )
    details = [_rule(view), _segments(view)]
    yield from details if ranks(view) else [Details("The rule and segments, unproven", details)]


@shows("variants")
def variants(view: View, table: pd.DataFrame) -> Iterator[Block]:
    """For one outcome, across its contrasts."""
    yield Grid.of(
        {
            "Arm": table["arm"],
            "Rows for which it is chosen": table["share"].map("{:.0%}".format),
            "Gain from choosing, over using this arm alone": _gains(table, "gain"),
        },
        "Each row gets the arm with the highest predicted gain, within any budget. Choosing is "
        f"shown to pay only if every {confidence()} interval lies above zero. Gains are held out, "
        "net of cost, and per row of the table.",
    )


def _gains(table: pd.DataFrame, name: str) -> list[str]:
    rows = table[[name, f"{name}_low", f"{name}_high"]].itertuples(index=False)
    return [_MONEY.estimate(*row) if any(row) else "0" for row in rows]


def _advice(policies: pd.DataFrame, blanket: str, proven: bool) -> Callout:
    for name, title in (("rule", "The rule pays."), ("model", "Targeting pays.")):
        row = policies.loc[name]
        if proven and min(row["over_none_low"], row["over_blanket_low"]) > 0:
            none, rest = (_MONEY.pair(*row.filter(like=k))[0] for k in ("_none", "_blanket"))
            text = (
                f"It treats {row['share']:.0%} of rows, and gains {none} a row over treating none "
                f"and {rest} over {blanket}."
            )
            if name == "model":
                text += " That takes the per-row effects: the short rule is not shown to do it."
            return Callout(text, "good", title)
    everyone = policies.loc["all"]
    if everyone["over_none_low"] > 0:
        text = f"{blanket.capitalize()} does gain over treating none."
    elif everyone["over_none_high"] < 0:
        text = f"{blanket.capitalize()} loses, so treat none."
    else:
        text = f"Nor is it clear whether {blanket} gains or loses."
    return Callout(text, "plain", f"Targeting is not shown to beat both {blanket} and none.")


def _rule(view: View) -> Grid:
    rule, scale = view.findings["rule"], view.units
    actions = {0.0: "Do not treat", 1.0: "Treat"}
    return Grid.of(
        {
            "The rule": [actions.get(s, f"Treat {s:.0%}, at random") for s in rule["treated"]],
            "Where": rule["rows"],
            "Share of rows": rule["share"].map("{:.0%}".format),
            f"Predicted effect{scale.within}": rule["predicted"] * scale.factor,
        },
        "Made from all rows, in the same way as the rules that were valued above.",
    )


def _segments(view: View) -> Grid:
    segments, scale = view.findings["segments"], view.units
    segments = segments[segments["share"] > 0]
    margin = scale.amount(segments["margin"].iloc[0])
    return Grid.of(
        {
            "Segment": [f"{s.capitalize()}: {_SEGMENTS[s]}" for s in segments["segment"]],
            "Share of rows": segments["share"].map("{:.0%}".format),
            scale.levels("Outcome if untreated"): segments["baseline"] * scale.factor,
            f"Predicted effect{scale.within}": segments["predicted"] * scale.factor,
            f"Measured ({confidence()} interval)": scale.estimates(
                segments, "observed", "observed"
            ),
        },
        f"Rows are sorted by prediction, and an effect within {margin} of zero counts as little. "
        "No study can tell what one row would have done in the other arm, so these are tendencies.",
    )
