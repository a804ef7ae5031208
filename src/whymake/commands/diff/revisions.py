"""Finding a run by folder, git revision or DVC experiment."""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from whymake.pipeline.git import git
from whymake.pipeline.internals import dvc_unknown_revision
from whymake.spec.errors import StudyError
from whymake.spec.folder import Run, load

WORKSPACE = "workspace"
_TABLES = (".json", ".csv", ".parquet", ".yaml")


def find(name: str, study: Path) -> Run:
    """A folder of results comes before a revision of the same name."""
    try:
        return _find(name, study)
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise StudyError(f"The results of `{name}` cannot be read: {error}") from None


def _find(name: str, study: Path) -> Run:
    folder = Path(name)
    if any((folder / inner / "summary.json").is_file() for inner in ("", "results")):
        return load(folder)
    if name == WORKSPACE:
        return load(study)
    if git(study, "rev-parse", "--verify", "HEAD", check=False):
        root = git(study, "rev-parse", "--show-toplevel")
        with TemporaryDirectory() as scratch:
            if _export(name, study.resolve() / "results", Path(root), Path(scratch)):
                return load(scratch)
    if folder.is_dir():
        return load(folder)
    raise StudyError(
        f"`{name}` is not a folder of results, a git revision or a DVC experiment. "
        "`dvc exp list --all-commits` lists the experiments."
    )


def _export(revision: str, results: Path, root: Path, into: Path) -> bool:
    """Copy a revision's tables from git or DVC's cache. False if there is no such revision."""
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    project = next((p for p in results.parents if (p / ".dvc").is_dir() or p == root), root)
    inside = PurePosixPath("/", results.relative_to(project).as_posix())
    try:
        files = DVCFileSystem(str(project), rev=revision)
        for path in map(PurePosixPath, files.find(str(inside))):
            if path.suffix in _TABLES:
                copy = into / path.relative_to(inside)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(files.read_bytes(str(path)))
    except (DvcException, OSError) as error:
        if dvc_unknown_revision(error):
            return False
        raise StudyError(
            f"The results of `{revision}` cannot be read ({error}). "
            "Fetch them with `dvc fetch --all-commits` or `dvc exp pull`."
        ) from None
    if not (into / "summary.json").exists():
        raise StudyError(
            f"`{revision}` holds no results. A commit has them only if it was made after "
            "`dvc repro`, and an experiment only once it has run. To keep the present results, "
            "run `dvc repro`, then `git add --all` and `git commit`."
        )
    return True
