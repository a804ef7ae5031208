"""A run's life inside Snakemake, from reading params.yaml to the last word."""

import gc
import logging
import os
import re
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NoReturn

from whymake.pipeline import dag, keys, metrics, signals, tracking, workers
from whymake.pipeline.blueprint import Blueprint, expected_jobs
from whymake.pipeline.console import say
from whymake.pipeline.ending import Ending
from whymake.pipeline.internals import SNAKEMAKE_LOGGER, Invocation
from whymake.pipeline.layout import Layout
from whymake.pipeline.preload import modules
from whymake.pipeline.progress import Progress
from whymake.pipeline.provenance import Backups, Provenance
from whymake.pipeline.publish import is_published, publish, resume
from whymake.pipeline.request import Request
from whymake.pipeline.rules import Jobs
from whymake.pipeline.store import Busy, discard_drafts, lock
from whymake.pipeline.workers import Died, JobFailed, explain
from whymake.spec.errors import StudyError, did_you_mean

_SPACED = (
    "Snakemake cannot start cluster jobs with a Python whose path has a space: `{}`. "
    "Install whymake in an environment whose path has none."
)
_BRACED = "Snakemake cannot make a dry run under a path with `{` in it. Rename that folder."
_EARLIER = "results/ is from an earlier run, and may not match params.yaml or the data."
_KILLED = "The cluster ended each attempt at it, most likely for its memory or its time."
_NO_CONFIG = (
    "whymake takes its settings from params.yaml, and none from `--config` or `--configfile`. "
    "Edit that file, or use `dvc exp run -S KEY=VALUE`."
)


class Driver:
    """Made each time the Snakefile is read: by the main process, and by each cluster job."""

    def __init__(self, workflow: Any, scratch: str | None = None) -> None:
        gc.set_threshold(workers.RARELY)
        self._snakemake, self._began = Invocation.of(workflow), time.time()
        self.layout = Layout(Path(), scratch)
        self.provenance = Provenance(self.layout.provenance)
        self.backups = Backups(self.layout)
        self.sources: list[str] = []
        """The files that the fetch waits for. A cluster job has no need to know."""
        self.install = dag.installer(workflow, self)
        self._progress = Progress(lambda error: self._stop([explain(error, "snakemake")]))
        self._publishing = self._snakemake.main and not (self._snakemake.dry_run or scratch)
        self._published = False
        self._request: Request | None = None
        self._fetching: Future[Blueprint] | None = None
        self._pending: set[str] = set()
        self._failures: dict[str, str] = {}
        self._notices: list[str] = []
        sys.path.append(str(Path.cwd()))  # Snakemake does so only if the Snakefile is here.
        if self._snakemake.main:
            logging.raiseExceptions = False  # A full disk would give each line logged a traceback.
            if not (self._snakemake.verbose or self._snakemake.dry_run):
                self._progress.attach(SNAKEMAKE_LOGGER)
            signals.handle(self._abort)

    @cached_property
    def blueprint(self) -> Blueprint:
        """As the fetch saved it, if that was in another process."""
        return Blueprint.load(self.layout)

    def open(self, graph: dag.StudyDAG) -> None:
        """Read params.yaml, now that the user's rules are known. Only a real run takes the lock."""
        self._graph, executing = graph, self._snakemake.executing
        self._publishing &= executing
        self._progress.unannounced = graph.unannounced
        try:
            if self._snakemake.config - {"scratch"}:
                raise StudyError(_NO_CONFIG)
            if self._snakemake.dry_run and re.search(r"\{(?![^\W\d]\w*\})", str(Path.cwd())):
                raise StudyError(_BRACED)
            if executing:
                self._lock = lock(self.layout)
                self._tidy()
                self._params = self._read_params()
            self._request = request = Request.of(self.layout, graph.outputs_for)
            self.sources = request.made
            if not executing:
                self.sources = [*request.made, *request.missing]
                self.blueprint = Blueprint.of(self.layout, request.so_far(), dry_run=True)
        except Busy as error:
            self._publishing = False
            self._stop([str(error)])
        except (StudyError, OSError) as error:
            self._stop([explain(error, "whymake")])

    def after_fetch(self, checkpoint: Any, *names: str) -> list[str]:
        """The inputs of a rule that takes these jobs' results, or else those to be published.

        A dry run or `--dag` goes past the checkpoint, and shows the jobs that it expects.
        """
        if not self._snakemake.main:
            return []
        if self._snakemake.executing:
            checkpoint.get()
        return [str(self.layout.blueprint), *Jobs(self).seals(*names or self.blueprint.published)]

    def recount(self) -> None:
        """Until the fetch, the count of jobs is that of a first run."""
        self._progress.total = self._graph.announced()
        if self._request and not self._is_planned() and self._snakemake.will_run(dag.FETCH):
            self._progress.total += expected_jobs(self._request.expected)

    def is_published(self) -> bool:
        return self._is_planned() and is_published(
            map(self.blueprint.entry, self.blueprint.published), self.layout
        )

    def abandon(self, error: Exception) -> None:
        """Snakemake could not build its graph, and will say why."""
        self._mark(f"The latest run failed:\n{error}")

    def start(self) -> None:
        if not self._snakemake.executing:
            return
        if not self._snakemake.local and " " in sys.executable:
            self._stop([_SPACED.format(sys.executable)])
        self._publishing &= self._snakemake.will_run(dag.PUBLISH)
        self._mark("The latest run has not finished: it is under way, or it was stopped.")
        self._notices += self._graph.unmade()
        signals.handle(partial(self._terminate, signal.getsignal(signal.SIGTERM)))

    def fetch(self) -> None:
        """Fetch the table, and fix the jobs and their keys."""
        with self._attempt(dag.FETCH):
            self._fetching = fetching = Future[Blueprint]()
            threading.Thread(target=self._plan, args=(fetching,), daemon=True).start()
            blueprint = fetching.result()
            self._pending = blueprint.pending(blueprint.published)
            blueprint.save()
            self.blueprint = blueprint
            if blueprint.small and self._snakemake.main:  # A queue takes longer than these do.
                self._graph.keep_local("prepare", "validate", "conclude")
            if self._pending and self._snakemake.main:
                workers.start(modules(blueprint, self._pending))  # While Snakemake adds the jobs.
        if self._pending and self._publishing:
            # MLflow is slow to load, and the first jobs leave a core free.
            study = self.layout.study.resolve()
            threading.Thread(target=tracking.prepare, args=(study,), daemon=True).start()

    def perform(self, name: str, log: str, threads: int) -> None:
        with self._attempt(name):
            workers.start(modules(self.blueprint, self._pending))
            call = partial(workers.call, name=name, log=Path(log), threads=threads)
            if self._snakemake.main and self._graph.is_spent(name):
                call("pipeline.work:record_failure", self.blueprint, name, _KILLED)
                return
            try:
                call("pipeline.work:perform", self.blueprint, name)
            except Died as death:
                # A cluster job is better tried again, with more memory.
                if not (self._snakemake.main and self.blueprint.jobs[name].expendable):
                    raise
                call("pipeline.work:record_failure", self.blueprint, name, str(death))

    def publish(self) -> None:
        study, results = self.layout.study.resolve(), self.layout.results
        with self._attempt("publish"):
            entries = self.blueprint.verified(self.blueprint.published)
            self._note(publish([entry.files for entry in entries], self.layout))
            self._published = True
            self.layout.marker.unlink(missing_ok=True)
            self._note(metrics.mirror(results, study))
        # By content, since a job that failed before may now have worked under the same key.
        seals = (self.blueprint.entry(name).seal for name in ("tables", "report"))
        key = keys.key([seal.read_text(encoding="utf-8") for seal in seals])
        if "report" in self._pending:  # Its span is the whole run's, even if that is logged later.
            self.blueprint.entry("report").timed(self._began)
        self._note(tracking.track(study, results, key, self.blueprint))

    def lack(self, file: str) -> None:
        """A rule or the command line asked for a file that publishing did not bring."""
        with self._attempt(dag.RESULT):
            if not (path := Path(file)).exists():
                hint = did_you_mean(path.name, (each.name for each in path.parent.glob("*")))
                raise StudyError(
                    f"`{file}` is not among this study's results, and no rule can make it."
                    + (hint or " Correct its name, or add the settings or the rule that it needs.")
                )

    def succeed(self) -> None:
        self._wind_down()
        self._notices += self._graph.settle()
        if not self._published:
            for notice in self._notices:
                say(f"Note: {notice}")
            return
        if self._read_params() != self._params:
            self._notices.append(
                "params.yaml was edited during the run, and these results are for the settings "
                "that it began with. Run again for the new ones."
            )
        ending = Ending.load(self.blueprint.entry("report").folder)
        ending.show(self._notices, (self.layout.results / "report.html").absolute())
        if ending.errors:
            raise SystemExit(1)

    def fail(self) -> NoReturn:
        self._wind_down()
        for notice in self._graph.settle():
            say(f"Note: {notice}")
        if self._fetching and self._fetching.cancelled():
            self._abort()  # Python cannot be trusted to shut down around a query under way.
        remote = {
            path.name: path.read_text(encoding="utf-8") for path in self.layout.failures.glob("*")
        }
        reasons = self._progress.failures | remote | self._failures
        # A job that a retry saved is no reason.
        unsaved = [why for name, why in reasons.items() if not self._done(name)]
        self._stop(unsaved or [workers.STOPPED])

    def _wind_down(self) -> None:
        """Let the process end quickly, now that no job is left."""
        signals.handle(self._abort)
        self._progress.close()
        gc.freeze()  # Spares the exit a search of all that MLflow loaded.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):  # Python would wait a second for Snakemake's.
                thread.cancel()

    def _terminate(self, snakemakes: Any, *arguments: object) -> None:
        """Snakemake's own handler of SIGTERM would wait for the jobs, which can take hours."""
        signals.handle(self._abort)
        workers.stop()
        if self._fetching:
            self._fetching.cancel()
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

    def _plan(self, fetching: Future[Blueprint]) -> None:
        """In a thread that can be left behind, since nothing interrupts a wait for a database."""
        with suppress(InvalidStateError):
            try:
                settings = self._request.settings() if self._request else None
                fetching.set_result(Blueprint.of(self.layout, settings))
            except Exception as error:
                fetching.set_exception(error)

    def _is_planned(self) -> bool:
        return "blueprint" in vars(self)

    def _tidy(self) -> None:
        """Clear up after a run that was killed."""
        discard_drafts(self.layout.work)
        shutil.rmtree(self.layout.failures, ignore_errors=True)
        if self._publishing:
            self._note(resume(self.layout))

    def _note(self, notice: str | None) -> None:
        if notice:
            self._notices.append(notice)

    def _read_params(self) -> bytes | None:
        return self.layout.params.read_bytes() if self.layout.params.is_file() else None

    def _done(self, name: str) -> bool:
        ours = self._is_planned() and name in self.blueprint.jobs
        return self.blueprint.entry(name).seal.exists() if ours else self._graph.has_finished(name)

    @contextmanager
    def _attempt(self, name: str) -> Iterator[None]:
        """Keep the reason for a failure where the main process will find it."""
        try:
            yield
        except CancelledError:
            raise JobFailed(workers.STOPPED) from None
        except (JobFailed, StudyError, OSError) as error:
            reason = self._failures[name] = explain(error, name)
            if not self._snakemake.main:
                self.layout.failures.mkdir(exist_ok=True)
                (self.layout.failures / name).write_text(reason, encoding="utf-8")
            raise JobFailed(reason) from None

    def _stop(self, reasons: list[str]) -> NoReturn:
        message = "\n".join(dict.fromkeys(reasons))
        say(message, "red", error=True)
        if self._mark(f"The latest run failed:\n{message}"):
            say(_EARLIER, error=True)
        raise SystemExit(1)

    def _mark(self, state: str) -> bool:
        """Say beside `results/` that it is not this run's, if that is so."""
        if self._published or not (self._publishing and self.layout.results.exists()):
            return False
        with suppress(OSError):  # On a full disk the marker may be empty, and its name must do.
            self.layout.marker.write_text(f"{_EARLIER}\n{state}\n", encoding="utf-8")
        return True
