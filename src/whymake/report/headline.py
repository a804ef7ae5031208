"""The answer in words, for the report and the terminal. Quick to import."""

from collections import Counter
from collections.abc import Sequence
from math import inf

from whymake.report.nouns import noun, singular
from whymake.report.scale import Scale, exact
from whymake.report.wording import check_names, opening, whose
from whymake.spec.aims import Standing
from whymake.spec.contrasts import INDICATOR
from whymake.spec.level import confidence
from whymake.spec.outcomes import BINARY, DURATIONS, RATIO
from whymake.spec.results import Answer, Verdict
from whymake.spec.settings.study import Settings
from whymake.spec.words import joined

_STANDINGS = {
    "cleared": "No worse than the threshold allows.",
    "short": "Falls short of the threshold.",
    "worse": "Worse.",
    "breached": "Guardrail breached.",
}
_TALLY: dict[Verdict, str] = {
    "above": "above the threshold",
    "below": "below the threshold",
    "inconclusive": "inconclusive",
    "unreliable": "unreliable",
}


def title(settings: Settings) -> str:
    if settings.report.title or settings.question is None:
        moved = joined(dict.fromkeys(f"`{each.of}`" for each in settings.changes.values()), most=4)
        return settings.report.title or (
            "What-if scenarios" if settings.scenarios else f"What moved {moved}"
        )
    outcomes = joined((named(name, settings) for name in settings.question.outcome), most=4)
    return f"The effect of {treatment(settings)} on {outcomes}"


def headline(answer: Answer, settings: Settings) -> str:
    """The answer in a sentence. An unreliable estimate is not quoted."""
    cause, scale = _cause(answer, settings), Scale.of(answer, settings)
    target = _target(answer, settings)
    if answer.verdict == "unreliable" or answer.estimate is None:
        return f"This study gives no reliable answer on how {cause} changes {target}."
    low = -inf if answer.ci_low is None else answer.ci_low
    high = inf if answer.ci_high is None else answer.ci_high
    if low <= 0 <= high:
        size, interval = scale.pair(answer.estimate, low, high)
        finding = f"may raise or lower {target}: the estimate is {size}{scale.unit}"
    else:
        verb, sign = ("lowers", -1) if high < 0 else ("raises", 1)
        size, interval = scale.pair(sign * answer.estimate, *sorted([sign * low, sign * high]))
        finding = f"{verb} {target} by an estimated {size}{scale.unit}"
        if scale.relative:
            finding += " of what it would have been" * (answer.kind == BINARY)
        elif answer.kind != RATIO:
            finding += f" {_average(settings)}"
    if scale.relative:
        interval = interval.replace(" to ", "% to ") + "%"
    finding += f" ({confidence(answer.level)} interval {interval})"
    return f"{opening(whose(answer.estimand, settings))}, {cause} {finding}."


def threshold_name(answer: Answer, settings: Settings | None) -> str:
    given = settings.report.threshold if settings else None
    return (given.get(answer.outcome) if isinstance(given, dict) else given) or "the threshold"


def threshold_size(answer: Answer, settings: Settings | None) -> str:
    scale = Scale.of(answer, settings)
    size = scale.threshold(answer.threshold)
    return size + (singular(scale.unit) if size.lstrip("−") == "1" else scale.unit)


def the_threshold(answer: Answer, settings: Settings | None = None) -> str:
    return f"{threshold_name(answer, settings)} of {threshold_size(answer, settings)}"


def tally(answers: Sequence[Answer]) -> str:
    """The verdicts of several comparisons in a sentence."""
    counts = Counter(answer.verdict for answer in answers)
    if len(counts) == 1:
        every = "both" if len(answers) == 2 else f"all {len(answers)}"
        return f"In {every} comparisons, the estimated effect is {_TALLY[answers[0].verdict]}."
    found = [
        f"{counts[verdict]} {'is' if counts[verdict] == 1 else 'are'} {words}"
        for verdict, words in _TALLY.items()
        if verdict in counts
    ]
    return f"Of {len(answers)} estimated effects, {joined(found)}."


def standing(answer: Answer, settings: Settings | None) -> Standing:
    """The verdict, read as good or bad only if the settings say what the outcome is for."""
    given = settings.outcomes.get(answer.outcome) if settings else None
    return answer.standing if given and (given.better or given.role) else answer.verdict


def ruling(answer: Answer, settings: Settings | None = None) -> tuple[str, str]:
    """The verdict in a few words, and its grounds."""
    threshold, guardrail = the_threshold(answer, settings), answer.role == "guardrail"
    if answer.verdict in ("above", "below"):
        side = f"{answer.verdict.capitalize()} the threshold."
        read = standing(answer, settings)
        meaning = f", and {answer.better} is better" if read != answer.verdict else ""
        return _STANDINGS.get(read, side), (
            f"The whole {confidence(answer.level)} interval lies {answer.verdict} {threshold}"
            f"{meaning}. This conclusion holds as far as the study's assumptions do."
        )
    if answer.verdict == "inconclusive":
        return "Guardrail not cleared." if guardrail else "Inconclusive.", (
            f"The {confidence(answer.level)} interval includes {threshold}, so the effect could "
            "lie on either side of it."
        )
    if not answer.failed:
        return "Unreliable.", "The primary method gave no estimate that can serve as the answer."
    names = check_names(answer.failed)
    checks = "a check" if len(answer.failed) == 1 else f"{len(answer.failed)} checks"
    return "Unreliable.", (
        f"The analysis failed {checks} that it depends on ({names}). Do not base a decision on "
        "its numbers."
    )


def named(column: str, settings: Settings) -> str:
    return settings.report.labels.get(column) or f"`{column}`"


def treatment(settings: Settings) -> str:
    name = settings.question and settings.question.treatment
    return named(name, settings) if name else settings.declared.treatment


def _target(answer: Answer, settings: Settings) -> str:
    name, question = named(answer.outcome, settings), settings.question
    if (defined := settings.outcomes.get(answer.outcome)) and defined.cap:
        return f"capped {name}"
    if answer.kind in DURATIONS and (outcome := settings.outcomes.get(answer.outcome)):
        horizon = exact(outcome.horizon or 0)
        units = settings.report.units.get(answer.outcome)
        span = f"within {horizon} {units}" if units else f"by `{outcome.time}` = {horizon}"
        if answer.kind.probability:
            return f"the risk of {name} {span}"
        return f"the mean time free of {name} {span.replace('by ', 'up to ', not units)}"
    if answer.kind != BINARY:
        return name
    # Among several outcomes, the event may belong to another.
    if question and question.event is not None and len(question.outcome) == 1:
        return f"the rate at which {name} is `{question.event}`"
    return f"the rate of {name}"


def _cause(answer: Answer, settings: Settings) -> str:
    name = treatment(settings)
    if answer.compared.per_unit:
        return f"one more unit of {name}"
    if answer.compared == INDICATOR or not settings.declared.named_arms:
        return name
    control, treated = answer.compared.names
    return f"setting {name} to `{treated}` rather than `{control}`"


def _average(settings: Settings) -> str:
    if settings.kind == "panel" and settings.report.rows:
        return f"per {noun(settings).singular} per {settings.declared.period(settings.design)}"
    return settings.declared.average(settings.design)
