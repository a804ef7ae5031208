"""Making a study's folder. Of the files already there, only .gitignore is added to."""

import shutil
from pathlib import Path

from whymake.commands.init.draft import TEMPLATES, Draft, scalar
from whymake.commands.init.ignoring import ignoring
from whymake.commands.init.versioning import version
from whymake.data.source.snapshots import checksum
from whymake.spec.assets import asset
from whymake.spec.errors import StudyError


def create(study: Path, draft: Draft) -> list[str]:
    """Write the study, and put it under git and DVC. Returns what the user should know."""
    _refuse_clashes(study, draft)
    profiles = {
        path.relative_to(asset("")).as_posix(): path.read_bytes()
        for path in sorted(asset("profiles").glob("*/*.yaml"))
    }
    files = {
        "params.yaml": draft.params.encode(),
        "Snakefile": asset("workflow/study.smk").read_bytes(),
        "dvc.yaml": _pipeline(draft.table).encode(),
        "metrics.json": b"{}\n",  # Or DVC would show the first commit's metrics as errors.
        **profiles,
    }
    ours, notes = [], []
    for name, content in files.items():
        path = study / name
        if not (path.exists() or path.is_symlink()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        if name == "params.yaml" or (path.is_file() and path.read_bytes() == content):
            ours.append(name)
        elif name != "metrics.json":
            notes.append(f"Your {name} was kept, in place of whymake's.")
    notes += _ignore(study / ".gitignore", draft.table)
    for name, source in draft.copies.items():
        if not (study / name).exists():
            (study / name).parent.mkdir(exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, study / name)
            if name == draft.table:
                notes.append(f"The table was copied to {name}, and the study reads that copy.")
            else:
                ours.append(name)
    return notes + version(study.resolve(), ours, draft.table)


def adopt(study: Path) -> Draft:
    """The study whose params.yaml is already written."""
    from whymake.spec.load import read_settings

    source = study / read_settings(study / "params.yaml").data.source
    inside = source.exists() and source.resolve().is_relative_to(study.resolve())
    table = source.resolve().relative_to(study.resolve()).as_posix() if inside else None
    return Draft((study / "params.yaml").read_bytes().decode(errors="replace"), table=table)


def _ignore(path: Path, table: str | None) -> list[str]:
    if path.is_symlink():
        return [
            "Your .gitignore is a link, which git does not follow. Make it a file and run "
            "`whymake init` again, or `git add --all` will commit the results."
        ]
    before = path.read_bytes() if path.exists() else b""
    added = ignoring(before, table).removeprefix(before)
    with path.open("ab") as file:
        file.write(added)
    return ["whymake's patterns were added at the end of your .gitignore."] * bool(before and added)


def _refuse_clashes(study: Path, draft: Draft) -> None:
    """Stop before anything is written, where keeping a file would make another study than asked."""
    if study.exists() and not study.is_dir():
        raise StudyError(f"`{study}` is a file. Name a folder for the study.")
    params = study / "params.yaml"
    if params.exists() and params.read_bytes().decode(errors="replace") != draft.params:
        raise StudyError(
            f"`{study}` already has a params.yaml, which was left as it is. Name another folder, "
            "or run `whymake init` with no options to add only the files that it lacks."
        )
    for name, source in draft.copies.items():
        if (study / name).exists() and checksum(study / name) != checksum(source):
            raise StudyError(f"`{study / name}` exists, and differs from `{source}`. Rename one.")


def _pipeline(table: str | None) -> str:
    """dvc.yaml. With the table as a dependency, each result records which version it came from."""
    text = (TEMPLATES / "dvc.yaml.in").read_text(encoding="utf-8")
    deps = f"    deps:\n      - {scalar(table)}\n" if table else ""
    return text.replace("    params:\n", f"{deps}    params:\n")
