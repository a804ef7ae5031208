"""Absent rows as zeros, for a table that lists only the periods in which something happened."""

from dataclasses import replace

import numpy as np

from whymake.data.panel import Panel
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.words import count

_BY_CHANCE = 0.01
"""How rarely any unit's run of zeros, at one end of the table, may be taken for something else."""


def outside_span(absent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The periods before each unit's first row, and those after its last."""
    before = np.logical_and.accumulate(absent, axis=1)
    return before, np.logical_and.accumulate(absent[:, ::-1], axis=1)[:, ::-1]


def zero_cells(absent: np.ndarray) -> tuple[np.ndarray, Findings]:
    """All the absent unit-periods, but for those before a unit that plainly opened late.

    A unit that leaves keeps its zeros, since the treatment may be why it stayed or left.
    """
    before, after = outside_span(absent)
    span = ~before & ~after
    own = ((absent & span).sum(axis=1) + 2) / (span.sum(axis=1) + 2)
    chance = np.log(np.maximum(own[:, None], absent.mean(axis=0)))
    late, gone = (
        (chance * run).sum(axis=1) < np.log(_BY_CHANCE / len(absent)) for run in (before, after)
    )
    notices = {
        "Taken to have opened late, with no zeros before their first row: {}, absent until then "
        "for far longer than at any time since.": late.sum(),
        "Absent to the end, for far longer than ever before: {}. Those periods count as zeros. If "
        "not, give them rows with a blank outcome and set `data.missing: drop`.": gone.sum(),
    }
    said = (text.format(count(int(n), "unit")) for text, n in notices.items() if n)
    return absent & ~(before & late[:, None]), Findings.notice(*said)


def with_zeros(panel: Panel, cells: np.ndarray, weights: str | None) -> Panel:
    """Units that have no usable row stay out."""
    cells = cells & panel.seen.any(axis=1, keepdims=True)
    if not cells.any():
        return panel

    def completed(name: str | None, values: np.ndarray) -> np.ndarray:
        for axis, within in ((1, "unit"), (0, "period")):
            known = np.fmax.reduce(values, axis=axis, keepdims=True)
            if not panel.varies(values, within) and not (cells & np.isnan(known)).any():
                return np.where(cells, known, values)
        raise StudyError(
            f"`design.absent: zero` adds {count(int(cells.sum()), 'row')}, but `{name}` changes "
            "within units, so it is not known there. Add those rows to the table with their "
            f"`{name}`, or use a column that is fixed for each unit, or do without it."
        )

    return replace(
        panel,
        y=np.where(cells, 0.0, panel.y),
        numbers={name: completed(name, x) for name, x in panel.numbers.items()},
        categories={name: completed(name, x) for name, x in panel.categories.items()},
        weights=None if panel.weights is None else completed(weights, panel.weights),
    )
