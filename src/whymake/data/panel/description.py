"""Which cells of a panel its Table 1 compares."""

import numpy as np
import pandas as pd

from whymake.data.description import Groups, halves, observed
from whymake.data.panel import Panel
from whymake.data.panel.sampling import Individuals
from whymake.spec.findings import Findings


def compared_cells(panel: Panel) -> tuple[tuple[str, str], np.ndarray]:
    """The two groups' names, and each cell's group, or -1.

    A treatment that is adopted for good has a baseline: the periods before any unit adopts.
    """
    arm = np.full(panel.y.shape, -1)
    if panel.absorbing:
        earlier = panel.seen & (np.arange(panel.length) < panel.starts[0])
        arm = np.where(earlier, (panel.start < panel.start.max())[:, None], arm)
        everyone = panel.ever.all()
        return ("adopted last", "adopted earlier") if everyone else (
            "never adopted",
            "adopted",
        ), arm
    if panel.on is not None:
        return ("off", "on"), np.where(panel.seen, panel.on, arm)
    assert panel.t is not None
    names, arm[panel.seen] = halves(panel.t[panel.seen], "dose")
    return names, arm


def describe_individuals(panel: Panel, people: Individuals, frame: pd.DataFrame) -> Findings:
    """Table 1 of repeated cross-sections, whose panel keeps only the cells' means."""
    assert panel.sampling
    names, arms = compared_cells(panel)
    by_cell = np.full(np.prod(people.shape), -1)
    by_cell[panel.sampling.cell] = arms
    rows = by_cell[people.cell] >= 0
    cell = people.cell[rows]
    groups = Groups(names, by_cell[cell], people.w[rows], units=cell // people.shape[1])
    return Findings.of(table1=groups.table(observed(frame[rows])))
