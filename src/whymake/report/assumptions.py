"""What the answer assumes, and which of those things were checked."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pandas as pd

from whymake.report.blocks import Block, Grid, View, shows
from whymake.report.headline import named
from whymake.report.reading import checks_on
from whymake.report.telling import CLAIMING_CHECKS
from whymake.report.wording import check_title
from whymake.spec.checks import PLACEBO_TIME

_NAME = re.compile("`([^`]+)`")
_WORST_FIRST = ("fail", "warn", "not_evaluated", "pass")


@shows("assumptions")
def section(view: View, listed: pd.DataFrame) -> Iterator[Block]:
    checks = checks_on(view.findings, view.primary.estimator)
    listed = listed.drop_duplicates("assumption")
    unsound = view.primary.verdict == "unreliable"
    withheld, rows = [check.name for check in CLAIMING_CHECKS if unsound], []
    for text, check in zip(listed["assumption"], listed["check"].fillna(""), strict=True):
        statuses = set(checks.loc[checks["check"] == check, "status"])
        status = next((each for each in _WORST_FIRST if each in statuses), "")
        if check == PLACEBO_TIME.name and not status:  # Only a synthetic method assumes it.
            continue
        absent = ": left out" if check in withheld else ": not run"
        tested = check_title(check) + absent * (not status) if check else "Untestable"

        rows.append((_NAME.sub(lambda name: named(name[1], view.settings), text), status, tested))
    table = pd.DataFrame(rows, columns=["The answer assumes", "Status", "Checked by"])
    if not table["Status"].any():
        yield Grid(
            table.drop(columns="Status"), "These are for someone who knows the data to judge."
        )
        return
    yield Grid(
        table,
        "A pass means that the data did not contradict the assumption, which does not prove it. "
        "The rest are for someone who knows how the data arose to judge.",
    )


def summary(view: View) -> Iterable[Block]:
    """For a whole run, with the worst status that any comparison has."""
    return section(replace(view, answer=view.answers[0]))
