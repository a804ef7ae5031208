"""The user's notebooks, as they are read for a run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from whymake.spec.errors import StudyError, did_you_mean
from whymake.spec.settings.report import ReportSettings


@dataclass(frozen=True)
class OwnNotebook:
    path: str
    """From the study's folder."""
    cells: list[dict[str, Any]]
    """Only what decides the result: no outputs, counts or ids, which Jupyter changes as it runs."""

    @classmethod
    def read(cls, study: Path, path: str) -> Self:
        file, named = study / path, f"`report.notebooks` names `{path}`"
        if not file.is_file():
            beside = (each.name for each in file.parent.glob("*.ipynb"))
            hint = did_you_mean(file.name, beside) or " Paths start from the study's folder."
            raise StudyError(f"{named}, and there is no such file.{hint}")
        if file.resolve().is_relative_to((study / "results").resolve()):
            raise StudyError(f"{named}, but each run replaces results/. Copy it out of there.")
        try:
            content = json.loads(file.read_bytes())
            cells = [_essentials(cell) for cell in content["cells"]]
            language = content.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        except (ValueError, KeyError, TypeError, AttributeError):
            raise StudyError(f"{named}, which is no notebook. Save it from Jupyter.") from None
        if not str(language).lower().startswith("python"):
            raise StudyError(f"{named}, which is in {language}. Only Python can be run.")
        return cls(path, cells)

    @property
    def code(self) -> Iterator[str]:
        return (cell["source"] for cell in self.cells if cell["cell_type"] == "code")


def own_notebooks(study: Path, report: ReportSettings) -> dict[str, OwnNotebook]:
    """By the name of each one's chapter."""
    return {name: OwnNotebook.read(study, path) for name, path in report.chapters.items()}


def _essentials(cell: dict[str, Any]) -> dict[str, Any]:
    kept = {"cell_type": cell["cell_type"], "source": "".join(cell["source"])}
    kept["metadata"] = {"tags": list(cell.get("metadata", {}).get("tags", ()))}
    if cell["cell_type"] == "code":
        return kept | {"outputs": [], "execution_count": None}
    return kept | ({"attachments": cell["attachments"]} if cell.get("attachments") else {})
