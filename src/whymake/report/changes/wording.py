"""What moved each mean, in words, for the report and the terminal. Quick to import."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

from whymake.report.nouns import noun
from whymake.report.scale import Scale, places_for, to_places
from whymake.report.scenarios.statement import Statement, scale_of, vetoed, warnings
from whymake.report.wording import Tone
from whymake.spec.contrasts import change_label
from whymake.spec.level import confidence, tails
from whymake.spec.settings.changes import ObservedChange
from whymake.spec.settings.study import Settings
from whymake.spec.words import joined

if TYPE_CHECKING:
    import pandas as pd

    from whymake.spec.findings import Findings

MOST_STATED = 4
_OUTSIDE = "reasons outside the graph"
ASSUMPTION = (
    "The split takes the graph as right. A cause that is left out of it is counted with the "
    "variable that it acts on."
)


def statements(findings: Findings, settings: Settings) -> Iterator[Statement]:
    """The unreliable ones first. Their contributions are not quoted."""
    found = (
        _statement(name, of_change(findings, name), settings)
        for name in settings.changes
        if "changes" in findings
    )
    return iter(sorted(found, key=lambda each: not each.veto))


def of_change(findings: Findings, name: str) -> Findings:
    """Other tables have a `change` too, which is a number."""
    own = findings.where(contrast=change_label(name))
    tables = {key: own[key] for key in ("changes", "change_means", "change_totals")}
    tables = {key: table[table["change"] == name] for key, table in tables.items()}
    checks = own["checks"]
    return type(findings).of(**tables, checks=checks[checks["contrast"] == change_label(name)])


def sides(change: ObservedChange) -> tuple[str, str]:
    """A bare number or a yes says little without its column."""
    first, second = (
        each if isinstance(each, str) else f"{change.by} {str(each).lower()}"
        for each in (change.from_, change.to)
    )
    return first, second


def what_moved(change: ObservedChange) -> str:
    return "What moved `{}` from `{}` to `{}`?".format(change.of, *sides(change))


def ranked(changes: pd.DataFrame) -> pd.DataFrame:
    """The largest first, and the unexplained part last."""
    keys = changes.assign(own=changes["kind"] == "unexplained", size=-changes["contribution"].abs())
    return changes.loc[keys.sort_values(["own", "size"]).index]


def sizes(parts: pd.DataFrame, scale: Scale) -> list[str]:
    """Each contribution with its interval, all to the places that suit the largest."""
    values = scale.factor * parts[["contribution", "ci_low", "ci_high"]].to_numpy()
    places = max(places_for(abs(values).max(), 3), places_for(max(values[:, 2] - values[:, 1])))
    return ["{} ({} to {})".format(*(to_places(each, places) for each in row)) for row in values]


def _statement(name: str, own: Findings, settings: Settings) -> Statement:
    total, parts = own["change_totals"].iloc[0], ranked(own["changes"])
    scale, change = scale_of(total["type"]), settings.changes[name]
    headline = _observed(total, scale, change)
    if veto := vetoed(name, own["checks"], "The split", f"{headline} This study cannot say why."):
        return veto
    parts = parts.assign(amount=[each + scale.symbol for each in sizes(parts, scale)])
    parts = parts.assign(firm=_beyond_chance(parts))
    clear = parts[parts["verdict"] != "inconclusive"]
    means = own["change_means"].set_index("variable")
    explained = clear[clear["kind"] != "unexplained"]
    doubt = f" With {len(parts)} parts, one as clear as this can arise by chance."
    lines = [
        _part(row, means.loc[row.variable]) + doubt * (not row.firm)
        for row in explained[:MOST_STATED].itertuples()
    ]
    for label, rest in (
        ("Smaller parts", explained[MOST_STATED:]),
        ("No clear part", parts[:-1].drop(explained.index)),
    ):
        if len(rest):
            lines.append(f"{label}: {joined((f'`{n}`' for n in rest['variable']), MOST_STATED)}.")
    lines.append(f"Unexplained by the graph: {parts['amount'].iloc[-1]}.")
    value = settings.model.values.get(change.of, 0.0)
    moved = total["ci_low"] > 0 or total["ci_high"] < 0
    worth, gain = "", value * total["difference"]
    if gain and moved:
        worth = (
            f"The change {'gains' if gain > 0 else 'costs'} {Scale().figure(abs(gain))} per "
            f"{noun(settings).singular}."
        )
    tone: Tone = "firm" if not worth else "good" if gain > 0 else "bad"
    return Statement(
        name,
        _lead(clear, total, moved),
        tone if clear["firm"].any() else "warn",
        headline,
        worth,
        lines,
        warnings(own["checks"]),
    )


def _observed(total: pd.Series, scale: Scale, change: ObservedChange) -> str:
    difference, interval = scale.pair(total["difference"], total["ci_low"], total["ci_high"])
    first, second = sides(change)
    return (
        f"The {'rate' if scale.points else 'mean'} of `{change.of}` went from "
        f"{scale.level(total['before'])} in `{first}` to {scale.level(total['after'])} in "
        f"`{second}`: a change of {difference}{scale.unit} ({confidence()} interval {interval})."
    )


def _lead(clear: pd.DataFrame, total: pd.Series, moved: bool) -> str:
    """It names a main cause only if that one's interval is clear of the next one's."""
    subject, sign = f"`{total['variable']}`", 1 if total["difference"] > 0 else -1
    if not moved:
        firm = clear[clear["firm"]]
        ways = {
            "pushed it up": firm["contribution"] > 0,
            "pulled it down": firm["contribution"] < 0,
        }
        forces = [f"{_names(firm[rows])} {verb}" for verb, rows in ways.items() if rows.any()]
        return (
            f"{subject} did not clearly change{', though ' * bool(forces)}{' and '.join(forces)}."
        )
    subject += " rose" if sign > 0 else " fell"
    same = clear[sign * clear["contribution"] > 0]
    if not same["firm"].any():
        return f"{subject}, with no clear cause."
    ends = sign * same[["ci_low", "ci_high"]]
    leaders = same[ends.max(axis=1) >= ends.min(axis=1).max()]
    most = sign * leaders["contribution"].sum() > abs(total["difference"]) / 2
    extent = "mainly" if most else "partly"
    if (leaders["kind"] == "unexplained").all():
        return f"{subject}, {extent} for {_OUTSIDE}."
    return f"{subject}, {extent} because of {_names(leaders)}."


def _names(parts: pd.DataFrame) -> str:
    pairs = zip(parts["variable"], parts["kind"], strict=True)
    return joined([_OUTSIDE if k == "unexplained" else f"`{n}`" for n, k in pairs], MOST_STATED)


def _beyond_chance(parts: pd.DataFrame) -> pd.Series:
    """Whether each interval would leave out 0 even after Bonferroni's correction for them all."""
    tail, normal = tails()[0], NormalDist()
    stretch = normal.inv_cdf(tail / len(parts)) / normal.inv_cdf(tail)
    size = parts["contribution"]
    inner = parts["ci_low"].where(size > 0, parts["ci_high"])
    return size.abs() > stretch * (size - inner).abs()


def _part(row: Any, means: Any) -> str:
    if row.kind == "mechanism":
        return f"`{row.variable}` changed, beyond what its own causes explain: {row.amount}."
    own = scale_of(means["type"])
    what = "its mean" if not own.points else f"the share of `{means['label']}`"
    return (
        f"`{row.variable}` shifted, with {what} going from {own.level(means['before'])} to "
        f"{own.level(means['after'])}: {row.amount}."
    )
