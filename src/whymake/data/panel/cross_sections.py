"""From a table with a row for each individual to a `Panel` of their groups' means."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.layout import readable
from whymake.data.panel import Panel
from whymake.data.panel.composition import adjusted, exposures
from whymake.data.panel.description import describe_individuals
from whymake.data.panel.sampling import Individuals, Sampling
from whymake.data.panel.selection import PanelIndex, follow, panel_rows, whole_units
from whymake.data.rows.indicators import with_flags
from whymake.data.rows.kinds import as_floats, as_number, is_an_id, is_text, named_like_an_id
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.outcomes import kind_of
from whymake.spec.settings.data import Data
from whymake.spec.settings.outcomes import PLAIN, Definition
from whymake.spec.settings.panel import CrossSectionsDesign
from whymake.spec.settings.question import Question
from whymake.spec.words import count

_TRAITS, _LEVELS = 40, 8
"""The most columns, and levels of each, whose mix is looked into."""


def select_cells(
    table: Table,
    data: Data,
    design: CrossSectionsDesign,
    question: Question,
    layout: PanelIndex,
    outcome: str,
    covariates: Sequence[str] = (),
    negative_controls: Sequence[str] = (),
    definition: Definition = PLAIN,
) -> tuple[Panel, Findings]:
    """One outcome's cells, with the `attrition` table and notices."""
    _refuse_mixed(layout, design, str(question.treatment))
    rows = panel_rows(
        table, data, design, question, outcome, covariates, negative_controls, definition
    )
    frame, covariates = rows.frame, with_flags(covariates, rows.frame)
    w = np.ones(len(frame)) if rows.weights is None else rows.weights
    cell = layout.cells.loc[frame.index].to_numpy()
    cluster = whole_units(rows, layout)
    people = Individuals(cell, layout.shape, w, rows.cluster)
    shared = {name: layout.spread(frame[name]) for name in covariates}
    own = [name for name in covariates if (shared[name].flat[cell] != as_floats(frame[name])).any()]
    treated = (layout.spread(layout.status) == 1) & (not layout.contrast.dose)
    others = {
        name: Sampling.of(people, values)
        for name, values in _traits(table, frame.index, [*frame, *question.outcome], data)
    } | {
        name: adjusted(people, as_number(frame[name], table).to_numpy(), frame[own], treated)
        for name in negative_controls
    }
    y = frame[outcome].to_numpy()
    kind = kind_of(y)
    if definition.relative:  # Covariates then multiply the outcome, as an exposure does.
        factors = exposures(people, y, frame[own], treated)
        y, w = y / factors, w * factors
    sampling = replace(adjusted(replace(people, w=w), y, frame[own], treated), kind=kind)
    of_groups = [name for name in covariates if name not in own]
    panel = Panel(
        sampling.means.reshape(layout.shape),
        np.zeros(layout.shape[0], int),
        layout.units,
        layout.periods,
        numbers={name: shared[name] for name in of_groups if not is_text(frame[name])},
        categories={name: shared[name] for name in of_groups if is_text(frame[name])},
        weights=people.sums(w).reshape(layout.shape),
        cluster=None if cluster is None or len(cluster.split) else cluster.codes,
        negative_controls={n: others[n].means.reshape(layout.shape) for n in negative_controls},
        sampling=replace(sampling, others=others, covariates=tuple(own)),
        outcome=outcome,
        definition=definition,
    )
    panel, findings = follow(panel, rows, layout, design, question, outcome)
    shown = frame[[*[outcome] * panel.absorbing, *covariates]]
    sampled = np.ones(len(frame)) if rows.weights is None else rows.weights
    return panel, findings + describe_individuals(panel, replace(people, w=sampled), shown)


def _refuse_mixed(layout: PanelIndex, design: CrossSectionsDesign, treatment: str) -> None:
    cells = layout.cells.to_numpy()
    mixed = np.unique(cells[layout.spread(layout.status).flat[cells] != layout.status.to_numpy()])
    if len(mixed):
        group, period = divmod(mixed[0], layout.shape[1])
        raise StudyError(
            f"`{treatment}` must be the same for everyone in one `{design.group}` and "
            f"`{design.time}`, but differs in {count(len(mixed), 'pair')} of them, such as "
            f"`{layout.units[group]}` in `{layout.periods[period]}`. Use a column that says "
            "whether the group had the policy then. If it covers only part of a group, make that "
            "part a group of its own."
        )


def _traits(
    table: Table, rows: pd.Index, used: Sequence[str], data: Data
) -> Iterator[tuple[str, np.ndarray]]:
    """The columns that the study leaves out, as numbers or as an indicator of each level."""
    names = [n for n in table.columns if n not in (*used, *data.structural)]
    for column in readable(table, [n for n in names if not named_like_an_id(n)][:_TRAITS]):
        name, values = str(column.name), column.iloc[rows.to_numpy()]
        if values.dtype.kind in "fiub":
            numbers = values.replace([np.inf, -np.inf], np.nan).to_numpy(float, na_value=np.nan)
            if not is_an_id(pd.Series(numbers)):  # Row numbers tell only how the table is sorted.
                yield name, numbers
        elif is_text(values) and len(levels := values.dropna().unique()) <= _LEVELS:
            for level in sorted(levels, key=str)[len(levels) == 2 :]:
                yield f"{name} = {level}", (values == level).to_numpy(float, na_value=0.0)
