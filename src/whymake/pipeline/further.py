"""What must be fetched or read before the jobs of further analyses can be named."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

from whymake.data.source import Snapshot, fetch
from whymake.pipeline import keys
from whymake.pipeline.layout import Layout
from whymake.pipeline.store import write_whole
from whymake.spec.analyses import Segments, other_tables
from whymake.spec.lazy import resolve
from whymake.spec.plan import Failure
from whymake.spec.settings.data import Data
from whymake.spec.settings.study import Settings


@dataclass(frozen=True)
class Further:
    tables: dict[str, tuple[Snapshot, Data] | Failure] = field(default_factory=dict)
    """Besides the main one, each with the settings by which it is read."""
    segments: Segments = field(default_factory=Segments)

    @classmethod
    def of(cls, layout: Layout, settings: Settings, main: Snapshot, dry_run: bool = False) -> Self:
        def fetched(data: Data) -> tuple[Snapshot, Data]:
            return fetch(data, layout.study, layout.sources, dry_run), data

        return cls(other_tables(settings, fetched), _segments(layout, settings, main, dry_run))

    @property
    def keys(self) -> dict[str, str]:
        return {
            name: keys.key(each.reason) if isinstance(each, Failure) else source_key(*each)
            for name, each in self.tables.items()
        }

    @property
    def checksums(self) -> dict[str, str]:
        return {n: t[0].sha256 for n, t in self.tables.items() if not isinstance(t, Failure)}


def source_key(snapshot: Snapshot, data: Data) -> str:
    return keys.key(snapshot.sha256, snapshot.path.name, data)


def _segments(layout: Layout, settings: Settings, snapshot: Snapshot, dry_run: bool) -> Segments:
    """Remembered, so that a run with nothing to do reads no table. A dry run reads none at all."""
    if not settings.for_each:
        return Segments()
    asked = (settings.for_each, settings.question and settings.question.treatment)
    design = (settings.graph, settings.design, settings.randomised, settings.blocks)
    basis = (design, settings.takes_counts, keys.code()["analysis"], keys.versions())
    key = keys.key(source_key(snapshot, settings.data), asked, basis)
    path = layout.work / "segments" / f"{key}.json"
    try:
        return Segments(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        if dry_run:
            return Segments()
    table = resolve("data.table:Table").open(snapshot, settings.data)
    found = resolve("analysis.further.segments:segments")(table, settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, json.dumps(asdict(found)).encode())
    return found
