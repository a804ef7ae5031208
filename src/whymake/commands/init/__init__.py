"""What `whymake init` does. Of the files already there, only .gitignore is added to."""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from whymake.commands.init.draft import TEMPLATES, Basis, Draft, adopt, from_example, scalar
from whymake.commands.init.versioning import ignore, version
from whymake.data.source.snapshots import checksum
from whymake.pipeline.console import say
from whymake.spec.assets import asset
from whymake.spec.errors import StudyError


def init(
    folder: Path,
    example: str | None,
    data: str | None,
    asked: Mapping[str, str | None],
    basis: Basis,
) -> None:
    """Make the study, and say what to do next. `asked` holds keys of `question`."""
    if data is not None or basis.stated or any(asked.values()):
        if example or not (data and asked["treatment"] and asked["outcome"]):
            raise StudyError("Give either --example, or all of --data, --treatment and --outcome.")
        from whymake.commands.init.own_table import from_table

        draft = from_table(folder, data, asked, basis)
    elif example is None and (folder / "params.yaml").exists():
        draft = adopt(folder)
    else:
        draft = from_example(example or "discount")
    notes = create(folder, draft)
    say(f"Made a study in {folder.resolve()}.", "bold")
    for note in notes:
        say(note)
    if draft.todo:
        say(f"\nBefore it can run, edit {folder / 'params.yaml'}:", "bold")
        say("\n".join(f"- {item}" for item in draft.todo))
    there = [] if folder.samefile(".") else [f"cd {shlex.quote(str(folder))}"]
    say("\n  ".join(["\nNext:", *there, "whymake check", "whymake run"]))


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
        "dvc.yaml": _pipeline([*draft.tables, *draft.code]).encode(),
        "metrics.json": b"{}\n",  # Or DVC would show the first commit's metrics as errors.
        **profiles,
    }
    ours, notes = [], []
    for name, content in files.items():
        if name in draft.copies:  # An example may have rules of its own.
            continue
        path = study / name
        if not (path.exists() or path.is_symlink()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        if name == "params.yaml" or (path.is_file() and path.read_bytes() == content):
            ours.append(name)
        elif name != "metrics.json":
            notes.append(f"Your {name} was kept, in place of whymake's.")
    notes += ignore(study / ".gitignore", draft.tables)
    for name, source in draft.copies.items():
        if not (study / name).exists():
            (study / name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, study / name)
            if name in draft.tables:
                notes.append(f"The table was copied to {name}, and the study reads that copy.")
            else:
                ours.append(name)
    return notes + version(study.resolve(), ours, draft.tables)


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


def _pipeline(inputs: Sequence[str]) -> str:
    """dvc.yaml. With the tables and the user's code as dependencies, each result records which
    versions it came from."""
    text = (TEMPLATES / "dvc.yaml.in").read_text(encoding="utf-8")
    deps = "    deps:\n" * bool(inputs) + "".join(f"      - {scalar(path)}\n" for path in inputs)
    return text.replace("    params:\n", f"{deps}    params:\n")
