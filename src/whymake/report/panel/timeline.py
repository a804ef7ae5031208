"""The axis of time that a panel's figures share."""

import numpy as np
from matplotlib.axes import Axes

from whymake.report.blocks import View
from whymake.report.figures.style import DASHES, MUTED
from whymake.report.nouns import Noun
from whymake.report.telling import unit_noun
from whymake.report.wording import short
from whymake.spec.settings.panel import Followed


def design(view: View) -> Followed:
    assert isinstance(view.settings.design, Followed)
    return view.settings.design


def noun(view: View) -> Noun:
    """What is followed over time."""
    return unit_noun(view.settings)


def periods(view: View) -> list[str]:
    table = view.findings["schedule" if "schedule" in view.findings else "trends"]
    return list(table.drop_duplicates("position")["period"])


def dates(view: View) -> list[str]:
    """The periods as a label would name them: `week 41`, but `2007` and `2024-03-25`."""
    unit = short(design(view).time, 12)
    return [f"{unit} {p}" if p.isdigit() and len(p) < 4 else short(p, 20) for p in periods(view)]


def timeline(axes: Axes, view: View, letters: int = 70) -> None:
    """Label positions with the names of as many periods as fit in so many letters."""
    names = [short(name, 20) for name in periods(view)]
    room = letters // (max(map(len, names)) + 3)
    ticks = np.arange(0, len(names), -(-len(names) // room))
    axes.set_xticks(ticks, [names[tick] for tick in ticks])
    axes.set(xlim=(-0.5, len(names) - 0.5), xlabel=short(design(view).time))


def mark_adoption(axes: Axes, position: float, colour: str = MUTED) -> None:
    """A line between the last untreated period and the first treated one."""
    axes.axvline(position - 0.5, color=colour, linewidth=1, linestyle=DASHES)


def legend_above(axes: Axes) -> None:
    """On one line, if the labels fit."""
    labels = axes.get_legend_handles_labels()[1]
    columns = len(labels) if sum(len(label) + 8 for label in labels) <= 95 else 3
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.2)
