"""Printing to the terminal. Text is shown as typed, and is never read as markup."""

import io
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

# A column's name could otherwise move the cursor, or rewrite what was printed before it.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 1000
"""With no terminal there is no edge to wrap at, and a line stays whole for `grep`."""


class Styled(NamedTuple):
    """A cell of a table."""

    text: str
    style: str


def say(message: str = "", style: str = "", *, error: bool = False) -> None:
    _console(error).print(_text(message, style), soft_wrap=True)


def heading(title: str) -> None:
    say(f"\n{title}", "bold")


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    """Indented columns, of which none is cut short."""
    console = _console()
    if drawn := columns(rows, header, console):
        print(drawn, file=console.file)


def columns(
    rows: Iterable[Sequence[object]], header: Sequence[str] = (), console: Console | None = None
) -> str:
    """A table as text. With no console, it has no colours and no edge."""
    cells = [[_text(*c) if isinstance(c, Styled) else _text(str(c)) for c in row] for row in rows]
    if not cells:
        return ""
    grid = Table(box=None, show_header=bool(header), header_style="dim", pad_edge=False)
    for title in header or [""] * len(cells[0]):
        grid.add_column(_text(title), overflow="fold")
    for row in cells:
        grid.add_row(*row)
    console = console or Console(width=_PIPE_WIDTH, color_system=None, force_jupyter=False)
    with console.capture() as drawn:
        console.print(Padding(grid, (0, 0, 0, 2), expand=False))
    return "\n".join(line.rstrip() for line in drawn.get().splitlines())


def printable(message: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", message)


def _text(message: str, style: str = "") -> Text:
    return Text(printable(message), style)


def _console(error: bool = False) -> Console:
    console = Console(stderr=error)
    if isinstance(console.file, io.TextIOWrapper) and not console.encoding.startswith("utf"):
        console.file.reconfigure(errors="backslashreplace")  # A label may be in any script.
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console
