"""Which rows were analysed, and what was assumed in reading them."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Bullets, Grid, Text, View
from whymake.report.wording import opening
from whymake.spec.errors import listing
from whymake.spec.words import count

_MOST_ARMS = 6


def section(view: View) -> Iterator[Block]:
    """For the whole run. Outcomes that lost the same rows share a table."""
    if "attrition" in view.findings:
        attrition = view.findings["attrition"]
        outcomes = attrition.get("outcome", pd.Series("", attrition.index)).fillna("")
        alike: dict[str, tuple[pd.DataFrame, list[str]]] = {}
        for outcome, steps in attrition.groupby(outcomes, sort=False):
            table = _flow(steps)
            alike.setdefault(table.to_csv(), (table, []))[1].append(str(outcome))
        for table, names in alike.values():
            scope = (
                f" for {listing(filter(None, names)) or 'the scenarios'}" if len(alike) > 1 else ""
            )
            yield from _attrition(table, scope)
    if "notices" in view.findings:
        notices = list(view.findings["notices"]["message"].unique())
        yield Bullets(notices) if len(notices) > 1 else Text(notices[0])


def _flow(steps: pd.DataFrame) -> pd.DataFrame:
    """The rows at the start, then each loss as a negative number, with a column to an arm."""
    start = steps["reason"] == steps["reason"].iloc[0]
    change = steps.assign(rows=steps["remaining"].where(start, -steps["removed"]))
    return change.pivot_table("rows", "reason", "arm", "sum", fill_value=0, sort=False)


def _attrition(flow: pd.DataFrame, scope: str) -> Iterator[Block]:
    total, kept = int(flow.iloc[0].sum()), int(flow.to_numpy().sum())
    share = "all" if kept == total else f"{kept:,}"
    yield Text(f"The analysis{scope} uses {share} of the table's {count(total, 'row')}.")
    if kept < total:
        flow = pd.concat([flow, flow.sum().to_frame("analysed").T])
        arms = flow.add_prefix("Arm: ") if 1 < flow.shape[1] <= _MOST_ARMS else flow[[]]
        steps = list(map(opening, flow.index))
        table = arms.assign(All=flow.sum(axis=1))
        table.insert(0, "Rows", steps)
        yield Grid(table)
