"""The opening screen of a study with several outcomes or arms."""

from collections.abc import Iterator, Sequence

import pandas as pd

from whymake.report.blocks import Block, Bullets, Callout, Grid, Heading, Plot, View
from whymake.report.concerns import concerns
from whymake.report.decision.action import weighs_cost
from whymake.report.decision.risks import pooled, unchecked
from whymake.report.figures.plots import Line, forest, height
from whymake.report.figures.style import PRIMARY, panels
from whymake.report.headline import headline
from whymake.report.reading import own_row
from whymake.report.scale import Scale
from whymake.report.scorecard import decisions, has_scorecard, precision, scorecard
from whymake.report.wording import BADGES, comparison, whose
from whymake.spec.level import confidence
from whymake.spec.results import Answer
from whymake.spec.words import joined

Rows = Sequence[tuple[Answer, pd.Series]]

_SPELT_OUT = 3


def section(view: View) -> Iterator[Block]:
    parts = [(view.about(answer), answer) for answer in view.answers]
    rows = [(answer, own_row(part.findings, answer.estimator)) for part, answer in parts]
    scored = has_scorecard(view)
    yield from _scorecard(view) if scored else _verdicts(view, rows)
    if view.brief:
        gaps = (each.sentence for each in concerns(view, "not_evaluated") if each.gate)
        yield from (Callout(gap, "plain", "Not checked.") for gap in gaps)
    else:
        pairs = [(gap, answer) for part, answer in parts for gap in unchecked(part, answer)]
        yield from pooled(pairs, len(rows))
    sound = [(answer, row) for answer, row in rows if answer.verdict != "unreliable"]
    if scored and (grid := precision(view)):
        yield Heading("What the study could have found", 4)
        yield grid
    elif sound and not scored:
        yield _plot(view, sound)


def _scorecard(view: View) -> Iterator[Block]:
    """Where a cost decides, the variants' own decisions would only muddle it."""
    ruled = weighs_cost(view)
    yield scorecard(view, decided=not ruled)
    for word, order, reason in decisions(view):
        if not ruled or word == "stop":
            yield Callout(reason, BADGES[word][1], order)


def _verdicts(view: View, rows: Rows) -> Iterator[Block]:
    """For a study that does not say which way is good."""
    if len(rows) <= _SPELT_OUT:
        yield Bullets([headline(answer, view.settings) for answer in view.answers])
    yield _table(view, rows)
    if fragile := [comparison(answer) for answer, row in rows if _fragile(answer, row)]:
        yield Callout(
            f"Among {len(rows)} comparisons, one may clear the threshold by luck. Allowing for "
            f"that, the interval reaches the threshold for {joined(fragile)}.",
            "warn",
            "Could be chance.",
        )


def _fragile(answer: Answer, row: pd.Series) -> bool:
    decided = answer.verdict in ("above", "below")
    return decided and row["family_low"] <= answer.threshold <= row["family_high"]


def _arms(answers: Sequence[Answer]) -> tuple[list[str], str]:
    """A name for each contrast, and their heading, which takes a control that they all share."""
    controls, treated = zip(*(answer.compared.names for answer in answers), strict=True)
    if len(set(controls)) == 1:
        return list(treated), f"Arm, against {controls[0]}"
    return [answer.contrast for answer in answers], "Comparison"


def _table(view: View, rows: Rows) -> Grid:
    lines, (arms, against) = [], _arms([answer for answer, _ in rows])
    for (answer, row), arm in zip(rows, arms, strict=True):
        scale = Scale.of(answer, view.settings)
        unit = " pp" if scale.points else scale.unit
        effect, interval = scale.pair(row["estimate"], row["ci_low"], row["ci_high"])
        numbers = {
            "Effect": effect + unit,
            f"{confidence()} interval": interval,
            "Simultaneous": scale.interval(row["family_low"], row["family_high"]),
        }
        lines.append(
            {
                "Outcome": view.settings.report.labels.get(answer.outcome) or answer.outcome,
                against: arm,
                "Verdict": answer.verdict,
                **(dict.fromkeys(numbers, "–") if answer.verdict == "unreliable" else numbers),
                "Threshold": scale.threshold(answer.threshold) + unit,
            }
        )
    whom = joined(dict.fromkeys(whose(answer.estimand, view.settings) for answer, _ in rows))
    caption = (
        f"Average effects, {whom}. Each verdict rests on its own {confidence()} interval. The "
        f"simultaneous intervals are wider, so that they all hold together with {confidence()} "
        "confidence."
    )
    if any(Scale.of(answer).points for answer, _ in rows):
        caption += " pp: percentage points."
    table = pd.DataFrame(lines)
    return Grid(table if len(set(arms)) > 1 else table.drop(columns=against), caption)


def _plot(view: View, rows: Rows) -> Plot:
    lines: dict[str, list[Line]] = {}
    for answer, row in rows:
        outer = (row["family_low"], row["family_high"])
        estimate, low, high = row[["estimate", "ci_low", "ci_high"]]
        line = Line(answer.contrast, estimate, low, high, PRIMARY, outer=outer)
        lines.setdefault(answer.outcome, []).append(line)
    answers = {answer.outcome: answer for answer, _ in rows}
    tallest = height(max(map(len, lines.values())) + 1)
    figure, grid = panels(len(lines), 1, tallest)
    for axes, (outcome, answer) in zip(grid, answers.items(), strict=True):
        forest(axes, lines[outcome], Scale.of(answer, view.settings), answer.threshold)
    caption = f"Thick lines are {confidence()} intervals, and thin lines are the simultaneous ones."
    return Plot(figure, "overview", caption)
