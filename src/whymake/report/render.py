"""The report's two jobs: execute one notebook, and assemble them all into a page."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import nbformat
import papermill
from markdown_it import MarkdownIt
from nbformat import NotebookNode, from_dict
from papermill.engines import Engine, NotebookExecutionManager, papermill_engines

from whymake.report.contents import with_contents
from whymake.report.headline import title
from whymake.report.markup import SVG, Piece, inline, stylesheet
from whymake.report.notebook import PUBLISH, from_output
from whymake.report.own.chapter import chapter
from whymake.spec.assets import asset
from whymake.spec.load import read_settings
from whymake.spec.settings.study import Settings

Cell = Mapping[str, Any]


def execute(name: str, tables: Path, out: Path) -> None:
    """Run a notebook on saved tables. Writes `notebooks/NAME.ipynb` and `figures/` in `out`."""
    notebook = _run(asset(f"notebooks/{name}.ipynb"), tables)
    notebook.cells = list(_speaking(notebook.cells))
    for folder in ("notebooks", "figures"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, out / "notebooks" / f"{name}.ipynb")
    seen: Counter[str] = Counter()
    for piece in (piece for cell in notebook.cells for piece in _shown(cell)):
        if piece.mime == SVG:
            stem = re.sub(r"[^a-z0-9]+", "-", f"{name} {piece.name}".lower())[:80]
            seen[stem] += 1
            suffix = f".{seen[stem]}.svg" if seen[stem] > 1 else ".svg"
            (out / "figures" / (stem + suffix)).write_bytes(piece.body.encode())


def assemble(notebooks: Sequence[Path], tables: Path, target: Path) -> None:
    """Join executed notebooks, less their code, into one page that needs no network or script."""
    prose = MarkdownIt("commonmark", {"html": False})
    parts = []
    for notebook in (json.loads(path.read_bytes()) for path in notebooks):
        if "whymake" in notebook["metadata"]:
            parts.append(chapter(notebook))
            continue
        for cell in notebook["cells"]:
            if cell["cell_type"] == "markdown":
                parts.append(prose.render("".join(cell["source"])))
            parts += [piece.html for piece in _shown(cell)]
    target.write_text(page("\n".join(parts), read_settings(tables / "params.yaml")), "utf-8")


def _shown(cell: Cell) -> list[Piece]:
    return [from_output(output) for output in cell.get("outputs", ())]


def _speaking(cells: Sequence[Cell]) -> Iterator[Cell]:
    """Leave out prose when nothing is shown between it and the next heading of its rank."""
    for index, cell in enumerate(cells):
        if cell["cell_type"] != "markdown" or _introduces(cell, cells[index + 1 :]):
            yield cell


def _introduces(prose: Cell, later: Sequence[Cell]) -> bool:
    for cell in later:
        if cell.get("outputs"):
            return True
        if cell["cell_type"] == "markdown" and _rank(cell) <= _rank(prose):
            break
    return False


def _rank(cell: Cell) -> int:
    """The level of the heading that opens a Markdown cell, or 7 if none does."""
    return len(cell["source"]) - len(cell["source"].lstrip("#")) or 7


class InProcess(Engine):
    """Runs a notebook for papermill in this process.

    The pipeline gives each notebook a process of its own, with pandas and matplotlib already
    loaded. A Jupyter kernel would load them again, which takes longer than most notebooks do.
    """

    @classmethod
    def execute_managed_notebook(
        cls, nb_man: NotebookExecutionManager, kernel_name: str, **options: Any
    ) -> None:
        scope: dict[str, Any] = {}
        cells = [cell for cell in nb_man.nb.cells if cell.cell_type == "code"]
        for count, cell in enumerate(cells, 1):
            shown: list[dict[str, Any]] = []
            token = PUBLISH.set(shown.append)
            try:
                exec(compile(cell.source, f"<cell {count}>", "exec"), scope)
            finally:
                PUBLISH.reset(token)
            cell.execution_count = count
            cell.outputs = [from_dict({"output_type": "display_data", **each}) for each in shown]


papermill_engines.register("whymake", InProcess)


def _run(template: Path, results: Path) -> NotebookNode:
    """The executed notebook, with no path or time in it, ready to rerun in `results/notebooks`."""
    notebook = papermill.execute_notebook(
        template,
        None,
        parameters={"results": str(results)},
        engine_name="whymake",
        progress_bar=False,
        request_save_on_cell_execute=False,
    )
    del notebook.metadata["papermill"]
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"
        cell.metadata.pop("papermill", None)
        if "injected-parameters" in cell.metadata.get("tags", ()):
            cell.source = '# Parameters\nresults = ".."'
    return notebook


def page(body: str, settings: Settings) -> str:
    """The page around the sections: title, contents and style."""
    body, rules = with_contents(body)
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(title(settings).replace("`", ""))}</title>
<style>{stylesheet()}{rules}</style>
</head>
<body>
<header>
<p>Causal analysis</p><a href="#contents">Contents</a>
<h1>{inline(title(settings))}</h1>
</header>
<main>
{body}
</main>
<footer>Made with whymake, from seed {settings.seed}.</footer>
</body>
</html>
"""
