"""What `whymake discover` does: read a table, and write a draft of its graph."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from whymake.analysis.discovery import draft_graph
from whymake.data.source import fetch
from whymake.data.table import Table
from whymake.pipeline.console import say
from whymake.pipeline.layout import Layout
from whymake.spec.document import parse, read_text
from whymake.spec.errors import StudyError
from whymake.spec.load import validate
from whymake.spec.progress import reported
from whymake.spec.settings.data import Data
from whymake.spec.words import count


def write_draft(study: Path, source: str | None, out: Path, **options: Any) -> None:
    """With no `source`, the table is the study's. `options` are those of `draft_graph`."""
    if out.exists():
        raise StudyError(f"`{out}` exists, and may hold your edits. Name another with `--out`.")
    data = _data(study, source)
    with reported(), TemporaryDirectory() as shelf:
        draft = draft_graph(Table.open(fetch(data, study, Path(shelf)), data), **options)
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("x", encoding="utf-8") as file:
        file.write(draft.text)
    say(draft.text)
    for notice in draft.notices:
        say(f"Note: {notice}")
    undecided = sum(not edge.directed for edge in draft.edges)
    say(f"Wrote {count(len(draft.edges), 'edge')}, {undecided} undecided, to {out}.", "bold")
    say(f"To adopt it, edit it and set `graph: {out}` in params.yaml.")


def _data(study: Path, source: str | None) -> Data:
    """Only the `data` block is read, since a study that has no graph yet is not valid."""
    params = Layout(study).params
    if source is not None:
        block: Any = {"source": source}
    elif params.exists():
        values = parse(read_text(params), params.name).values
        block = values.get("data") if isinstance(values, dict) else None
    else:
        raise StudyError("Name a table, as in `whymake discover sales.csv`, or run it in a study.")
    stand_in = {"question": {"treatment": "t", "outcome": "y"}, "confounders": []}
    return validate({"data": block, **stand_in}).data
