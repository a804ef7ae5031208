"""The opening screen of the scenarios, and of the changes."""

from collections.abc import Iterator, Sequence

from whymake.report.blocks import Block, Bullets, Callout, Heading, Text
from whymake.report.scenarios.statement import Statement


def opening(
    statements: Sequence[Statement], assumption: str, doubts: Sequence[str] = ()
) -> Iterator[Block]:
    for each in statements:
        if statements[1:]:
            yield Heading(f"`{each.name}`", 4)
        yield Callout(each.veto or each.worth, each.tone, each.lead)
        yield Text(each.headline)
        if each.details:
            yield Bullets(each.details)
        yield from (Callout(message, "warn", "Warning.") for message in each.warnings)
    if any(not each.veto for each in statements):
        yield from (Callout(message, "warn", "Warning.") for message in doubts)
        yield Callout(assumption, "plain", "Main risk.")
