"""Keeping the table, the results and the working files out of git, in every clone."""

import re
from itertools import takewhile

from whymake.commands.init.draft import TEMPLATES


def ignoring(gitignore: bytes, table: str | None) -> bytes:
    """A .gitignore, followed by those of whymake's patterns that it lacks."""
    text = (TEMPLATES / "gitignore").read_text(encoding="utf-8")
    if table:
        literal = re.sub(r"[\\*?\[ ]", r"\\\g<0>", table)
        text += f"\n# The study's table, which DVC keeps\n/{literal}\n"
    # A line with `!` may undo any pattern above it.
    last = takewhile(lambda line: not line.startswith(b"!"), reversed(gitignore.splitlines()))
    present = {line.removeprefix(b"/") for line in last}
    blocks = [gitignore if gitignore.endswith(b"\n") else gitignore + b"\n"] if gitignore else []
    added = []
    for comment, *patterns in map(bytes.splitlines, text.encode().split(b"\n\n")):
        if lacking := [line for line in patterns if line.removeprefix(b"/") not in present]:
            added.append(b"\n".join([comment, *lacking, b""]))
    return b"\n".join([*blocks, *added]) if added else gitignore
