"""Snakemake's job graph, made to go by content, with the user's rules joined to whymake's.

Snakemake reads a file's checksum only once its time says that it changed, and never an output's,
so a checkout can fool it. It documents no way to change that. This subclass of its graph is,
with `internals.py`, all that whymake takes from its undocumented parts. The tests of stale
results fail if one of them changes.
"""

import math
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, Protocol

import snakemake.workflow
from snakemake.dag import DAG
from snakemake.exceptions import ChildIOException
from snakemake.io import get_flag_value, is_flagged
from snakemake.jobs import Job

from whymake.pipeline.provenance import Provenance, Record, fingerprint

FETCH, PUBLISH, RESULT = "fetch_source", "publish", "published_file"
"""The rules in workflow/ at which the user's own are joined."""


class Study(Protocol):
    """The run, as its graph sees it."""

    provenance: Provenance

    def open(self, graph: "StudyDAG") -> None: ...
    def recount(self) -> None: ...
    def is_published(self) -> bool: ...
    def abandon(self, error: Exception) -> None: ...
    def start(self) -> None: ...
    def succeed(self) -> None: ...
    def fail(self) -> None: ...


def installer(workflow: Any, study: Study) -> Callable[[], None]:
    """Call this before whymake's rules are read, and what it returns after them."""
    above, default = {rule.name for rule in workflow.rules}, workflow.default_target

    def install() -> None:
        ours = {rule.name for rule in workflow.rules} - above
        snakemake.workflow.DAG = lambda *args, **options: StudyDAG(
            study, ours, default, *args, **options
        )

    return install


class _Timeless(Job):
    """A job for which no input is newer than its outputs."""

    __slots__ = ()

    @property
    async def output_mintime(self) -> float:
        return math.inf


class StudyDAG(DAG):
    """Made once the whole Snakefile is read, so it knows the user's rules wherever they stand."""

    def __init__(
        self, study: Study, ours: set[str], default: str | None, *args: Any, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        workflow = self.workflow
        self._study, self._ours = study, ours
        self._theirs = [rule for rule in workflow.rules if rule.name not in ours]
        self._started: dict[Job, Record] = {}
        self._deciding = False
        for rule in self._theirs:  # They may write to results/ too.
            workflow.ruleorder(rule.name, RESULT)
        if not workflow.is_main_process:
            return
        if not (workflow.dag_settings.targets or workflow.dag_settings.target_jobs):
            self.targetrules.update(self._default_targets(default))
        self._share_hooks()
        study.open(self)

    def outputs_for(self, path: Path) -> list[str]:
        """What the user's rules make of this file or folder: it, its folder, or its files."""
        if not self._theirs:
            return []
        files, home = [file.relative_to(path) for file in path.rglob("*")], path.resolve()
        named = [
            name for name in self._named_outputs() if Path(name).resolve().is_relative_to(home)
        ]
        # One spelling only, or a rule with wildcards would make the same file twice.
        for whole in (Path(os.path.relpath(path)), path.absolute()):
            names = map(str, (whole, *whole.parents[:-1], *(whole / file for file in files)))
            made = [name for name in names if any(rule.is_producer(name) for rule in self._theirs)]
            if named or made:
                return list(dict.fromkeys([*named, *made]))
        return []

    def unmade(self) -> dict[str, str]:
        """Files that Snakemake takes as they are because their rule lacks an input, by rule."""
        made = {name for job in self.jobs if job.rule.name != RESULT for name in job.output}
        read = {name for job in self.jobs for name in job.input} - made
        return {name: rule for name, rule in self._named_outputs().items() if name in read}

    @property
    def unannounced(self) -> set[str]:
        """The rules whose jobs are not worth a line."""
        return {FETCH, RESULT, *(rule.name for rule in self.workflow.rules if rule.norun)}

    def announced(self) -> int:
        jobs, silent = {*self.needrun_jobs(), *self.finished_jobs}, self.unannounced
        return sum(job.rule.name not in silent for job in jobs)

    def has_finished(self, rule: str) -> bool:
        jobs = self._jobs_of(rule)
        return bool(jobs) and not any(map(self._is_to_come, jobs))

    async def init(self, *args: Any, **options: Any) -> None:
        try:
            await super().init(*args, **options)
        except Exception as error:
            if (
                self.workflow.is_main_process
                and self.workflow.get_rule(PUBLISH) in self.targetrules
            ):
                self._study.abandon(error)
            raise

    async def update_needrun(self, create_inventory: bool = False) -> None:
        """Decide afresh which jobs to run. Snakemake asks at the start, and at each checkpoint."""
        if not self.workflow.is_main_process:
            await super().update_needrun(create_inventory)
            return
        await self._decide(create_inventory=create_inventory)
        fetch, publish = self._jobs_of(FETCH), self._jobs_of(PUBLISH)
        upstream = set(self.bfs(self.dependencies, *publish)) - {*fetch, *publish}
        coming = {job for job in upstream if self._is_to_come(job)}
        files = [job for job in self._jobs_of(RESULT) if Path(job.output[0]).exists()]
        if any(job.rule.name not in self._ours for job in coming):
            # Until the source is made, a dry run cannot tell which keys will change.
            await self._decide(force=[job for job in upstream if job.rule.name in self._ours])
        elif files and (
            all(map(self.finished, publish)) or (not coming and self._study.is_published())
        ):
            await self._decide(settled=files)
        self._study.recount()

    def register_running(self, jobs: Any) -> None:
        super().register_running(jobs)
        if self.workflow.is_main_process and not self.workflow.dryrun:
            members = (job for each in jobs for job in _members(each))
            self._started |= {job: self._observe(job) for job in members if self._is_tracked(job)}

    async def finish(self, job: Any, *args: Any, **options: Any) -> Any:
        for member in _members(job):
            if started := self._started.pop(member, None):
                self._study.provenance.remember(started)
        return await super().finish(job, *args, **options)

    def bfs(self, *args: Any, **options: Any) -> Iterator[Job]:
        """Snakemake skips the jobs after one that must run, and loses any behind `ancient`."""
        return iter(()) if self._deciding else super().bfs(*args, **options)

    def set_until_jobs(self) -> None:
        """`--until` waits for the fetch if it names a rule that has no job before then."""
        present = {job.rule.name for job in self.jobs}
        awaited = (self._ours - present) & set(self.untilrules)
        if not (awaited and any(map(self._is_to_come, self._jobs_of(FETCH)))):
            super().set_until_jobs()

    def check_directory_outputs(self) -> None:
        """`results/` can be an input beside the files in it."""
        try:
            super().check_directory_outputs()
        except ChildIOException:
            if not any(not Path(job.output[0]).suffix for job in self._jobs_of(RESULT)):
                raise

    async def clean(self, *args: Any, **options: Any) -> None:
        """`--delete-all-output` spares `results/`, where the user may keep files."""
        for job in self._jobs_of(RESULT):
            self.delete_job(job, recursive=False)
        await super().clean(*args, **options)

    async def _decide(
        self, force: Collection[Job] = (), settled: Collection[Job] = (), **options: Any
    ) -> None:
        """The `settled` jobs do not run, even if forced: Snakemake would remove their files."""
        for job in self.jobs:
            if not (self.finished(job) or self.is_running(job)):
                self._give_reason(job, job in force)
        resting = set(settled) - self._finished
        self._finished |= resting
        self._deciding = True
        try:
            await super().update_needrun(**options)
        finally:
            self._deciding = False
            self._finished -= resting
            self._len -= len(resting)
        for job in self.jobs:  # Or a dry run would say that it cannot tell when these change.
            self.reason(job).no_metadata &= not isinstance(job, _Timeless)

    def _give_reason(self, job: Job, force: bool) -> None:
        """Say why the job must run, if it must. Snakemake adds missing files and what follows."""
        reason = self.reason(job)
        reason.clear()
        if job.rule.name in self._ours:
            job.__class__ = _Timeless
            reason.forced = force or job.rule.name in (FETCH, PUBLISH, RESULT)
            if self.in_until(job):  # No later job is left to ask for its output.
                reason.missing_output.update(f for f in job.output if not Path(f).exists())
        elif self._is_tracked(job):
            job.__class__ = _Timeless
            if then := self._study.provenance.recall(job.output[0]):
                now = self._observe(job)
                reason.code_changed = now.code != then.code
                reason.input_changed = now.inputs.keys() != then.inputs.keys()
                reason.updated_input.update(
                    name
                    for name in job.input
                    if now.inputs.get(name) != then.inputs.get(name, now.inputs.get(name))
                )
                reason.forced = now != then and not reason
            else:  # Outputs of unknown origin are not trusted.
                reason.forced = any(Path(name).exists() for name in job.output)

    def _is_tracked(self, job: Job) -> bool:
        """A user's job is left to Snakemake if its files cannot be read, or cannot be replaced."""
        files = [*job.input, *job.output]
        return (
            job.rule.name not in self._ours
            and bool(job.output)
            and not any(f.is_storage or is_flagged(f, "pipe") for f in files)
            and not any(is_flagged(f, "service") or is_flagged(f, "protected") for f in job.output)
        )

    def _observe(self, job: Job) -> Record:
        rule = job.rule
        code = rule.shellcmd or rule.run_func_src or ""
        own = filter(None, [rule.script, rule.notebook])
        files = [job._path_to_source_file(path).get_path_or_uri(secret_free=True) for path in own]
        inputs = [f for f in job.input if not (f.is_ancient or is_flagged(f, "before_update"))]
        # The path of a `workflow.source_path` differs in each run.
        cached = [f for f in inputs if get_flag_value(f, "sourcecache_entry")]
        software = self.workflow.persistence._software_stack_hash(job)
        params = [job.non_derived_params, rule.wrapper, software]
        outputs = list(map(str, job.output))
        return self._study.provenance.observe(
            fingerprint(code, rule.run_func.__globals__, [*files, *cached], params, outputs),
            [str(name) for name in inputs if name not in cached],
            outputs,
        )

    def _is_to_come(self, job: Job) -> bool:
        return self.needrun(job) and not self.finished(job)

    def _jobs_of(self, rule: str) -> list[Job]:
        return [job for job in self.jobs if job.rule.name == rule]

    def _named_outputs(self) -> dict[str, str]:
        """The user's outputs that have no wildcard, each with its rule."""
        rules = (rule for rule in self._theirs if not rule.has_wildcards())
        return {str(name): rule.name for rule in rules for name in rule.output}

    def _default_targets(self, above: str | None) -> Iterator[Any]:
        """Publishing, and what Snakemake or the user would take for the Snakefile's target."""
        yield self.workflow.get_rule(PUBLISH)
        for rule in self._theirs:
            collects = rule is self._theirs[0] and rule.norun
            named = rule.name == "all" or (rule.name == above and (rule.input or rule.output))
            if (collects or named) and not rule.has_wildcards():
                yield rule

    def _share_hooks(self) -> None:
        """Snakemake keeps one handler for each event, so the user's would displace whymake's."""
        workflow, study = self.workflow, self._study
        start, succeed, fail = workflow._onstart, workflow._onsuccess, workflow._onerror

        def onstart(log: str) -> None:
            study.start()
            start(log)

        def onsuccess(log: str) -> None:
            study.succeed()
            succeed(log)

        def onerror(log: str) -> None:
            try:
                fail(log)
            finally:
                study.fail()

        workflow._onstart, workflow._onsuccess, workflow._onerror = onstart, onsuccess, onerror


def _members(job: Any) -> list[Job]:
    return list(job) if job.is_group() else [job]
