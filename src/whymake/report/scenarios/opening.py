"""The opening screen of the scenarios, and of the changes."""

from collections.abc import Iterator, Sequence

from whymake.report.blocks import Block, Bullets, Callout, Heading, View
from whymake.report.scenarios.statement import Statement


def opening(view: View, statements: Sequence[Statement], assumption: str) -> Iterator[Block]:
    """The same parts as a question's decision, which outranks these if there is one."""
    for place, each in enumerate(statements):
        if statements[1:]:
            yield Heading(f"`{each.name}`", 4)
        text = f"{each.headline} {each.veto}".strip()
        yield Callout(text, each.tone, each.lead, lead=not (view.answers or place))
        if each.details:
            yield Bullets(each.details)
        if each.worth:
            yield Callout(each.worth, "plain", "What it is worth.")
        yield from (Callout(message, "warn", title) for title, message in each.risks)
    if sound := [each for each in statements if not each.veto]:
        title = "An assumption." if any(each.risks for each in sound) else "Main risk."
        yield Callout(assumption, "plain", title)
