"""The chapter on further analyses: one table, one forest plot, and what went wrong in any."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from whymake.report.blocks import (
    Block,
    Bullets,
    Callout,
    Code,
    Details,
    Grid,
    Heading,
    Plot,
    Text,
    View,
)
from whymake.report.figures.plots import Line, forest, height
from whymake.report.figures.style import INK, PRIMARY, panels
from whymake.report.further import wording
from whymake.report.further.wording import Entry, entries, label
from whymake.report.reading import rows_of
from whymake.report.record import checks_table, without_sources
from whymake.report.scale import Scale
from whymake.report.wording import comparison, method_names, opening, whose
from whymake.spec.capabilities import ESTIMATORS, gates_of
from whymake.spec.level import confidence
from whymake.spec.load import as_yaml
from whymake.spec.results import Answer
from whymake.spec.words import joined

_MAIN = "Main analysis"
_ASKED = ("Outcome", "Contrast", "Threshold", "Estimand", "Level")


def summary(view: View) -> Iterator[Block]:
    """For the whole run."""
    found = entries(view.further, view.findings, view.settings)
    yield Text(wording.tally(found), "lead")
    yield _table(view, found)
    if fragile := wording.chance(found):
        yield Callout(fragile, "warn", "Could be chance.")
    if len(found) > 1:
        tested = wording.differences(view.findings, view.settings)
        yield Callout(" ".join([*tested, wording.NO_COMPARISON]), "plain", "Do they differ?")
    if sound := [each for each in found if each.sound]:
        yield _plot(view, sound, several=len(found) > 1)
    said = [
        f"{label(each, found)}{'' if each.ran else ' could not be run'}. {why}"
        for each in found
        for why in wording.problems(each, view.findings)
    ]
    if said:
        yield Heading("What went wrong", 4)
        yield Bullets(list(dict.fromkeys(said)))
    yield from (Callout(gap, "plain", "Not checked.") for gap in wording.unchecked(found))


def details(view: View) -> Iterator[Block]:
    """For the whole run: what each analysis changed, did and checked."""
    found = entries(view.further, view.findings, view.settings)
    yield Heading("Each analysis")
    for name in view.further:
        yield Details(name, _one(view, [each for each in found if each.name == name]))


def _table(view: View, found: Sequence[Entry]) -> Grid:
    """A column in which all agree with the main answer is left out."""
    lines = []
    for each in found:
        answer, (effect, interval, simultaneous) = each.answer, each.figures
        lines.append(
            {
                "Analysis": each.name,
                "Outcome": each.settings.report.labels.get(answer.outcome) or answer.outcome,
                "Contrast": answer.contrast or "–",
                "Verdict": each.word,
                "Effect": effect,
                opening(wording.interval_name(found)): interval,
                "Simultaneous": simultaneous,
                "Rows": each.row["n"],
                "Threshold": each.scale.threshold(answer.threshold) + each.scale.symbol,
                "Estimand": answer.estimand.replace("_", " ") or "–",
                "Level": confidence(answer.level),
            }
        )
    asked = [*view.answers, *(each.answer for each in found if each.ran)]
    same = [key for key in _ASKED if len({getattr(a, key.lower()) for a in asked}) == 1]
    caption = [wording.allowance(found), "The main answer's interval is left as it is."]
    if "Threshold" in same:
        scale = Scale.of(asked[0], view.settings)
        caption.append(f"The threshold is {scale.threshold(asked[0].threshold)}{scale.unit}.")
    if "Estimand" not in same:
        words = {e.answer.estimand: whose(e.answer.estimand, e.settings) for e in found if e.ran}
        caption += [f"{key.replace('_', ' ')}: {meaning}." for key, meaning in words.items()]
    if any(each.scale.points for each in found):
        caption.append("pp: percentage points.")
    unwanted = same + ["Simultaneous"] * (len(found) == 1)
    return Grid(pd.DataFrame(lines).drop(columns=unwanted), " ".join(caption))


def _plot(view: View, sound: Sequence[Entry], several: bool) -> Plot:
    """A panel for each scale, since only effects in the same units can share an axis."""
    groups: dict[Scale, list[tuple[Answer, Line]]] = {}
    compared = {(each.scale, each.answer.contrast) for each in sound}
    for main in view.answers:
        scale = Scale.of(main, view.settings)
        if main.estimate is not None and main.verdict != "unreliable":
            line = Line(_MAIN, main.estimate, *main.ends, PRIMARY, bold=True)
            if (scale, main.contrast) in compared:
                groups.setdefault(scale, []).append((main, line))
    for each in sound:
        outer = (each.row["family_low"], each.row["family_high"]) if several else None
        line = Line(each.name, each.row["estimate"], *each.answer.ends, INK, outer=outer)
        groups.setdefault(each.scale, []).append((each.answer, line))
    headed = len({contrast for _, contrast in compared}) > 1
    drawn = [_lines(group, headed) for group in groups.values()]
    size = sum(height(len(lines)) for lines in drawn) / len(drawn)
    figure, grid = panels(len(drawn), 1, size, height_ratios=list(map(len, drawn)))
    for axes, lines, (scale, group) in zip(grid, drawn, groups.items(), strict=True):
        thresholds = {answer.threshold for answer, _ in group}
        forest(axes, lines, scale, thresholds.pop() if len(thresholds) == 1 else None)
    caption = "Thick lines are the intervals on which verdicts rest"
    caption += ", and thin lines are the simultaneous ones." if several else "."
    if len(sound) < len(view.findings["analyses"]):
        caption += " Unreliable answers are not drawn."
    return Plot(figure, "analyses", caption)


def _lines(group: Sequence[tuple[Answer, Line]], headed: bool) -> list[Line]:
    """Contrast by contrast, each under its name if they are `headed`."""
    lines: dict[str, list[Line]] = {}
    for answer, line in group:
        lines.setdefault(answer.contrast, [Line(answer.contrast)] * headed).append(line)
    return [line for each in lines.values() for line in each]


def _one(view: View, own: Sequence[Entry]) -> Iterator[Block]:
    first = own[0]
    changes = view.settings.analyses.get(first.name, {"data": {"where": first.row["where"]}})
    yield Code(as_yaml(without_sources(changes)))
    findings = view.findings.where(analysis=first.name)
    if not first.ran:
        yield Callout(first.row["note"], "bad", "It could not be run.")
        return
    for each in own:
        answer = each.answer
        if own[1:]:
            yield Heading(comparison(answer), 4)
        mine = findings.where(outcome=answer.outcome, contrast=answer.contrast)
        adjusted = joined(f"`{name}`" for name in answer.adjusted_for)
        basis = f"Method: {method_names([answer.estimator])}"
        if pd.notna(each.row["n"]):
            basis += f", on {rows_of(view, each.row['n'])}"
        yield Text(f"{basis}{adjusted and f', adjusting for {adjusted}'}. {each.row['note']}")
        rows = mine["analysis_estimates"].query("adjustment != 'everything'")
        if len(rows) > 1 and each.sound:
            table = {
                "Method": [ESTIMATORS[name].title for name in rows["estimator"]],
                "Estimate": each.scale.estimates(rows),
                "Note": rows["note"],
            }
            yield Grid.of(table, "Only the primary method gives the answer.")
        checks = mine.where(estimator=answer.estimator)["analysis_checks"]
        gates = [gate.name for gate in gates_of(answer.estimator)]
        checks = checks.assign(gate=checks["check"].isin(gates))
        yield checks_table(checks, replace(view, answer=answer))
    yield Bullets(list(dict.fromkeys(findings["analysis_notices"]["message"])))
