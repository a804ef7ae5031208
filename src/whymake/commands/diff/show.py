"""Printing a comparison."""

from collections.abc import Sequence

from whymake.commands.diff import Difference
from whymake.commands.diff.inputs import ABSENT
from whymake.commands.diff.outputs import ChangedResult, ResultValue
from whymake.pipeline.console import heading, say, table
from whymake.spec.words import number


def show(difference: Difference, names: tuple[str, str], *, every_table: bool = False) -> None:
    """Causes first, then effects. `names` head the two runs' columns."""
    if difference.changes:
        heading("What changed")
        rows = ((c.topic, c.name, c.before, c.after) for c in difference.changes)
        table(rows, ("", "", *names))
    if difference.touched:
        heading("Steps")
        _lists(touched=difference.touched, untouched=difference.untouched)
    if not difference.same:
        _moves("Answers", difference.answers, names)
        _moves("Estimates", difference.estimates, names)
        _moves("Scenarios", difference.scenarios, names)
        _moves("Checks", difference.checks, names, sized=False)
    gaps = difference.tables
    if every_table:
        heading("Tables")
        table((name, f"differs: {gap}" if gap else "identical") for name, gap in gaps.items())
    elif not difference.same:
        heading("Tables")
        differing = [name for name in gaps if gaps[name]]
        _lists(differ=differing, identical=[name for name in gaps if name not in differing])
    say(f"\n{difference.cause}", "bold green" if difference.same else "bold")


def _lists(**lists: Sequence[str]) -> None:
    table((title, ", ".join(names) or "none") for title, names in lists.items())


def _moves(
    title: str, moves: Sequence[ChangedResult], names: Sequence[str], sized: bool = True
) -> None:
    if not moves:
        return
    # An outcome or contrast that every row shares is said once, in the heading.
    shared = [len(set(column)) == 1 for column in zip(*(m.labels for m in moves), strict=True)]
    shared[2:] = [False] * len(shared[2:])
    common = ", ".join(label for label, once in zip(moves[0].labels, shared, strict=True) if once)
    heading(f"{title}: {common}" if common else title)
    rows = []
    for move in moves:
        labels = [label for label, once in zip(move.labels, shared, strict=True) if not once]
        shift = [_shift(move)] if sized else []
        rows.append([*labels, _reading(move.before), _reading(move.after), *shift])
    table(rows, [*[""] * shared.count(False), *names, *(["change"] if sized else [])])


def _reading(reading: ResultValue | None) -> str:
    if reading is None:
        return ABSENT
    value, low, high = (ABSENT if each is None else number(each) for each in reading.interval)
    return reading.word if value == ABSENT else f"{value} [{low}, {high}] {reading.word}"


def _shift(move: ChangedResult) -> str:
    if move.shift is None:
        return ""
    return "+" * (move.shift > 0) + number(move.shift) if move.shift else "none"
