"""The chapter on further analyses: one table, one forest plot, and what went wrong in any."""

from collections.abc import Iterator, Sequence
from math import inf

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
from whymake.report.record import checks_table, without_sources
from whymake.report.scale import Scale
from whymake.report.wording import comparison, method_names, opening, whose
from whymake.spec.capabilities import ESTIMATORS, gates_of
from whymake.spec.level import confidence
from whymake.spec.load import as_yaml
from whymake.spec.results import Answer
from whymake.spec.words import count, joined

_MAIN = "Main analysis"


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
    """What all of them share with the main answer is said once, in the caption."""
    lines, headers = [], ("Effect", opening(wording.interval_name(found)), "Simultaneous")
    for each in found:
        answer, scale = each.answer, each.scale
        asked = {
            "Outcome": each.settings.report.labels.get(answer.outcome) or answer.outcome,
            "Comparison": answer.contrast or "–",
            "Whose": whose(answer.estimand, each.settings) if each.ran else "–",
            "Threshold": scale.threshold(answer.threshold) + " pp" * scale.points,
            "Level": confidence(answer.level),
        }
        figures = dict(zip(headers, each.figures, strict=True))
        lines.append(
            {"Analysis": each.name, "Verdict": each.word, **figures, "Rows": each.row["n"], **asked}
        )
    table, main = pd.DataFrame(lines), view.answers[0]
    ran = [each.answer for each in found if each.ran] + list(view.answers)
    keys = {"Outcome": "outcome", "Comparison": "contrast", "Whose": "estimand"}
    keys |= {"Threshold": "threshold", "Level": "level"}
    same = [title for title, key in keys.items() if len({getattr(a, key) for a in ran}) == 1]
    caption = [wording.allowance(found), "The main answer stands apart, and is not widened."]
    if "Threshold" in same:
        scale = Scale.of(main, view.settings)
        caption.append(f"The threshold is {scale.threshold(main.threshold)}{scale.unit}.")
    if any(each.scale.points for each in found):
        caption.append("pp: percentage points.")
    unwanted = same + ["Simultaneous"] * (len(found) == 1)
    return Grid(table.drop(columns=unwanted), " ".join(caption))


def _plot(view: View, sound: Sequence[Entry], several: bool) -> Plot:
    """A panel for each scale, since only effects in the same units can share an axis."""
    groups: dict[tuple[str, Scale], list[Entry]] = {}
    for each in sound:
        groups.setdefault((each.answer.contrast, each.scale), []).append(each)
    mains = {(a.contrast, Scale.of(a, view.settings)): a for a in view.answers}
    drawn = []
    for key, group in groups.items():
        lines = [Line(key[0])] * (len({contrast for contrast, _ in groups}) > 1)
        answers = [each.answer for each in group]
        if (main := mains.get(key)) and main.verdict != "unreliable":
            lines.append(_main_line(main))
            answers.append(main)
        for each in group:
            outer = (each.row["family_low"], each.row["family_high"]) if several else None
            lines.append(Line(each.name, each.row["estimate"], *each.ends, INK, outer=outer))
        thresholds = {answer.threshold for answer in answers}
        drawn.append((lines, key[1], thresholds.pop() if len(thresholds) == 1 else None))
    heights = [height(len(lines)) for lines, _, _ in drawn]
    ratios = [len(lines) for lines, _, _ in drawn]
    figure, grid = panels(len(drawn), 1, sum(heights) / len(drawn), height_ratios=ratios)
    for axes, panel in zip(grid, drawn, strict=True):
        forest(axes, *panel)
    caption = "Thick lines are the intervals on which verdicts rest"
    caption += ", and thin lines are the simultaneous ones." if several else "."
    if len(sound) < len(view.findings["analyses"]):
        caption += " Unreliable answers are not drawn."
    return Plot(figure, "analyses", caption)


def _main_line(main: Answer) -> Line:
    assert main.estimate is not None
    low = -inf if main.ci_low is None else main.ci_low
    high = inf if main.ci_high is None else main.ci_high
    return Line(_MAIN, main.estimate, low, high, PRIMARY, bold=True)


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
            basis += f", on {count(int(each.row['n']), 'row')}"
        yield Text(f"{basis}{adjusted and f', adjusting for {adjusted}'}. {each.row['note']}")
        rows = mine["analysis_estimates"].query("adjustment != 'everything'")
        if len(rows) > 1:
            table = {
                "Method": [ESTIMATORS[name].title for name in rows["estimator"]],
                "Estimate": each.scale.estimates(rows),
                "Note": rows["note"],
            }
            yield Grid.of(table, "Only the primary method gives the answer.")
        checks = mine.where(estimator=answer.estimator)["analysis_checks"]
        gates = [gate.name for gate in gates_of(answer.estimator)]
        yield Grid(checks_table(checks.assign(gate=checks["check"].isin(gates))))
    yield Bullets(list(dict.fromkeys(findings["analysis_notices"]["message"])))
