"""The opening screen of one outcome and contrast."""

from collections.abc import Iterator

from whymake.report.answer import ratios
from whymake.report.answer.comparison import side_by_side
from whymake.report.answer.threats import MOST, threats, unchecked
from whymake.report.blocks import Block, Bullets, Callout, Heading, Text, View
from whymake.report.headline import headline, ruling
from whymake.report.markup import BADGES
from whymake.report.reading import own_row
from whymake.report.wording import joined, method_names
from whymake.spec.errors import listing
from whymake.spec.results import Answer
from whymake.spec.words import count


def section(view: View, answer: Answer) -> Iterator[Block]:
    row = own_row(view.findings, answer.estimator)
    yield Text(headline(answer, view.settings), "lead")
    title, reason = ruling(answer)
    if row["status"] != "ok":
        reason = f"{reason} {row['note']}"
    yield Callout(reason, BADGES[answer.verdict][1], title)
    if found := threats(view, answer):
        yield Heading("What went wrong" if answer.failed else "What most threatens it", 4)
        yield Bullets(found[:MOST])
    for sentence in unchecked(view, answer):
        yield Callout(sentence, "plain", "Not checked.")
    yield from side_by_side(view, answer)
    if answer.verdict != "unreliable":
        yield from ratios.section(view, answer)
        adjusted = (
            f", adjusting for {listing(answer.adjusted_for, 12)}" if answer.adjusted_for else ""
        )
        method = method_names([answer.estimator])
        basis = f"Method: {method}, on {count(int(row['n']), 'row')}{adjusted}."
        yield Text(" ".join(filter(None, [basis, row["note"], _losses(view)])), "small")


def _losses(view: View) -> str:
    if "attrition" not in view.findings:
        return ""
    lost = view.findings["attrition"].groupby("reason", sort=False)["removed"].sum()
    parts = [f"{count(int(n), 'row')} ({reason})" for reason, n in lost.items() if n]
    return f"Not used: {joined(parts, most=3)}." if parts else ""
