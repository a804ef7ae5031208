"""What whymake takes from the undocumented parts of Snakemake, MLflow and DVC, besides `dag.py`.

Each is here because the library has no public way to do it. tests/pipeline/test_internals.py
fails if one changes, and pyproject.toml bounds the three libraries from above.
"""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

if TYPE_CHECKING:
    from sqlalchemy import Connection

SNAKEMAKE_LOGGER = logging.getLogger("snakemake.logging")
"""A logger plugin would need a line in each study's own profile, and prints out of turn."""


@dataclass(frozen=True)
class Invocation:
    """How Snakemake was called. It documents no way for a Snakefile to ask."""

    workflow: Any
    main: bool
    """False in a cluster job."""
    dry_run: bool
    verbose: bool
    config: set[str]
    """The keys of `--config` and `--configfile`."""

    @classmethod
    def of(cls, workflow: Any) -> Self:
        output, config = workflow.output_settings, workflow.config_settings.overwrite_config
        return cls(workflow, workflow.is_main_process, output.dryrun, output.verbose, set(config))

    @property
    def local(self) -> bool:
        """Whether the jobs run on this machine. Known from `onstart` on, as `will_run` is."""
        return self.workflow.local_exec

    @property
    def executing(self) -> bool:
        """False for a dry run, `--dag`, `--touch` and the like. Known once the rules are read."""
        workflow = self.workflow
        return workflow.executor_plugin is not None and not (workflow.dryrun or workflow.touch)

    def will_run(self, rule: str) -> bool:
        return any(job.name == rule for job in self.workflow.dag.jobs)


def mlflow_schema(database: "Connection") -> Literal["none", "current", "older", "unknown"]:
    """Which MLflow made the tables. Its client cannot say without migrating them."""
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations
    from mlflow.store.tracking.dbmodels.models import SqlRun
    from sqlalchemy import inspect

    if not (found := MigrationContext.configure(database).get_current_heads()):
        clash = SqlRun.metadata.tables.keys() & inspect(database).get_table_names()
        return "unknown" if clash else "none"
    revisions = ScriptDirectory(str(Path(db_migrations.__file__).parent))
    if found == (revisions.get_current_head(),):
        return "current"
    known = {each.revision for each in revisions.walk_revisions()}
    return "older" if known.issuperset(found) else "unknown"


def mlflow_sources(database: "Connection") -> set[str | None]:
    """The programs that logged runs to an older database, which the client would migrate."""
    join = "tags.run_uuid = runs.run_uuid and tags.key = 'mlflow.source.name'"
    return set(_sql(database, f"select value from runs left join tags on {join}").scalars())


def mlflow_artifact_uris(database: "Connection", like: str) -> dict[str, str]:
    """By run, in every experiment. The client would load each run whole."""
    query = "select run_uuid, artifact_uri from runs where artifact_uri like :like"
    return dict(_sql(database, query, like=like).all())


def mlflow_relocate(database: "Connection", old: str, new: str) -> None:
    """Replace `old` in artifact URIs, which MLflow makes absolute and has no call to change."""
    for table, column in (("runs", "artifact_uri"), ("experiments", "artifact_location")):
        moved = f"replace({column}, :old, :new)"
        update = f"update {table} set {column} = {moved} where {column} <> {moved}"
        _sql(database, update, old=old, new=new)


def _sql(database: "Connection", statement: str, **values: str) -> Any:
    from sqlalchemy import text

    return database.execute(text(statement), values)


def dvc_init(project: Path, subdir: bool) -> None:
    """`dvc.api` only reads, and the `dvc` program may report usage or look for updates."""
    from dvc.repo import Repo

    with Repo.init(str(project), subdir=subdir) as repo, repo.config.edit() as config:
        config["core"].update(analytics=False, check_update=False)


def dvc_add(path: Path) -> None:
    from dvc.repo import Repo

    with Repo(str(path.parent)) as repo:
        repo.add(str(path))


def dvc_unknown_revision(error: Exception) -> bool:
    from dvc.scm import RevError

    return isinstance(error, RevError)
