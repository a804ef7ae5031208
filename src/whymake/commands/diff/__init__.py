"""What `whymake diff` prints: what differs between two runs, and why."""

from collections.abc import Sequence
from pathlib import Path

from whymake.commands.diff import comparison
from whymake.commands.diff.comparison import Difference, Paired, ResultValue, compare
from whymake.commands.diff.revisions import find
from whymake.pipeline.console import heading, say, table
from whymake.spec.words import number

_ABSENT = "–"


def diff(study: Path, first: str, second: str) -> None:
    show(compare(find(first, study), find(second, study)), (first, second))


def show(difference: Difference, names: tuple[str, str], *, every_table: bool = False) -> None:
    """Causes first, then effects. `names` head the two runs' columns."""
    if changes := difference.changes:
        heading("What changed")
        rows = ((*c.labels, c.before or _ABSENT, c.after or _ABSENT) for c in changes)
        table(rows, ("", "", *names))
    touched, untouched = difference.steps
    if touched:
        _lists("Steps", touched=touched, untouched=untouched)
    if not difference.same:
        _results("Decisions", difference.pairs(comparison.decisions), names, sized=False)
        _results("Answers", difference.pairs(comparison.answers), names)
        _results("Further analyses", difference.pairs(comparison.analyses), names)
        _results("Estimates", difference.pairs(comparison.estimates), names)
        _results("Scenarios", difference.pairs(comparison.scenarios), names)
        _results("Changes", difference.pairs(comparison.changes), names)
        _results("Checks", difference.checks, names, sized=False)
    gaps = difference.tables
    if every_table:
        heading("Tables")
        table((name, f"differs: {gap}" if gap else "identical") for name, gap in gaps.items())
    elif differing := [name for name in gaps if gaps[name]]:
        _lists("Tables", differ=differing, identical=[name for name in gaps if not gaps[name]])
    say(f"\n{difference.cause}", "bold green" if difference.same else "bold")


def _lists(title: str, **lists: Sequence[str]) -> None:
    heading(title)
    table((label, ", ".join(names) or "none") for label, names in lists.items())


def _results(
    title: str, pairs: Sequence[Paired[ResultValue]], names: Sequence[str], sized: bool = True
) -> None:
    if not pairs:
        return
    # An outcome or contrast that every row shares is said once, in the heading.
    first = pairs[0].labels
    shared = [i for i, label in enumerate(first[:2]) if all(p.labels[i] == label for p in pairs)]
    own = [i for i in range(len(first)) if i not in shared]
    heading(f"{title}: {', '.join(first[i] for i in shared)}" if shared else title)
    rows = []
    for pair in pairs:
        cells = [_reading(pair.before), _reading(pair.after), *[_shift(pair)] * sized]
        rows.append([*(pair.labels[i] for i in own), *cells])
    table(rows, [*[""] * len(own), *names, *["change"] * sized])


def _reading(reading: ResultValue | None) -> str:
    if reading is None:
        return _ABSENT
    value, low, high = (_ABSENT if each is None else number(each) for each in reading.interval)
    return reading.word if value == _ABSENT else f"{value} [{low}, {high}] {reading.word}"


def _shift(pair: Paired[ResultValue]) -> str:
    old, new = (each.interval[0] if each else None for each in (pair.before, pair.after))
    if old is None or new is None:
        return ""
    return "none" if new == old else "+" * (new > old) + number(new - old)
