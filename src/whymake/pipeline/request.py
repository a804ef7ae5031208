"""What params.yaml asks for when a run starts, before the user's rules make the files it names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

from whymake.data.source import local_files
from whymake.pipeline.layout import Layout
from whymake.spec.analyses import sources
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
    graphs: list[Path]
    """The files of graphs that rules make."""
    made: list[str]
    """The outputs of the user's rules that the study reads."""
    missing: list[str]
    """The files that it reads, which neither exist nor have a rule."""

    @classmethod
    def of(cls, layout: Layout, outputs_for: Callable[[Path], list[str]]) -> Self:
        """A fault in the settings stops the run here, before any rule has taken its time."""
        document, graphs = read_document(layout.params), []

        def standing_in(block: Any) -> Any:
            graph = isinstance(block, Mapping) and graph_file(block.get("graph"), layout.study)
            if not (graph and len(str(graph)) <= _LONGEST_NAME and outputs_for(graph)):
                return block
            graphs.append(graph)
            return {**block, "graph": "cause -> effect"}

        values = standing_in(document.values)
        if isinstance(values, Mapping) and isinstance(named := values.get("analyses"), Mapping):
            values = {**values, "analyses": {name: standing_in(named[name]) for name in named}}
        expected = settings_of(replace(document, values=values), layout.params)
        tables = (local_files(data, layout.study) for data in sources(expected).values())
        needed = [*next(tables), *graphs]
        files = [*needed, *chain.from_iterable(tables)]  # Without these, only an analysis fails.
        outputs = {file: outputs_for(file) for file in files}
        made = [name for names in outputs.values() for name in names]
        missing = [str(file) for file in needed if not (outputs[file] or file.exists())]
        return cls(layout, document, expected, graphs, made, missing)

    def settings(self) -> Settings:
        """Once the rules have run."""
        return settings_of(self.document, self.layout.params) if self.graphs else self.expected

    def so_far(self) -> Settings:
        """As a dry run finds them."""
        return self.settings() if all(map(Path.exists, self.graphs)) else self.expected
