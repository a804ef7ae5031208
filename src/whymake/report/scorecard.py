"""The scorecard and the decisions, for the report and the terminal. Draws nothing."""

from collections.abc import Iterator, Sequence
from math import isfinite, isnan
from typing import Any

import pandas as pd

from whymake.report.blocks import Grid, Metric, Score, Scorecard, View
from whymake.report.reading import own_row, signed_outcome
from whymake.report.scale import Scale
from whymake.report.wording import BADGES, opening, whose
from whymake.spec.contrasts import INDICATOR, PER_UNIT
from whymake.spec.level import confidence
from whymake.spec.results import POWER, Answer
from whymake.spec.words import joined, number

Cells = Sequence[tuple[Answer, Any]]
"""Answers, each with its row of the table `scorecard`."""

BEFORE_COST = "This is before the treatment's cost."

_ROLES = ("goal", "guardrail", "secondary")
_TELL = "tell an effect as large as the threshold from none"
_MARKS = {"better": "✓ ", "worse": "✗ ", "breached": "✗ "}


def has_scorecard(view: View) -> bool:
    """One comparison needs none, and results from before there were any have none."""
    return len(view.answers) > 1 and "scorecard" in view.findings


def scorecard(view: View, *, decided: bool = True) -> Scorecard:
    cells, names = _cells(view), _variants(view)
    words = view.findings["decisions"].set_index("contrast")["decision"]
    metrics = []
    for outcome in dict.fromkeys(answer.outcome for answer, _ in cells):
        own = {answer.contrast: (answer, row) for answer, row in cells if answer.outcome == outcome}
        first = next(iter(own.values()))[0]
        scores = [
            _score(view, *own[contrast]) if contrast in own else Score("No answer", "plain")
            for contrast in names
        ]
        metrics.append(Metric(_name(view, first), _aim(view, first), scores, _decides(first)))
    heads = {name: words.get(contrast, "") * decided for contrast, name in names.items()}
    return Scorecard(heads, metrics, _caption(view, cells))


def _variants(view: View) -> dict[str, str]:
    """A name for each contrast: its treated arm, or the treatment if that is given or not."""
    contrasts = dict.fromkeys(answer.compared for answer in view.answers)
    question = view.settings.question
    if list(contrasts) == [INDICATOR] and question and (column := question.treatment):
        return {INDICATOR.label: view.settings.report.labels.get(column) or column}
    return {each.label: each.label if each.per_unit else each.names[1] for each in contrasts}


def advice(view: View) -> str:
    """Every decision in a sentence or three."""
    table, names = view.findings["decisions"], _subjects(view)
    sentences = [
        f"{word.capitalize()} {joined(names[contrast] for contrast in chosen)}."
        for word in ("ship", "stop", "hold")
        if len(chosen := table["contrast"][table["decision"] == word])
    ]
    return " ".join(sentences)


def decisions(view: View) -> Iterator[tuple[str, str, str]]:
    """Each decision, then as an order, then its reason in the reader's names."""
    names = _subjects(view)
    for row in view.findings["decisions"].itertuples():
        word, reason = str(row.decision), str(row.reason)
        for column, label in view.settings.report.labels.items():
            reason = reason.replace(f"`{column}`", label or f"`{column}`")
        yield word, f"{word.capitalize()} {names[str(row.contrast)]}.", reason


def precision(view: View) -> Grid | None:
    """For the inconclusive comparisons, what the study could have found."""
    names, lines, needed = _variants(view), [], f"{opening(view.noun.plural)} needed"
    for answer, row in _inconclusive(view):
        scale = Scale.of(answer, view.settings)
        lines.append(
            {
                "Outcome": _name(view, answer),
                "Variant": names[answer.contrast],
                "Detectable effect": "±" + _rounded(row.detectable * scale.factor) + scale.symbol,
                needed: _rows_needed(view, answer, row),
            }
        )
    if not lines:
        return None
    caption = (
        f"The minimum detectable effect: an effect this far from the threshold would be found "
        f"{POWER:.0%} of the time, and a smaller one is easily missed."
    )
    table = pd.DataFrame(lines)
    if (table[needed] == "–").all():
        del table[needed]
    else:
        caption += (
            f" The {needed.lower()} count the variant and its control together. So many would "
            f"{_TELL}."
        )
    return Grid(table if len(names) > 1 else table.drop(columns="Variant"), caption)


def precision_sentence(view: View) -> str:
    """The same, for a study of one comparison."""
    for answer, row in _inconclusive(view):
        scale, needed = Scale.of(answer, view.settings), _rows_needed(view, answer, row)
        size = _rounded(row.detectable * scale.factor) + scale.unit
        rows = "" if needed == "–" else f" {opening(view.noun.plural)} needed to {_TELL}: {needed}."
        return (
            f"With {POWER:.0%} power, the smallest effect that the study could have found is "
            f"{size}{' beyond the threshold' * bool(answer.threshold)}.{rows}"
        )
    return ""


def _cells(view: View) -> Cells:
    """Goals first, then guardrails."""
    rows = {(row.outcome, row.contrast): row for row in view.findings["scorecard"].itertuples()}
    answers = sorted(view.answers, key=lambda answer: _ROLES.index(answer.role))
    return [(a, rows[key]) for a in answers if (key := (a.outcome, a.contrast)) in rows]


def _inconclusive(view: View) -> Cells:
    cells = _cells(view)
    return [(a, r) for a, r in cells if r.standing == "inconclusive" and isfinite(r.detectable)]


def _decides(answer: Answer) -> bool:
    return answer.role != "secondary"


def _subjects(view: View) -> dict[str, str]:
    """What each decision is about."""
    names, labels = _variants(view), view.settings.report.labels.values()
    return {contrast: name if name in labels else f"`{name}`" for contrast, name in names.items()}


def _name(view: View, answer: Answer) -> str:
    return view.settings.report.labels.get(answer.outcome) or answer.outcome


def _signed(text: str) -> str:
    return text if text.startswith("−") or not text.strip("0.") else f"+{text}"


def _rounded(value: float) -> str:
    """A figure for planning, of which only two digits mean anything."""
    return number(float(f"{value:.2g}"), 2)


def _aim(view: View, answer: Answer) -> str:
    scale = Scale.of(answer, view.settings)
    limit = _signed(scale.threshold(answer.threshold)) + scale.symbol
    if answer.better is None:
        return f"{answer.role} · threshold {limit}"
    if answer.role == "guardrail":
        return f"guardrail · must stay {'above' if answer.better == 'higher' else 'below'} {limit}"
    assumed = view.settings.aims[answer.outcome].assumed
    parts = [answer.role, f"{answer.better} is {'taken to be ' * assumed}better"]
    return " · ".join(parts + [f"threshold {limit}"] * bool(answer.threshold))


def _score(view: View, answer: Answer, row: Any) -> Score:
    word, tone = BADGES[row.standing]
    if row.standing == "unreliable":
        return Score(word, tone)
    if row.standing == "inconclusive":
        word, tone = ("Not cleared", "warn") if answer.role == "guardrail" else (word, "plain")
    elif row.standing == "cleared":
        tone = "firm"
    scale = Scale.of(answer, view.settings)
    effect, interval = scale.pair(row.estimate, row.low, row.high)
    word = _MARKS.get(row.standing, "") + word
    return Score(word, tone, _signed(effect) + scale.symbol, interval, _lift(view, answer))


def _lift(view: View, answer: Answer) -> str:
    """An absolute effect, as a share of the mean without the treatment."""
    own = view.findings.where(
        outcome=answer.outcome, contrast=answer.contrast, estimator=answer.estimator
    )
    lifts = own["ratios"][own["ratios"]["measure"] == "lift_percent"]["estimate"].dropna()
    if answer.scale == "relative" or lifts.empty or signed_outcome(own):
        return ""
    return f"lift {_signed(_rounded(lifts.iloc[0]))}%"


def _rows_needed(view: View, answer: Answer, row: Any) -> str:
    if isnan(row.rows_needed):
        return "–"
    own = view.findings.where(outcome=answer.outcome, contrast=answer.contrast)
    times = row.rows_needed / own_row(own, answer.estimator)["n"]
    return f"{_rounded(row.rows_needed)} ({_rounded(times)}×)" if times > 1 else "no more"


def _caption(view: View, cells: Cells) -> str:
    answers = [answer for answer, _ in cells]
    controls = {a.compared.names[0] for a in answers if a.compared not in (INDICATOR, PER_UNIT)}
    against = f" against `{min(controls)}`" if len(controls) == 1 else ""
    whom = joined(dict.fromkeys(whose(answer.estimand, view.settings) for answer in answers))
    sentences = [f"Effects{against}, {whom}, with {confidence(view.settings.level)} intervals."]
    if view.settings.heterogeneity and view.settings.heterogeneity.cost:
        sentences.append(BEFORE_COST)
    if any(row.high > (a.ci_high or 0) or row.low < (a.ci_low or 0) for a, row in cells):
        sentences.append(
            "Testing several at once makes a fluke likelier, so the intervals of goals and "
            "guardrails are widened (Bonferroni)."
        )
    if any(answer.role == "guardrail" for answer in answers):
        sentences.append("A cleared guardrail is no worse than can be tolerated; that is no gain.")
    if not all(map(_decides, answers)):
        sentences.append("Secondary outcomes decide nothing, and among many, one may be chance.")
    if any(Scale.of(answer).symbol == " pp" for answer in answers):
        sentences.append("pp: percentage points.")
    return " ".join(sentences)
