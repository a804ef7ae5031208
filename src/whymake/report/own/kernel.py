"""Running the user's notebook with papermill, on a kernel of this very Python."""

import logging
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

from whymake.spec.load import read_settings
from whymake.spec.own_notebooks import OwnNotebook

_ROWS = ".whymake/rows.parquet"
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_PATIENCE = 300
"""Seconds for a kernel to start, on a machine that may be busy."""
_LONGEST_TMPDIR, _LONGEST_CAUSE = 64, 300
"""In bytes and in characters. A socket's path must fit in about 100."""


def execute(
    notebook: OwnNotebook, study: Path, tables: Path, write_rows: Callable[[Path], None], out: Path
) -> str | None:
    """Write the executed copy to `out`, as far as it got. Gives the failure, if there was one."""
    short = len(os.fsencode(os.environ.get("TMPDIR", ""))) <= _LONGEST_TMPDIR
    with TemporaryDirectory(dir=None if short else "/tmp") as scratch:
        home, study = Path(scratch).resolve(), study.resolve()
        root = home / "study"
        folder = _stand_in(study, root, tables, Path(notebook.path).parent)
        if any(re.search(r"\brows\b", code) for code in notebook.code):  # The table may be large.
            write_rows(root / _ROWS)
        parameters = {
            "results": os.path.relpath(root / "results", folder),
            "rows": os.path.relpath(root / _ROWS, folder),
            "settings": read_settings(tables / "params.yaml").model_dump(
                mode="json", by_alias=True
            ),
        }
        cells = [cell | {"id": f"cell-{index}"} for index, cell in enumerate(notebook.cells)]
        source = nbformat.v4.new_notebook(metadata={"kernelspec": _KERNEL})
        source.cells, died = nbformat.from_dict(cells), False
        # It would warn of each parameter that the notebook does not declare, as it need not.
        logging.getLogger("papermill").setLevel(logging.ERROR)
        try:
            papermill.execute_notebook(
                source,
                home / "executed.ipynb",
                parameters,
                progress_bar=False,
                start_timeout=_PATIENCE,
                kernel_manager_class=_manager(home, [folder, root]),
                resources={"metadata": {"path": str(folder)}},
            )
        except papermill.PapermillExecutionError:
            pass
        except RuntimeError:  # The kernel died, or never answered.
            died = True
        executed = nbformat.read(home / "executed.ipynb", 4)
    failure = _failure(executed, notebook.path, died=died)
    executed.metadata = {"kernelspec": _KERNEL, "whymake": {"path": notebook.path}}
    if failure:
        executed.metadata["whymake"]["failure"] = failure
    executed.cells = [c for c in executed.cells if "papermill-error-cell-tag" not in _tags(c)]
    for index, cell in enumerate(executed.cells):  # No times, so that a rerun gives the same bytes.
        reached = cell.metadata.get("papermill", {}).get("status") != "pending"
        cell.id = f"cell-{index}"
        cell.metadata = {"tags": _tags(cell) + ["not-run"] * bool(failure and not reached)}
    out.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(executed, out)
    return failure


def _stand_in(study: Path, root: Path, tables: Path, folder: Path) -> Path:
    """Make `root` look like the study, but with this run's results. Gives the notebook's folder.

    So a notebook that reads `../results` by name does not get the earlier run's.
    """
    shutil.copytree(tables, root / "results")
    shutil.copyfile(tables / "metrics.json", root / "metrics.json")
    (root / _ROWS).parent.mkdir()
    inside = Path(os.path.relpath(study / folder, study))
    inside = Path() if ".." in inside.parts else inside
    (root / inside).mkdir(parents=True, exist_ok=True)
    for level in (inside, *inside.parents):
        for entry in (study / level).iterdir():
            link = root / level / entry.name
            if not link.exists() and entry.name != "results.STALE.txt":
                link.symlink_to(entry)
    return root / inside


def _manager(home: Path, importable: list[Path]) -> type[AsyncKernelManager]:
    """Starts this Python, whichever kernels are installed, and talks to it through no port."""
    arguments = [
        *("-P", "-m", "ipykernel_launcher", "-f", "{connection_file}"),
        "--HistoryManager.enabled=False",
        # At the end of the path, so that no file of the study's stands in for a package.
        "--IPKernelApp.code_to_run=import logging, os, sys; "
        "logging.getLogger('whymake.progress').setLevel('WARNING'); "  # Its lines hold times.
        "sys.path += os.environ['WHYMAKE_FOLDERS'].split(os.pathsep); del logging, os, sys",
    ]
    environment = {
        "IPYTHONDIR": str(home / "ipython"),  # The user's start-up files would be in no key.
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, filter(None, _python_path()))),
        "WHYMAKE_FOLDERS": os.pathsep.join(map(str, importable)),
    }

    class Specs(KernelSpecManager):
        def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
            return KernelSpec(language="python", argv=[sys.executable, *arguments], env=environment)

    class Manager(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            self.kernel_spec_manager = Specs()
            self.transport, self.ip = "ipc", str(home / "kernel")
            self.connection_file = str(home / "kernel.json")

    return Manager


def _python_path() -> list[str]:
    return os.environ.get("PYTHONPATH", "").split(os.pathsep)


def _tags(cell: NotebookNode) -> list[str]:
    return list(cell.metadata.get("tags", ()))


def _failure(executed: NotebookNode, path: str, *, died: bool) -> str | None:
    """Cells are counted as the user's file has them, from 1."""
    added = {"injected-parameters", "papermill-error-cell-tag"}
    cells = [cell for cell in executed.cells if not added & set(_tags(cell))]
    begun = [cell for cell in cells if cell.metadata.get("papermill", {}).get("start_time")]
    for number, cell in enumerate(cells, 1):
        errors = [each for each in cell.get("outputs", ()) if each.output_type == "error"]
        if died and begun and cell is begun[-1]:
            cause = "Its kernel died, perhaps for want of memory"
        elif errors and "raises-exception" not in _tags(cell):
            if errors[0].ename == "SystemExit" and errors[0].evalue in ("", "0"):
                return None
            cause = f"{errors[0].ename}: {errors[0].evalue}"
        else:
            continue
        first = cell.source.strip().partition("\n")[0][:60].replace("`", "'")
        cause = cause.strip().partition("\n")[0][:_LONGEST_CAUSE].rstrip(".")
        return f"`{path}` failed in cell {number}, which begins `{first}`. {cause}."
    return f"`{path}` failed: its kernel died." if died else None
