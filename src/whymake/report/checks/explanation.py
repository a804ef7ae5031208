"""What lies behind the answer: why the naive number differs, and the counterfactual means."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from whymake.report.blocks import Block, Bullets, Callout, Grid, Plot, Text, View, shows
from whymake.report.figures.plots import zero_line
from whymake.report.figures.style import CONTROL, MUTED, PRIMARY, TREATED, canvas
from whymake.report.headline import named
from whymake.report.scale import Scale, places_for, to_places
from whymake.report.wording import short
from whymake.spec.level import confidence
from whymake.spec.words import number

_TOLD = 3
_SITUATIONS = {
    ("all", "observed"): "Everyone, as observed",
    ("all", "treated"): "Everyone, if all were treated",
    ("all", "control"): "Everyone, if none were treated",
    ("treated", "observed"): "The treated, as observed",
    ("treated", "control"): "The treated, had they not been treated",
    ("control", "observed"): "The controls, as observed",
    ("control", "treated"): "The controls, had they been treated",
}


@shows("naive_gap")
def gap(view: View, parts: pd.DataFrame) -> Iterator[Block]:
    answer, scale = view.primary, view.units
    naive, linear = parts["amount"].iloc[0], parts["amount"].iloc[-1]
    final = answer.estimate if answer.adjusted_for else None
    if final is not None and view.scale.relative:
        final *= answer.baseline or 0.0
    adjusted = linear if final is None else final
    how = "Adjusted by a linear regression" if final is None else "Adjusted"
    yield Text(
        f"Unadjusted, the difference in {named(answer.outcome, view.settings)} is "
        f"{scale.amount(naive)}. {how}, it is {scale.amount(adjusted)}."
    )
    if view.settings.randomised:
        yield Text("In a randomised experiment, the two differ only by chance.")
        return
    if naive * adjusted < 0:
        clear = final is not None and (answer.ci_low or 0) * (answer.ci_high or 0) > 0
        yield Callout(
            "Adjustment reverses the sign: the arms as a whole differ one way, and similar "
            f"{view.noun.plural} differ the other."
            + ("" if clear else " The adjusted sign is itself uncertain."),
            "warn",
            "Simpson's paradox",
        )
    each = parts[parts["part"] == "covariate"]
    told = each[each["amount"].abs() >= 0.1 * each["amount"].abs().max()].head(_TOLD)
    yield Bullets([_sentence(row, view) for _, row in told.iterrows()])
    yield _waterfall(parts, final, scale)


def _sentence(row: pd.Series, view: View) -> str:
    answer, scale = view.primary, view.units
    name, way = f"`{row['covariate']}`", "up" if row["amount"] > 0 else "down"
    push = f"That pushes the unadjusted difference {way} by {scale.amount(abs(row['amount']))}."
    if row["kind"] == "category":
        return f"The mix of {name} varies with the treatment, and bears on the outcome. {push}"
    higher = "One unit higher in dose" if answer.compared.per_unit else "At the higher dose"
    who = f"{higher}, {view.noun.plural}" if row["dose"] else "The treated"
    more, goes = row["difference"] > 0, "higher" if row["slope"] > 0 else "lower"
    if row["kind"] == "flag":
        how = f"{'more' if more else 'less'} often have `{row['covariate']} = 1`, which"
    else:
        by = f"by {number(abs(row['difference']))} on average"
        how = f"have {'higher' if more else 'lower'} {name} ({by}), and more of it"
    return f"{who} {how} goes with a {goes} outcome. {push}"


def _waterfall(parts: pd.DataFrame, final: float | None, scale: Scale) -> Plot:
    level = parts["amount"].iloc[0]
    bars = [("Unadjusted difference", 0.0, level, MUTED)]
    steps = [
        (short(p.covariate) or "Other covariates", -p.amount) for p in parts[1:-1].itertuples()
    ]
    if final is not None and not np.isclose(final, parts["amount"].iloc[-1]):
        steps.append(("Change of method", final - parts["amount"].iloc[-1]))
    for label, change in steps:
        bars.append((label, level, change, TREATED if change > 0 else CONTROL))
        level += change
    bars.append(("Linear adjustment" if final is None else "The answer", 0.0, level, PRIMARY))
    labels, *extents, colours = zip(*bars, strict=True)
    at, (starts, sizes) = np.arange(len(bars)), np.array(extents) * scale.factor
    figure, axes = canvas(0.8 + 0.27 * len(bars))
    axes.use_sticky_edges = False
    drawn = axes.barh(at, sizes, 0.65, starts, color=colours)
    places = places_for(np.abs(sizes).max(), 3)
    signs = [
        "+" * (0 < i < len(bars) - 1 and size > 0)
        for i, size in enumerate(sizes.round(places).tolist())
    ]
    texts = [sign + to_places(size, places) for sign, size in zip(signs, sizes, strict=True)]
    axes.bar_label(drawn, texts, padding=3, fontsize=8.5)
    axes.vlines((starts + sizes)[:-1], at[:-1] + 0.32, at[1:] - 0.32, MUTED, linewidth=0.7)
    zero_line(axes, upright=True)
    axes.set_yticks(at, labels)
    axes.margins(x=0.1)
    axes.set(xlabel=scale.axis, ylim=(len(bars) - 0.4, -0.6))
    caption = (
        "From the unadjusted difference, each step takes out the part that one covariate explains "
        "in a linear regression."
    )
    if len(steps) > len(parts) - 2:
        caption += " The last step goes from that regression to the primary method."
    return Plot(figure, "naive_gap", caption)


@shows("counterfactuals")
def counterfactuals(view: View, rows: pd.DataFrame) -> Iterator[Block]:
    scale, outcome = view.units, named(view.primary.outcome, view.settings)
    # In an experiment, each arm is like the whole.
    shown = [key for key in _SITUATIONS if key[0] == "all" or not view.settings.randomised]
    rows = rows.set_index(["group", "state"]).loc[shown]
    means = rows[["mean", "ci_low", "ci_high"]]
    values = (means.clip(0, 1) if scale.points else means).to_numpy() * scale.factor
    places = min(places_for(np.ptp(values, axis=1).min()), 6)
    texts = [[to_places(each, places) for each in row] for row in values]
    pairs = [(mean, f"{low} to {high}") for mean, low, high in texts]
    kind = scale.kind.mean.capitalize() + (", %" if scale.points else scale.within)
    table = pd.DataFrame(pairs, columns=[kind, f"{confidence()} interval"])
    table.insert(0, "Who", [_SITUATIONS[key] for key in shown])
    holes = view.findings["holes"]
    if lacking := set(holes["lacks"][holes["real"].astype(bool)]):
        table["Note"] = ["partly extrapolated" * (state in lacking) for _, state in shown]
    caption = f"Estimates for {outcome} by the doubly robust method, on the answer's assumptions."
    yield Grid(table, caption)
