"""Making a study's folder of a run that was made in memory."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from whymake.commands.init import create
from whymake.commands.init.draft import Draft, with_varied_keys
from whymake.data.source.snapshots import checksum
from whymake.data.table import Table
from whymake.data.table.frames import write_parquet
from whymake.pipeline import keys, metrics
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.console import say
from whymake.pipeline.layout import Layout
from whymake.pipeline.publish import publish, resume
from whymake.pipeline.store import lock
from whymake.report import notebooks
from whymake.spec import folder
from whymake.spec.analyses import everyones
from whymake.spec.errors import StudyError, listing
from whymake.spec.folder import Run
from whymake.spec.load import as_yaml
from whymake.spec.settings.study import Settings

TABLE = "data/table.parquet"


def save(run: Run, table: Table, study: Path) -> None:
    """The results are this run's own. None enters the store, so `snakemake` recomputes them."""
    modules = keys.further_modules(everyones(run.settings))
    if "__main__" in modules:
        raise StudyError(
            "A learner is defined in this notebook or script, where the study could not find it. "
            "Move it to a module, and run again."
        )
    data = run.settings.data.model_copy(update={"source": TABLE})
    run = replace(run, settings=run.settings.model_copy(update={"data": data}))
    try:
        with TemporaryDirectory() as scratch:
            write_parquet(table, copy := Path(scratch, "table.parquet"))
            draft = Draft(_params(run.settings), {TABLE: copy}, (TABLE,))
            _refuse_another(study, draft)
            notes = create(study, draft)
        notes += _publish(run, Layout(study))
    except OSError as error:
        raise StudyError(f"Could not save the study in `{study}`: {error.strerror}.") from None
    if modules:
        notes.append(f"Learners come from {listing(modules)}. Unless installed, copy that here.")
    say(f"Saved a study in {study.resolve()}. Its report is results/report.html.", "bold")
    for note in notes:
        say(note)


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
    from whymake.report import render

    with lock(layout), TemporaryDirectory(dir=layout.work, prefix="scratch-") as scratch:
        # The code is named as it was when it made these numbers.
        manifest = Blueprint.of(layout).manifest | {"code": run.manifest["code"]}
        run, out = replace(run, manifest=manifest), Path(scratch).resolve()
        folder.save(run, out)
        metrics.write(run, out)
        for name in notebooks(run.settings):
            render.execute(name, out, out)
        pages = [out / "notebooks" / f"{name}.ipynb" for name in notebooks(run.settings)]
        render.assemble(pages, out, out / "report.html")
        notes = [resume(layout), publish([out], layout)]
        layout.marker.unlink(missing_ok=True)
        notes.append(metrics.mirror(layout.results, layout.study))
    return list(filter(None, notes))
