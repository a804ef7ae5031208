"""Snakemake's job graph, made to go by content, with the user's rules joined to whymake's.

Snakemake reads a file's checksum only once its time says that it changed, and never an output's,
so a checkout can fool it. It documents no way to change that. This subclass of its graph is,
with `internals.py`, all that whymake takes from its undocumented parts. The tests of stale
results fail if one of them changes.
"""

import math
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import snakemake.api  # First, or it and the next import each other half made.
import snakemake.workflow
from snakemake.dag import DAG
from snakemake.exceptions import ChildIOException
from snakemake.io import get_flag_value, is_flagged
from snakemake.jobs import Job

from whymake.pipeline.provenance import Backups, Provenance, Record, fingerprint

FETCH, PUBLISH, RESULT = "fetch_source", "publish", "published_file"
"""The rules in workflow/ at which the user's own are joined."""
_RESERVED = (FETCH, PUBLISH, RESULT, "source_files", "tables")
"""The rules that are asked for by name. Any other gives its name up to a rule of the user's."""
_UNMADE = "`{}` was used as it is and may be out of date, since the rule `{}` lacks an input."
_EDITED = (
    "`{0}` was left as it is, though it is not what the rule `{1}` made here. "
    "`snakemake --forcerun {1}` makes it again."
)


class Study(Protocol):
    """The run, as its graph sees it."""

    provenance: Provenance
    backups: Backups

    def open(self, graph: "StudyDAG") -> None: ...
    def recount(self) -> None: ...
    def is_published(self) -> bool: ...
    def abandon(self, error: Exception) -> None: ...
    def start(self) -> None: ...
    def succeed(self) -> None: ...
    def fail(self) -> None: ...


def installer(workflow: Any, study: Study) -> Callable[[], None]:
    """Call this before whymake's rules are read, and what it returns after them."""
    default, names = workflow.default_target, workflow.modifier.rule_proxies
    # The user's rules so far are put by, so that whymake's are read under their usual names.
    above, proxies, local = dict(workflow._rules), dict(names._rules), set(workflow._localrules)
    workflow._rules.clear()
    workflow._localrules.clear()

    def install() -> None:
        ours, add_rule = dict(workflow._rules), workflow.add_rule

        def give_way(name: str) -> None:
            if name in _RESERVED:
                raise SystemExit(  # Snakemake would add a traceback to any other.
                    f"whymake needs the name `{name}` for a rule of its own. Rename your rule, "
                    f"such as to `my_{name}`."
                )
            rule = workflow._rules.pop(name)
            rule.name = f"whymake_{name}"
            workflow._rules[rule.name] = rule
            if name in workflow._localrules:
                workflow._localrules ^= {name, rule.name}

        def add(rule: Any, **options: Any) -> Any:
            if rule.name in ours and ours[rule.name].name == rule.name:
                give_way(rule.name)
            return add_rule(rule, **options)

        for name in above.keys() & ours.keys():
            give_way(name)
        rules = above | workflow._rules
        workflow._rules.clear()
        workflow._rules.update(rules)
        workflow._localrules |= local
        names._rules |= proxies
        workflow.add_rule = add
        snakemake.workflow.DAG = lambda *args, **options: StudyDAG(
            study, {rule.name for rule in ours.values()}, default, *args, **options
        )

    return install


class _Timeless(Job):
    """A job for which no input is newer than its outputs."""

    __slots__ = ()

    @property
    async def output_mintime(self) -> float:
        return math.inf


class _Expendable(_Timeless):
    """When a cluster has killed its every attempt, one more records that, on this machine."""

    __slots__ = ()

    @property
    def restart_times(self) -> int:
        return self.rule.restart_times + (not self.dag.workflow.is_local(self.rule))

    @property
    def is_spent(self) -> bool:
        return self.attempt > self.rule.restart_times + 1

    @property
    def is_local(self) -> bool:
        return self.is_spent or super().is_local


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
        self._edited: dict[Job, list[str]] = {}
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

    def unmade(self) -> list[str]:
        """A notice of each file that Snakemake takes as it is because its rule lacks an input."""
        made = {name for job in self.jobs if job.rule.name != RESULT for name in job.output}
        read = {name for job in self.jobs for name in job.input} - made
        return [_UNMADE.format(*each) for each in self._named_outputs().items() if each[0] in read]

    def settle(self) -> list[str]:
        """Once no job runs: put back what failed jobs displaced, and tell of the user's files."""
        provenance, backups, notices = self._study.provenance, self._study.backups, []
        for job in self._started:
            for name in job.output:
                backups.restore(str(name))
        for job, names in self._edited.items():
            if not (self.needrun(job) or self.finished(job)):
                notices += [_EDITED.format(name, job.rule.name) for name in names]
                if not provenance.recall(job.output[0]):  # From now on, its code is followed.
                    provenance.write(_unrecorded(self._observe(job)))
        return notices + backups.notices()

    def is_spent(self, name: str) -> bool:
        """Whether this job of the blueprint has had all its attempts on a cluster."""
        spent = (job for job in self.jobs if isinstance(job, _Expendable) and job.is_spent)
        return any(job.wildcards.job == name for job in spent)

    def keep_local(self, *rules: str) -> None:
        """Run these rules of whymake's on this machine, whatever they are now called."""
        self.workflow.localrules(*(r for r in self._ours if r.removeprefix("whymake_") in rules))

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
            for job in filter(self._is_tracked, (job for each in jobs for job in _members(each))):
                self._begin(job)

    async def finish(self, job: Any, *args: Any, **options: Any) -> Any:
        for member in _members(job):
            if started := self._started.pop(member, None):
                self._study.provenance.remember(started)
                for name in started.outputs:
                    self._study.backups.drop_if_remade(name)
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
            further = job.wildcards.get("job", "").startswith("analysis-")
            job.__class__ = _Expendable if further else _Timeless
            reason.forced = force or job.rule.name in (FETCH, PUBLISH, RESULT)
            if self.in_until(job):  # No later job is left to ask for its output.
                reason.missing_output.update(f for f in job.output if not Path(f).exists())
        elif self._is_tracked(job):
            job.__class__ = _Timeless
            self._compare(job, reason)

    def _compare(self, job: Job, reason: Any) -> None:
        """A user's job with its last run."""
        provenance = self._study.provenance
        self._edited.pop(job, None)
        then = provenance.recall(job.output[0])
        if not then and (job.input or job.params):  # Outputs of unknown origin may be stale.
            reason.forced = any(Path(name).exists() for name in job.output)
            return
        now = self._observe(job)
        then = then or _unrecorded(now)
        reason.code_changed = now.code != then.code
        reason.input_changed = now.inputs.keys() != then.inputs.keys()
        reason.updated_input.update(
            name
            for name in job.input
            if now.inputs.get(name) != then.inputs.get(name, now.inputs.get(name))
        )
        changed = [name for name, each in now.outputs.items() if each != then.outputs.get(name)]
        if reason or not changed:
            return
        # An edit by hand stays for as long as Snakemake would leave it: while it is the newer.
        latest = max(map(_modified, [*now.inputs, *_scripts(job)]), default=-math.inf)
        if all(provenance.is_foreign(name) and _modified(name) >= latest for name in changed):
            self._edited[job] = changed
        else:
            reason.forced = True

    def _begin(self, job: Job) -> None:
        """Snakemake is about to remove the job's outputs."""
        provenance = self._study.provenance
        self._started[job] = self._observe(job)
        provenance.begin(self._started[job])
        for name in () if self.workflow.touch else job.output:
            if provenance.is_foreign(str(name)) and not is_flagged(name, "update"):
                self._study.backups.take(str(name))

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
        inputs = [f for f in job.input if not (f.is_ancient or is_flagged(f, "before_update"))]
        # The path of a `workflow.source_path` differs in each run.
        cached = [f for f in inputs if get_flag_value(f, "sourcecache_entry")]
        software = self.workflow.persistence._software_stack_hash(job)
        params = [job.non_derived_params, rule.wrapper, software]
        outputs = list(map(str, job.output))
        return self._study.provenance.observe(
            fingerprint(
                code, rule.run_func.__globals__, [*_scripts(job), *cached], params, outputs
            ),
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


def _scripts(job: Job) -> list[str]:
    own = filter(None, [job.rule.script, job.rule.notebook])
    return [job._path_to_source_file(path).get_path_or_uri(secret_free=True) for path in own]


def _modified(name: str) -> float:
    return Path(name).stat().st_mtime if Path(name).exists() else -math.inf


def _unrecorded(record: Record) -> Record:
    """The same job, as one that has made none of its outputs."""
    return replace(record, outputs=dict.fromkeys(record.outputs))


def _members(job: Any) -> list[Job]:
    return list(job) if job.is_group() else [job]
