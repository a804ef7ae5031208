"""The report's opening screen, as a piece of HTML for a notebook to show."""

import re
from collections.abc import Iterator

from whymake.report import answer
from whymake.report.blocks import Block, Bullets, Details, Heading, View
from whymake.report.changes.chapter import summary as what_changed
from whymake.report.further import chapter
from whymake.report.headline import title
from whymake.report.markup import stylesheet
from whymake.report.notebook import Report
from whymake.report.scenarios import changes
from whymake.spec.folder import Run

_PIXELS_PER_REM = 15
"""A notebook's own `rem` is anything from 10 to 16 pixels."""

# The class is repeated to outrank the notebook's rules, which `revert` then undoes.
_STYLE = """.whymake.whymake.whymake {{
  all: initial; display: block; box-sizing: border-box; max-width: 52rem; padding: .9rem 1.1rem;
  color: var(--ink); background: #fff; font: 1rem/1.55 var(--sans); overflow-wrap: break-word;
  * {{ all: revert; color: inherit; }}
{page}
  > :first-child {{ margin-top: 0; color: var(--soft); }}
}}"""


def opening_screen(run: Run) -> str:
    """It needs no network or script, and its styles reach nothing outside it."""
    body = "".join(piece.html for piece in Report(run).draw(_section, per="run"))
    # Jupyter would typeset a name such as `$x$`.
    return (
        f'<div class="whymake tex2jax_ignore mathjax_ignore">{body}</div><style>{_style()}</style>'
    )


def _section(view: View) -> Iterator[Block]:
    yield Heading(title(view.settings), 4)
    if view.answers:
        yield from answer.section(view)
    if view.further:
        yield Heading("Further analyses")
        yield from chapter.summary(view)
    if view.settings.scenarios:
        yield Heading("What if")
        yield from changes.summary(view)
    if view.settings.changes:
        yield Heading("What changed")
        yield from what_changed(view)
    if notices := list(dict.fromkeys(view.findings["notices"]["message"])):
        yield Details("What was assumed or done to the table", [Bullets(notices)])


def _style() -> str:
    """The page's rules, nested in one. Those for `body`, `nav` and the like then match nothing."""
    style = _STYLE.format(page=stylesheet().replace(":root", "&"))
    return re.sub(r"([\d.]+)rem\b", lambda size: f"{float(size[1]) * _PIXELS_PER_REM:g}px", style)
