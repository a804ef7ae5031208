"""What `whymake run` does: start Snakemake."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NoReturn

from whymake.pipeline import signals
from whymake.pipeline.layout import Layout
from whymake.spec.assets import asset
from whymake.spec.errors import StudyError

_OWN_RULES = re.compile(rb"^\s*(rule|checkpoint|include|module)\b", re.MULTILINE)


def run(study: Path, args: Sequence[str] = ()) -> NoReturn:
    """Become Snakemake, so that signals and the exit code are its own."""
    command = command_line(study, args)
    os.chdir(study)
    with starting(study):
        os.execv(command[0], command)


def make_missing(study: Path) -> None:
    """Run the user's rules if a file that the study reads is missing, since they may make it."""
    from whymake.pipeline.request import Request  # `run` would wait for it in vain.

    snakefile = study / "Snakefile"
    if not (snakefile.is_file() and _OWN_RULES.search(snakefile.read_bytes())):
        return
    if Request.of(Layout(study), lambda file: [] if file.exists() else [str(file)]).made:
        command = command_line(study, ["source_files"])
        if subprocess.run(command, cwd=study, check=False).returncode:
            raise StudyError("The files that the study reads could not be made.")


def starting(study: Path) -> AbstractContextManager[None]:
    """A Snakemake started in this block hears no signal until it has loaded whymake's rules."""
    snakefile = study / "Snakefile"
    ours = not snakefile.exists() or b"workflow/main.smk" in snakefile.read_bytes()
    return signals.held() if ours else nullcontext()


def command_line(study: Path, args: Sequence[str]) -> list[str]:
    """A study with no Snakefile or profile of its own gets whymake's."""
    if not Layout(study).params.exists():
        raise StudyError(f"There is no params.yaml in `{study.resolve()}`. Run `whymake init`.")
    command = [sys.executable, "-P", "-m", "snakemake"]
    if not (study / "Snakefile").exists():
        command += ["--snakefile", str(asset("workflow/study.smk"))]
    if not (study / "profiles" / "default").exists():
        command += ["--workflow-profile", str(asset("profiles/default"))]
    return [*command, *args]
