"""Putting a new study under git and DVC, so that experiments work at once."""

import glob
import logging
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from whymake.commands.init.draft import TEMPLATES
from whymake.pipeline.git import git
from whymake.pipeline.internals import dvc_add, dvc_init
from whymake.spec.errors import StudyError

_STAND_IN = {"user.name": "whymake", "user.email": "whymake@localhost"}
_UNKNOWN = "git does not know your name, so"
_NAME = "Set user.name and user.email with `git config"
_MESSAGE = "Start a whymake study"
_IGNORE = ".gitignore"
_BRACES = (
    "The study will run, but DVC can store nothing under a path with `{` or `}` in it. For "
    "experiments, rename that folder and run `whymake init` again."
)


def version(study: Path, ours: Sequence[str], tables: Sequence[str]) -> list[str]:
    """`ours` are the study's own files. The study runs even if this fails."""
    import_module("dvc")  # First, since it sets its own level as it loads.
    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    notes: list[str] = []
    try:
        notes += _set_up(study, ours, tables)
    except Exception as error:  # DVC lets its libraries' errors through.
        notes.append(f"The study will run, but git and DVC are not fully set up. {error}")
    return notes


def _set_up(study: Path, ours: Sequence[str], tables: Sequence[str]) -> Iterator[str]:
    """A repository that was there before gains commits, and its settings are left alone."""
    outer = git(study, "rev-parse", "--show-toplevel", check=False)
    theirs = outer and (
        study.samefile(outer)
        or not git(study, "check-ignore", "--no-index", "dvc.yaml", check=False)
    )
    if not theirs:
        git(study, "init", "--quiet")
    root = Path(git(study, "rev-parse", "--show-toplevel"))
    unset = {k: v for k, v in _STAND_IN.items() if not git(root, "config", k, check=False)}
    author = [word for key, value in unset.items() for word in ("-c", f"{key}={value}")]
    if unset and not theirs:
        yield _stand_in(root, unset)

    ignores = study / _IGNORE
    fresh = not ignores.is_symlink() and ignores.read_bytes() == _with_patterns(b"", tables)
    ours = [*ours, _IGNORE] if fresh else ours
    committed = git(study, "ls-tree", "-r", "--name-only", "HEAD", *ours, check=False).splitlines()
    paths = [study / name for name in ours if name not in committed] + _dvc(study, root)
    if set("{}") & set(str(study)):
        yield _BRACES
    else:
        for table in tables:
            kept = (study / f"{table}.dvc").exists()
            if not (kept or git(study, "ls-files", "--", f":(literal){table}")):
                dvc_add(study / table)
                paths.append(study / f"{table}.dvc")
    start = git(root, "rev-parse", "--verify", "HEAD", check=False)
    if specs := [f":(literal){path.relative_to(root)}" for path in paths]:
        git(root, "add", "--force", "--", *specs)
        # Staging would not do: `dvc exp run --temp` can lose a params.yaml that is not committed.
        git(root, *author, "commit", "--quiet", "--message", _MESSAGE, "--only", "--", *specs)
    if not ignores.is_symlink():
        _commit_patterns(study, tables, author)
    if theirs and start != git(root, "rev-parse", "HEAD"):
        yield "What whymake added, and nothing else, was committed to your git repository."
        if unset:
            yield f"{_UNKNOWN} the author is `whymake`. DVC's experiments need one. {_NAME}`."


def _dvc(study: Path, root: Path) -> list[Path]:
    """Join the DVC project around the study, or start one. Returns the new files."""
    folders = [path for path in (study, *study.parents) if path.is_relative_to(root)]
    project = next((path for path in folders if (path / ".dvc").is_dir()), study)
    new = [project / name for name in (".dvc/config", ".dvc/.gitignore", ".dvcignore")]
    new = [] if (project / ".dvc").is_dir() else [path for path in new if not path.exists()]
    if new:
        dvc_init(project, subdir=project != root)
    if project / ".dvcignore" in new:  # Or `dvc push` would share a .env that the user keeps there.
        with (project / ".dvcignore").open("a", encoding="utf-8") as file:
            file.write("/results/.*\n")
    template = project / ".dvc" / "plots" / "forest.json"
    if not template.exists():
        template.parent.mkdir(exist_ok=True)
        new.append(shutil.copyfile(TEMPLATES / template.name, template))
    return new


def _commit_patterns(study: Path, tables: Sequence[str], author: Sequence[str]) -> None:
    """Commit whymake's lines of .gitignore, and none that the user has yet to commit."""
    if git(study, "rev-parse", "--verify", "MERGE_HEAD", check=False):
        raise StudyError("Finish the merge that is under way, and run `whymake init` again.")
    with TemporaryDirectory() as scratch:
        apart = partial(git, study, GIT_INDEX_FILE=f"{scratch}/index")
        apart("read-tree", "HEAD")
        name, copy = git(study, "rev-parse", "--show-prefix") + _IGNORE, Path(scratch, _IGNORE)
        apart("checkout-index", f"--prefix={scratch}/last/", _IGNORE, check=False)
        last = Path(scratch, "last", name)
        before = last.read_bytes() if last.exists() else b""
        if (after := _with_patterns(before, tables)) == before:
            return
        copy.write_bytes(after)
        blob = apart("hash-object", "-w", "--path", _IGNORE, str(copy))
        apart("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}")
        apart(
            *author, "commit", "--quiet", "--message", "Ignore whymake's results and working files"
        )
    git(study, "reset", "--quiet", "--", _IGNORE)


def _stand_in(root: Path, unset: Mapping[str, str]) -> str:
    """DVC makes a commit of each experiment, for which git needs a name."""
    for key, value in unset.items():
        git(root, "config", key, value)
    if not (home := os.environ.get("HOME")):
        return f"{_UNKNOWN} commits here are by `whymake`. {_NAME}`."
    # Read after the stand-in, so that a name given later wins over it. An include that cannot be
    # expanded or read stops git, so this one has no `~`, and does not follow the folder elsewhere.
    git(root, "config", f"includeIf.gitdir:{glob.escape(str(root))}/.path", f"{home}/.gitconfig")
    return f"{_UNKNOWN} commits here are by `whymake`. {_NAME} --global`."


def _with_patterns(gitignore: bytes, tables: Sequence[str]) -> bytes:
    """A .gitignore, followed by those of whymake's patterns that it lacks."""
    text = (TEMPLATES / "gitignore").read_text(encoding="utf-8")
    if tables:
        literals = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", table) for table in tables)
        text += "\n# The study's table, which DVC keeps\n" + "".join(f"/{x}\n" for x in literals)
    # A line with `!` may undo any pattern above it.
    last = takewhile(lambda line: not line.startswith(b"!"), reversed(gitignore.splitlines()))
    present = {line.removeprefix(b"/") for line in last}
    blocks = [gitignore if gitignore.endswith(b"\n") else gitignore + b"\n"] if gitignore else []
    added = []
    for comment, *patterns in map(bytes.splitlines, text.encode().split(b"\n\n")):
        if lacking := [line for line in patterns if line.removeprefix(b"/") not in present]:
            added.append(b"\n".join([comment, *lacking, b""]))
    return b"\n".join([*blocks, *added]) if added else gitignore


def ignore(path: Path, tables: Sequence[str]) -> list[str]:
    """Keep the table, the results and the working files out of git, in every clone."""
    if path.is_symlink():
        return [
            "Your .gitignore is a link, which git does not follow. Make it a file and run "
            "`whymake init` again, or `git add --all` will commit the results."
        ]
    before = path.read_bytes() if path.exists() else b""
    added = _with_patterns(before, tables).removeprefix(before)
    with path.open("ab") as file:
        file.write(added)
    return ["whymake's patterns were added at the end of your .gitignore."] * bool(before and added)
