"""What params.yaml asks for when a run starts, before the user's rules make the files it names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from whymake.data.source import local_files
from whymake.pipeline.layout import Layout
from whymake.spec.document import Document
from whymake.spec.load import graph_file, read_document, settings_of
from whymake.spec.settings.study import Settings

_LONGEST_NAME = 255


@dataclass(frozen=True)
class Request:
    layout: Layout
    document: Document
    expected: Settings
    """The settings, with a stand-in for a graph that a rule makes."""
    graph: Path | None
    """The graph's file, if a rule makes it."""
    made: list[str]
    """The outputs of the user's rules that the study reads."""
    missing: list[str]
    """The files that it reads, which neither exist nor have a rule."""

    @classmethod
    def of(cls, layout: Layout, outputs_for: Callable[[Path], list[str]]) -> Self:
        """A fault in the settings stops the run here, before any rule has taken its time."""
        document = known = read_document(layout.params)
        values = document.values if isinstance(document.values, Mapping) else {}
        graph = graph_file(values.get("graph"), layout.study)
        if graph and len(str(graph)) <= _LONGEST_NAME and outputs_for(graph):
            known = replace(document, values={**values, "graph": "cause -> effect"})
        else:
            graph = None
        expected = settings_of(known, layout.params)
        files = [*local_files(expected.data, layout.study), *filter(None, [graph])]
        outputs = {file: outputs_for(file) for file in files}
        made = [name for names in outputs.values() for name in names]
        missing = [str(file) for file in files if not (outputs[file] or file.exists())]
        return cls(layout, document, expected, graph, made, missing)

    def settings(self) -> Settings:
        """Once the rules have run."""
        return settings_of(self.document, self.layout.params) if self.graph else self.expected

    def so_far(self) -> Settings:
        """As a dry run finds them."""
        return self.settings() if self.graph and self.graph.exists() else self.expected
