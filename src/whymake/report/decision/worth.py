"""What an answer adds up to, in the outcome's own units."""

from math import inf, isfinite

from whymake.report.blocks import View
from whymake.report.headline import named, threshold_name
from whymake.report.scale import Scale
from whymake.spec.aims import Aim
from whymake.spec.level import confidence
from whymake.spec.outcomes import DURATIONS, RATIO
from whymake.spec.results import Answer
from whymake.spec.words import count, number, value_of

_PER = 1000
"""The rows for which an effect that has no total is added up."""
_ALIKE = 0.02
"""A total that is further than this share from the answer times its rows needs explaining."""


def worth(view: View, answer: Answer) -> str:
    """For the view of one comparison. An unreliable answer claims nothing."""
    if answer.verdict == "unreliable" or answer.estimate is None:
        return ""
    if answer.total is not None:
        return total(view, answer) + _rollout(view, answer)
    size = answer.baseline if answer.scale == "relative" else 1
    if not size or answer.kind == RATIO:
        return f"It has no total, since {named(answer.outcome, view.settings)} is a ratio."
    rows, over = _stand_in(view, answer)
    effect, low, high = (rows * size * each for each in (answer.estimate, *answer.ends))
    net = effect - rows * size * answer.threshold
    return _sentence(view, answer, over, (effect, low, high), net)


def tolerates(answer: Answer) -> bool:
    """Whether the threshold is a loss that can be borne, and not a cost to be repaid."""
    return bool(answer.better) and Aim(better=answer.better).gain(answer.threshold) < 0


def total(view: View, answer: Answer) -> str:
    """A sentence, or nothing if the answer has no total."""
    if answer.total is None:
        return ""
    exposure, settings = view.findings["totals"]["exposure"].iloc[0], view.settings
    defined, rows = settings.outcomes.get(answer.outcome), view.noun.plural
    over = f"Over the {_treated(view, exposure)}"
    if defined and defined.numerator:
        over = f"Over the treated {rows}' {number(exposure)} `{defined.denominator}`"
    elif weights := settings.data.weights:
        over = f"Over the treated {rows}, whose `{weights}` adds up to {number(exposure)}"
    elif answer.scale != "relative" and answer.estimand != "att":
        own = answer.total / exposure
        if abs(own - (answer.estimate or 0)) > _ALIKE * abs(own):
            over += f", whose own effect is {view.scale.amount(own)}"
    low = -inf if answer.total_low is None else answer.total_low
    high = inf if answer.total_high is None else answer.total_high
    said = _sentence(view, answer, over, (answer.total, low, high), answer.net_total)
    return said + _lingering(view, answer)


def _treated(view: View, exposure: float) -> str:
    """A panel's rows are its units' periods."""
    if view.settings.kind != "panel":
        return view.noun.count(exposure).replace(" ", " treated ", 1)
    period = view.settings.declared.period(view.settings.design)
    return count(round(exposure), f"treated {view.noun.singular}-{period}")


def _sentence(
    view: View, answer: Answer, over: str, figures: tuple[float, float, float], net: float | None
) -> str:
    defined = view.settings.outcomes.get(answer.outcome)
    name = named((defined and defined.numerator) or answer.outcome, view.settings)
    sign = -1 if answer.kind.probability and figures[0] < 0 else 1
    ends = sorted(sign * end for end in figures[1:])
    size, interval = Scale().pair(sign * figures[0], *ends)
    unit = view.settings.report.units.get(answer.outcome, "") * (answer.kind != RATIO)
    finding = f"the effect on {name} totals {size} {unit}".rstrip()
    if answer.kind.probability:
        finding = f"that makes {size} {'more' if sign > 0 else 'fewer'} cases of {name}"
    said = f"{over}, {finding} ({confidence(answer.level)} interval {interval})"
    if answer.threshold and net is not None and answer.role == "goal" and not tolerates(answer):
        less = threshold_name(answer, view.settings)
        said += f", or {Scale().pair(sign * net, *ends)[0]} net of {less}"
    return f"{said}."


def _rollout(view: View, answer: Answer) -> str:
    """In a plain experiment, the treated are a random part of all the rows."""
    settings, lost = view.settings, view.findings["attrition"]
    plain = settings.randomised and not (settings.blocks or settings.data.weights)
    if not plain or answer.estimand != "ate" or answer.kind in (RATIO, *DURATIONS) or lost.empty:
        return ""
    rows = lost.groupby("arm")["remaining"].last().sum()
    whole = (answer.total or 0) * rows / view.findings["totals"]["exposure"].iloc[0]
    size = _about(abs(whole) if answer.kind.probability else whole)
    return f" Given to all {view.noun.count(rows)}, it would be about {size}."


def _lingering(view: View, answer: Answer) -> str:
    """A promotion may only bring sales forward."""
    net = view.findings.where(estimator=answer.estimator)["net_effect"]
    if net.empty or not (answer.estimate and answer.total):
        return ""
    whole = answer.total * net["estimate"].iloc[0] / answer.estimate
    said = f" Counting the periods that follow, the total is about {_about(whole)}"
    if answer.threshold and answer.net_total is not None:
        said += f", or {_about(whole - answer.total + answer.net_total)} net"
    return f"{said}."


def _about(value: float) -> str:
    return number(float(f"{value:.3g}"))


def _stand_in(view: View, answer: Answer) -> tuple[int, str]:
    """For an effect that is not on the treated: a number of rows that it is about, in words too."""
    rows = view.noun.plural
    if cutoff_baseline(view) is not None:
        near = view.findings["cutoff_results"].iloc[0]
        return int(near["treated_rows"]), (
            f"If it holds for the {_treated(view, near['treated_rows'])} within "
            f"{value_of(near['bandwidth'])} of the cutoff"
        )
    if view.settings.kind == "panel":
        rows = f"{view.noun.singular}-{view.settings.declared.period(view.settings.design)}s"
    each = ", each given one more unit" * answer.compared.per_unit
    return _PER, f"For every {_PER:,} such {rows}{each}"


def cutoff_baseline(view: View) -> float | None:
    """The untreated mean at a sharp cutoff. At a fuzzy one, both sides hold some treated rows."""
    lines = view.findings["cutoff_lines"]
    if lines.empty or view.findings["cutoff_bins"]["fuzzy"].any():
        return None
    level = float(lines["fitted"][lines["side"] == "control"].iloc[0])
    return level if isfinite(level) else None
