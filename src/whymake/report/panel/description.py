"""A panel's data: who is followed, for how long, and who is treated."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from whymake.report.blocks import Block, Grid, Text, View
from whymake.report.headline import named
from whymake.report.panel.timeline import dates, design, noun
from whymake.report.telling import row_noun
from whymake.report.wording import opening
from whymake.spec.words import count


def section(view: View) -> Iterator[Block]:
    if "adoption" in view.findings:
        yield from _adopted(view, view.findings["adoption"])
    elif "schedule_counts" in view.findings:
        yield _scheduled(view, view.findings["schedule_counts"].iloc[0])


def _span(view: View, units: int) -> str:
    names, followed = dates(view), design(view)
    column = getattr(followed, "unit", None) or getattr(followed, "group", "")
    return (
        f"The table follows {noun(view).count(units)} (`{column}`) over "
        f"{count(len(names), 'period')} (`{followed.time}`), from {names[0]} to {names[-1]}."
    )


def _adopted(view: View, table: pd.DataFrame) -> Iterator[Block]:
    names, units = dates(view), noun(view)
    cohorts, total = table[table["position"] < len(names)], int(table["units"].sum())
    treated = int(cohorts["units"].sum())
    when = (
        f"on {len(cohorts)} dates" if len(cohorts) > 1 else f"in {names[table['position'].min()]}"
    )
    said = [
        _span(view, total),
        f"The treatment starts {when} for {units.count(treated)}"
        + f", and never for the other {total - treated:,}" * (total > treated)
        + ".",
    ]
    if cohorts["names"].all():
        starts = (f" (from {names[at]})" * (len(cohorts) > 1) for at in cohorts["position"])
        listed = "; ".join(map(str.__add__, cohorts["names"], starts))
        who = f"{units.singular} is" if treated == 1 else f"{units.plural} are"
        said.append(f"The treated {who} {listed}.")
    yield Text(" ".join(said))
    yield _means(view, cohorts["position"].min())


def _means(view: View, earliest: int) -> Grid:
    names, sizes, lines = dates(view), view.findings["adoption"], []
    for (first, last), trend in view.findings["trends"].groupby(["first", "last"]):
        start, end = (earliest, earliest) if first == len(names) else (first, last)
        before, after = trend[trend["position"] < start], trend[trend["position"] >= end]
        members = sizes["units"][sizes["position"].between(first, last)].sum()
        lines.append(
            {
                "Treated": cohort_name(names, first, last),
                opening(noun(view).plural): int(members),
                "Mean before": view.units.level(_mean(before)),
                "Mean after": view.units.level(_mean(after)),
            }
        )
    outcome = named(view.primary.outcome, view.settings)
    caption = f"The raw means of {outcome}, before and after adoption."
    if sizes["position"].max() == len(names):
        caption += " For the never treated, the dividing date is the first adoption."
    return Grid.of(lines, caption)


def cohort_name(names: list[str], first: int, last: int) -> str:
    if first == len(names):
        return "Never"
    return f"From {names[first]}" + f" to {names[last]}" * bool(last > first)


def _mean(trend: pd.DataFrame) -> float:
    seen = trend.dropna(subset="mean")
    return float(np.average(seen["mean"], weights=seen["units"])) if len(seen) else np.nan


def _scheduled(view: View, counts: pd.Series) -> Text:
    units = noun(view).count(counts["treated"])
    said = [_span(view, counts["units"])]
    if counts["spells"]:
        said.append(
            f"The treatment comes and goes in {units}: {count(int(counts['spells']), 'spell')}, "
            f"which cover {row_noun(view.settings).count(counts['rows'])}."
        )
    else:
        said.append(f"The dose changes in {units}.")
    if pd.notna(counts["mean"]):
        outcome = named(view.primary.outcome, view.settings)
        said.append(f"The mean of {outcome} is {view.units.level(counts['mean'])}.")
    return Text(" ".join(said))
