"""What a job does, inside its own process: read stored results, and store one more."""

import gc
import logging
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from whymake.data.table import Table
from whymake.pipeline import keys, metrics, packing
from whymake.pipeline.blueprint import Blueprint, Job
from whymake.pipeline.ending import Ending
from whymake.pipeline.imports import Imports, named_in
from whymake.pipeline.workers import RARELY
from whymake.spec import folder
from whymake.spec.errors import StudyError
from whymake.spec.lazy import resolve
from whymake.spec.plan import SOURCE, Failure

log = logging.getLogger(__name__)
_FAILURE = "failure.txt"


class _Faults(logging.StreamHandler):
    """Logs what the steps log, and notes any exception that they caught in order to carry on."""

    seen = False

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        # What the user's own function raised may pass too, as when it lacked a file.
        if error and (error.__cause__ or not isinstance(error, StudyError)):
            self.seen = True
        super().emit(record)


def perform(blueprint: Blueprint, name: str) -> None:
    job = blueprint.jobs[name]
    if blueprint.small:  # Otherwise garbage can hold copies of a large table.
        gc.set_threshold(RARELY)
    began, inputs = time.time(), blueprint.verified(job.needs)
    faults = _Faults()
    logging.getLogger("whymake").addHandler(faults)
    with blueprint.entry(name).writing() as draft:
        _ACTIONS.get(job.kind, _analyse)(blueprint, job, draft.files.resolve())
        if _code_changed(blueprint, job):
            raise StudyError("The code changed during the run. Run again.")
        if faults.seen or any(entry.provisional for entry in inputs):
            draft.mark_provisional()
        draft.timed(began)


def record_failure(blueprint: Blueprint, name: str, reason: str) -> None:
    """Store that an expendable job died, and why. The next run tries the job again."""
    job = blueprint.jobs[name]
    assert job.step is not None
    settings = {**job.step.settings, "reason": reason}
    stand_in = replace(job.step, function=f"failures:{job.kind}", settings=settings)
    if job.kind == "analysis":  # To read its inputs could be fatal once more.
        stand_in = replace(stand_in, inputs={})
    with blueprint.entry(name).writing() as draft:
        _analyse(blueprint, replace(job, step=stand_in), draft.files)
        draft.mark_provisional()


def result(blueprint: Blueprint, name: str) -> Any:
    if name == SOURCE:
        return Table.open(blueprint.snapshot, blueprint.settings.data)
    if other := blueprint.further.tables.get(name):
        return other if isinstance(other, Failure) else Table.open(*other)
    return packing.load(_files(blueprint, name))


def write_rows(blueprint: Blueprint, path: Path) -> None:
    """The study's table as Parquet, for a notebook."""
    resolve("data.table.frames:write_parquet")(result(blueprint, SOURCE), path)


def _code_changed(blueprint: Blueprint, job: Job) -> bool:
    """If so, the result may not be the one that its key promises."""
    if job.notebook and keys.notebook(job.notebook, blueprint.layout.study) != job.code:
        return True
    own = keys.own_code(job.step.settings if job.step else None)
    recorded = blueprint.manifest["versions"].items()
    return keys.code() != blueprint.manifest["code"] or not own.items() <= recorded


def _analyse(blueprint: Blueprint, job: Job, out: Path) -> None:
    assert job.step is not None
    Imports.of(named_in(job.step.settings)).uncache()
    packing.save(job.step.run(cache(partial(result, blueprint))), out)


def _tables(blueprint: Blueprint, job: Job, out: Path) -> None:
    found = result(blueprint, job.needs[0])
    run = folder.Run(**vars(found), settings=blueprint.settings, manifest=blueprint.manifest)
    folder.save(run, out)
    metrics.write(run, out)
    resolve("report.paper:write")(run, out)
    Ending.of(run).save(out.parent)


def _notebook(blueprint: Blueprint, job: Job, out: Path) -> None:
    tables, study = _files(blueprint, "tables"), blueprint.layout.study
    if not job.notebook:
        resolve("report.render:execute")(job.subject, tables, out)
        return
    Imports.of_notebook(job.notebook, study).uncache()
    executed = out / "notebooks" / f"{job.subject}.ipynb"
    run = resolve("report.own.kernel:execute")
    if failure := run(job.notebook, study, tables, partial(write_rows, blueprint), executed):
        (out.parent / _FAILURE).write_text(failure, encoding="utf-8")
        # What it lacked, such as a file or a package, may be there next time.
        log.error(failure, exc_info=RuntimeError(failure))


def _report(blueprint: Blueprint, job: Job, out: Path) -> None:
    tables, *pages = (blueprint.jobs[name] for name in job.needs)
    notebooks = [_files(blueprint, p.name) / "notebooks" / f"{p.subject}.ipynb" for p in pages]
    resolve("report.render:assemble")(
        notebooks, _files(blueprint, tables.name), out / "report.html"
    )
    ending = Ending.load(blueprint.entry(tables.name).folder)
    failures = (blueprint.entry(page.name).folder / _FAILURE for page in pages)
    ending.broken.extend(file.read_text("utf-8") for file in failures if file.exists())
    ending.save(out.parent)


def _files(blueprint: Blueprint, name: str) -> Path:
    return blueprint.entry(name).files.resolve()


_ACTIONS = {"tables": _tables, "notebook": _notebook, "report": _report}
