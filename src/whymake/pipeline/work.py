"""What a job does, inside its own process: read stored results, and store one more."""

import gc
import logging
import pickle
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from whymake.data.table import Table
from whymake.pipeline import keys, metrics
from whymake.pipeline.blueprint import Blueprint, Job
from whymake.pipeline.ending import Ending
from whymake.pipeline.workers import RARELY
from whymake.spec import folder
from whymake.spec.errors import StudyError
from whymake.spec.lazy import resolve
from whymake.spec.plan import SOURCE, Failure

_RESULT = "result.pickle"


class _Faults(logging.StreamHandler):
    """Logs what the steps log, and notes any exception that they caught in order to carry on."""

    seen = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and not isinstance(record.exc_info[1], StudyError):
            self.seen = True
        super().emit(record)


def perform(blueprint: Blueprint, name: str) -> None:
    job = blueprint.jobs[name]
    if blueprint.small:  # Otherwise garbage can hold copies of a large table.
        gc.set_threshold(RARELY)
    inputs = blueprint.verified(job.needs)
    faults = _Faults()
    logging.getLogger("whymake").addHandler(faults)
    with blueprint.entry(name).writing() as draft:
        _ACTIONS.get(job.kind, _analyse)(blueprint, job, draft.files.resolve())
        if _code_changed(blueprint, job):
            raise StudyError("The code changed during the run. Run again.")
        if faults.seen or any(entry.provisional for entry in inputs):
            draft.mark_provisional()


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
    with (_files(blueprint, name) / _RESULT).open("rb") as file:
        return pickle.load(file)


def _code_changed(blueprint: Blueprint, job: Job) -> bool:
    """If so, the result may not be the one that its key promises."""
    learners = keys.learners(job.step.settings if job.step else None)
    recorded = blueprint.manifest["versions"].items()
    return keys.code() != blueprint.manifest["code"] or not learners.items() <= recorded


def _analyse(blueprint: Blueprint, job: Job, out: Path) -> None:
    assert job.step is not None
    made = job.step.run(cache(partial(result, blueprint)))
    with (out / _RESULT).open("wb") as file:
        pickle.dump(made, file, protocol=5)


def _tables(blueprint: Blueprint, job: Job, out: Path) -> None:
    found = result(blueprint, job.needs[0])
    run = folder.Run(**vars(found), settings=blueprint.settings, manifest=blueprint.manifest)
    folder.save(run, out)
    metrics.write(run, out)
    Ending.of(run).save(out.parent)


def _notebook(blueprint: Blueprint, job: Job, out: Path) -> None:
    resolve("report.render:execute")(job.subject, _files(blueprint, "tables"), out)


def _report(blueprint: Blueprint, job: Job, out: Path) -> None:
    tables, *pages = (blueprint.jobs[name] for name in job.needs)
    notebooks = [_files(blueprint, p.name) / "notebooks" / f"{p.subject}.ipynb" for p in pages]
    resolve("report.render:assemble")(
        notebooks, _files(blueprint, tables.name), out / "report.html"
    )


def _files(blueprint: Blueprint, name: str) -> Path:
    return blueprint.entry(name).files.resolve()


_ACTIONS = {"tables": _tables, "notebook": _notebook, "report": _report}
