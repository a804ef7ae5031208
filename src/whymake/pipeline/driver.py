"""A run's life inside Snakemake, from reading params.yaml to the last word."""

import gc
import logging
import os
import re
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from whymake.pipeline import keys, metrics, signals, tracking, workers
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.console import say
from whymake.pipeline.ending import Ending
from whymake.pipeline.internals import SNAKEMAKE_LOGGER, Invocation
from whymake.pipeline.layout import Layout
from whymake.pipeline.preload import modules
from whymake.pipeline.progress import Progress
from whymake.pipeline.publish import publish, resume
from whymake.pipeline.store import Busy, discard_drafts, lock
from whymake.pipeline.workers import Died, JobFailed, explain
from whymake.spec.errors import StudyError

_SPACED = (
    "Snakemake cannot start cluster jobs with a Python whose path has a space: `{}`. "
    "Install whymake in an environment whose path has none."
)
_BRACED = "Snakemake cannot make a dry run under a path with `{` in it. Rename that folder."
_EARLIER = "results/ is from an earlier run, and may not match params.yaml or the data."
_NO_CONFIG = (
    "whymake takes its settings from params.yaml, and none from `--config` or `--configfile`. "
    "Edit that file, or use `dvc exp run -S KEY=VALUE`."
)


class Driver:
    """Made each time the Snakefile is read: by the main process, and by each cluster job."""

    def __init__(self, workflow: Any, scratch: str | None = None) -> None:
        gc.set_threshold(workers.RARELY)
        self._snakemake = Invocation.of(workflow)
        self._layout = Layout(Path(), scratch)
        self._progress = Progress(lambda error: self._stop([explain(error, "snakemake")]))
        self._publishing = not (self._snakemake.dry_run or scratch)
        self._published = False
        self._pending: set[str] = set()
        self._failures: dict[str, str] = {}
        self._notices: list[str] = []
        sys.path.append(str(Path.cwd()))  # Snakemake does so only if the Snakefile is here.
        self.blueprint = self._open() if self._snakemake.main else Blueprint.load(self._layout)

    def start(self) -> None:
        if not self._snakemake.local and " " in sys.executable:
            self._stop([_SPACED.format(sys.executable)])
        self._publishing &= self._snakemake.will_run("publish")
        self._mark("The latest run has not finished: it is under way, or it was stopped.")
        if self._pending and self._publishing:
            # MLflow is slow to load, and the first jobs leave a core free.
            study = self._layout.study.resolve()
            threading.Thread(target=tracking.prepare, args=(study,), daemon=True).start()
        signals.handle(partial(self._terminate, signal.getsignal(signal.SIGTERM)))

    def perform(self, name: str, log: str, threads: int) -> None:
        with self._attempt(name):
            workers.start(modules(self.blueprint, self._pending))
            call = partial(workers.call, name=name, log=Path(log), threads=threads)
            try:
                call("pipeline.work:perform", self.blueprint, name)
            except Died as death:
                # A cluster job is better tried again, with more memory.
                if not (self._snakemake.main and self.blueprint.jobs[name].expendable):
                    raise
                call("pipeline.work:record_failure", self.blueprint, name, str(death))

    def publish(self) -> None:
        study, results = self._layout.study.resolve(), self._layout.results
        with self._attempt("publish"):
            entries = self.blueprint.verified(self.blueprint.published)
            self._note(publish([entry.files for entry in entries], self._layout))
            self._published = True
            self._layout.marker.unlink(missing_ok=True)
            self._note(metrics.mirror(results, study))
        # By content, since a job that failed before may now have worked under the same key.
        key = keys.key(self.blueprint.entry("tables").seal.read_text(encoding="utf-8"))
        self._note(tracking.track(study, results, key))

    def succeed(self) -> None:
        self._wind_down()
        if not self._published:
            return
        if self._read_params() != self._params:
            self._notices.append(
                "params.yaml was edited during the run, and these results are for the settings "
                "that it began with. Run again for the new ones."
            )
        ending = Ending.load(self.blueprint.entry("tables").folder)
        ending.show(self._notices, (self._layout.results / "report.html").absolute())
        if ending.errors:
            raise SystemExit(1)

    def fail(self) -> NoReturn:
        self._wind_down()
        remote = {
            path.name: path.read_text(encoding="utf-8") for path in self._layout.failures.glob("*")
        }
        reasons = self._progress.failures | remote | self._failures
        # A job that a retry saved is no reason.
        unsaved = [why for name, why in reasons.items() if not self._done(name)]
        self._stop(unsaved or [workers.STOPPED])

    def _wind_down(self) -> None:
        """Let the process end quickly, now that no job is left."""
        signals.handle(self._abort)
        gc.freeze()  # Spares the exit a search of all that MLflow loaded.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):  # Python would wait a second for Snakemake's.
                thread.cancel()

    def _terminate(self, snakemakes: Any, *arguments: object) -> None:
        """Snakemake's own handler of SIGTERM would wait for the jobs, which can take hours."""
        signals.handle(self._abort)
        workers.stop()
        if not self._snakemake.local:
            raise KeyboardInterrupt  # On this, Snakemake cancels the cluster's jobs.
        # An exception could land in its event loop. A thread, for it may hold the lock just now.
        threading.Thread(target=snakemakes, args=arguments).start()

    def _abort(self, *_: object) -> None:
        """With no job to cancel, end at once. Snakemake would answer with a traceback."""
        try:
            self._stop([workers.STOPPED])
        finally:
            os._exit(1)

    def _open(self) -> Blueprint:
        logging.raiseExceptions = False  # A full disk would print a traceback for each line logged.
        if not (self._snakemake.verbose or self._snakemake.dry_run):
            self._progress.attach(SNAKEMAKE_LOGGER)
        signals.handle(self._abort)
        try:
            if self._snakemake.config - {"scratch"}:
                raise StudyError(_NO_CONFIG)
            if self._snakemake.dry_run:
                if re.search(r"\{(?![^\W\d]\w*\})", str(Path.cwd())):
                    raise StudyError(_BRACED)
                return self._plan(dry_run=True)
            self._lock = lock(self._layout)
            self._tidy()
            self._params = self._read_params()
            blueprint = self._plan()
            self._pending = blueprint.pending(blueprint.published)
            blueprint.save()
            if self._pending:  # Its imports run while Snakemake builds its graph.
                workers.start(modules(blueprint, self._pending))
            return blueprint
        except Busy as error:
            self._publishing = False
            self._stop([str(error)])
        except (StudyError, OSError) as error:
            self._stop([explain(error, "whymake")])

    def _plan(self, dry_run: bool = False) -> Blueprint:
        """In a thread, since Python hears no signal while it waits for a database."""
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(Blueprint.of, self._layout, dry_run=dry_run).result()

    def _tidy(self) -> None:
        """Clear up after a run that was killed."""
        discard_drafts(self._layout.work)
        shutil.rmtree(self._layout.failures, ignore_errors=True)
        if self._publishing:
            self._note(resume(self._layout))

    def _note(self, notice: str | None) -> None:
        if notice:
            self._notices.append(notice)

    def _read_params(self) -> bytes | None:
        return self._layout.params.read_bytes() if self._layout.params.is_file() else None

    def _done(self, name: str) -> bool:
        return name in self.blueprint.jobs and self.blueprint.entry(name).seal.exists()

    @contextmanager
    def _attempt(self, name: str) -> Iterator[None]:
        """Keep the reason for a failure where the main process will find it."""
        try:
            yield
        except (JobFailed, StudyError, OSError) as error:
            reason = self._failures[name] = explain(error, name)
            if not self._snakemake.main:
                self._layout.failures.mkdir(exist_ok=True)
                (self._layout.failures / name).write_text(reason, encoding="utf-8")
            raise JobFailed(reason) from None

    def _stop(self, reasons: list[str]) -> NoReturn:
        message = "\n".join(dict.fromkeys(reasons))
        say(message, "red", error=True)
        if self._mark(f"The latest run failed:\n{message}"):
            say(_EARLIER, error=True)
        raise SystemExit(1)

    def _mark(self, state: str) -> bool:
        """Say beside `results/` that it is not this run's, if that is so."""
        if self._published or not (self._publishing and self._layout.results.exists()):
            return False
        with suppress(OSError):  # On a full disk the marker may be empty, and its name must do.
            self._layout.marker.write_text(f"{_EARLIER}\n{state}\n", encoding="utf-8")
        return True
