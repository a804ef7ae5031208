"""Calling git."""

import os
import shutil
import subprocess
from pathlib import Path

from whymake.spec.errors import StudyError


def git(folder: Path, *arguments: str, check: bool = True, **environment: str) -> str:
    """What git prints. Without `check`, a failure gives no text instead of an error."""
    if shutil.which("git") is None:
        if check:
            raise StudyError("This needs git, which is not installed.")
        return ""
    done = subprocess.run(
        ["git", *arguments],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        errors="surrogateescape",
    )
    if done.returncode and check:
        raise StudyError(f"git failed: {done.stderr.strip() or done.stdout.strip()}")
    return "" if done.returncode else done.stdout.strip()
