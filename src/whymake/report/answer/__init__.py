"""The opening screen: the answer, the verdict, and what threatens them."""

from collections.abc import Iterator

from whymake.report.answer import overview, single
from whymake.report.blocks import Block, Details, Heading, View
from whymake.report.notebook import narrow
from whymake.report.wording import comparison


def section(view: View) -> Iterator[Block]:
    """For the whole run."""
    if len(view.answers) == 1:
        yield from single.section(narrow(view, view.answers[0]), view.answers[0])
        return
    yield from overview.section(view)
    yield Heading("Each comparison")
    for answer in view.answers:
        yield Details(comparison(answer), single.section(narrow(view, answer), answer))
