"""Making a study's folder of a run that was made in memory."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from whymake.commands.init import create
from whymake.commands.init.draft import Draft, with_varied_keys
from whymake.data.source.snapshots import checksum
from whymake.data.table import Table
from whymake.data.table.frames import write_parquet
from whymake.pipeline import metrics
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.console import say
from whymake.pipeline.imports import code_files, named_in
from whymake.pipeline.layout import Layout
from whymake.pipeline.publish import publish, resume
from whymake.pipeline.store import lock
from whymake.pipeline.work import write_rows
from whymake.report import notebooks
from whymake.spec import folder
from whymake.spec.analyses import everyones
from whymake.spec.errors import StudyError, listing
from whymake.spec.folder import Run
from whymake.spec.load import as_yaml
from whymake.spec.own_code import imported
from whymake.spec.own_notebooks import own_notebooks
from whymake.spec.progress import doing, reported
from whymake.spec.settings.study import Settings

TABLE = "data/table.parquet"


def save(run: Run, table: Table, origin: Path, study: Path) -> None:
    """The results are this run's own. None enters the store, so `snakemake` recomputes them.

    `origin` is the folder in which the run was made, from which its notebooks' paths start.
    """
    code = _code(run.settings, origin)
    data = run.settings.data.model_copy(update={"source": TABLE})
    run = replace(run, settings=run.settings.model_copy(update={"data": data}))
    try:
        with TemporaryDirectory() as scratch:
            write_parquet(table, copy := Path(scratch, "table.parquet"))
            draft = Draft(_params(run.settings), {TABLE: copy, **code}, (TABLE,), code=tuple(code))
            _refuse_another(study, draft)
            notes = create(study, draft)
        with reported(), doing("writing the report"):
            notes += _publish(run, Layout(study))
    except OSError as error:
        raise StudyError(f"Could not save the study in `{study}`: {error.strerror}.") from None
    if code:
        notes.append(f"Your own code was copied there: {listing(code)}.")
    say(f"Saved a study in {study.resolve()}. Its report is results/report.html.", "bold")
    for note in notes:
        say(note)


def _code(settings: Settings, origin: Path) -> dict[str, Path]:
    """The user's modules and notebooks, by their path in the study."""
    for name in named_in(everyones(settings)):
        if not _found_by_name(name):
            raise StudyError(
                f"`{name}` was made in this notebook or script, where the study could not find it. "
                "Put a function or class in a module, as `%%writefile my_module.py` does, name "
                "that, and run again."
            )
    for path in settings.report.notebooks:
        if Path(path).is_absolute() or ".." in Path(path).parts:
            raise StudyError(
                f"Name `{path}` by a path within `{origin}`, so that it can be copied."
            )
    return code_files(settings, origin)


def _found_by_name(name: str) -> bool:
    """Whether a run from params.yaml would get the same object."""
    with suppress(StudyError):
        return not name.startswith("__main__") and imported(str(name)) is imported(name)
    return False


def _params(settings: Settings) -> str:
    """The settings that were given, and the defaults that experiments vary."""
    values = settings.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return with_varied_keys(as_yaml(values))


def _refuse_another(study: Path, draft: Draft) -> None:
    """Only this very study may be there already."""
    params, table = Layout(study).params, study / TABLE
    other = params.exists() and params.read_bytes() != draft.params.encode()
    if other or (table.exists() and checksum(table) != checksum(draft.copies[TABLE])):
        raise StudyError(
            f"`{params if other else table}` is not this run's, and was left as it is. "
            "Name another folder."
        )


def _publish(run: Run, layout: Layout) -> list[str]:
    from whymake.report import paper, render
    from whymake.report.own import kernel

    with lock(layout), TemporaryDirectory(dir=layout.work, prefix="scratch-") as scratch:
        # The code is named as it was when it made these numbers.
        with layout.importable():
            blueprint = Blueprint.of(layout)
        manifest = blueprint.manifest | {"code": run.manifest["code"]}
        run, out = replace(run, manifest=manifest), Path(scratch).resolve()
        folder.save(run, out)
        metrics.write(run, out)
        paper.write(run, out)
        pages = {name: out / "notebooks" / f"{name}.ipynb" for name in notebooks(run.settings)}
        own, rows = own_notebooks(layout.study, run.settings.report), partial(write_rows, blueprint)
        notes = [kernel.execute(own[name], layout.study, out, rows, pages[name]) for name in own]
        for name in pages.keys() - own:
            render.execute(name, out, out)
        render.assemble(list(pages.values()), out, out / "report.html")
        notes += [resume(layout), publish([out], layout)]
        layout.marker.unlink(missing_ok=True)
        notes.append(metrics.mirror(layout.results, layout.study))
    return list(filter(None, notes))
