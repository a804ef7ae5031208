"""What to do. Advice reaches no further than the estimand, and assumes no aim silently."""

from dataclasses import dataclass, replace

from whymake.report.blocks import Callout, View
from whymake.report.decision.cost import against_cost
from whymake.report.decision.policy import Policy
from whymake.report.decision.worth import worth
from whymake.report.headline import headline, named, ruling, tally, the_threshold, treatment
from whymake.report.scorecard import advice, decisions, precision_sentence
from whymake.report.wording import BADGES, Tone, cutoff
from whymake.spec.aims import Aim
from whymake.spec.contrasts import INDICATOR
from whymake.spec.results import Answer
from whymake.spec.settings.study import Settings
from whymake.spec.words import joined

_ORDERS = {
    "keep": ("Keep {what}{whom}", "Stop {what}{whom}"),
    "adopt": ("Go ahead with {what}{whom}", "Do not go ahead with {what}{whom}"),
    "extend": ("Extend {what} to the {rows} without it", "Do not extend {what} to more {rows}"),
    "dose": ("Raise {what} a little{whom}", "Do not raise {what}{whom}"),
}
"""For good news and for bad, by whom the effect is about."""
_RANKS = ("better", "cleared", "above", "below", "inconclusive", "short", "worse", "breached")


@dataclass(frozen=True)
class Choice:
    action: Callout
    worth: str
    view: View
    """The run, with its answers judged against the thresholds that decide."""
    answer: Answer
    """The one on which it most rests."""
    policy: Policy | None = None
    """The targeting, if that decides."""


def choose(view: View) -> Choice:
    if policy := Policy.deciding(view):
        return Choice(policy.action, policy.worth, view, policy.answer, policy)
    view = against_cost(view) or view
    answer = min(view.answers, key=lambda each: _rank(view, each))
    part = view.about(answer)
    if all(each.verdict == "unreliable" for each in view.answers):
        grounds = f"{headline(answer, view.settings)} {ruling(answer)[1]}"
        title = "Unreliable. Mend the study before acting on it."
        return Choice(Callout(grounds, "bad", title), "", view, answer)
    if "decisions" in view.findings:
        action = _shipping(view, answer)
    elif len(view.answers) == 1:
        action = _alone(part, answer)
    else:
        action = _together(view, answer)
    return Choice(action, worth(part, answer), view, answer)


def weighs_cost(view: View) -> bool:
    """Whether a cost or a budget decides, in place of the scorecard."""
    return bool(Policy.deciding(view) or against_cost(view))


def _rank(view: View, answer: Answer) -> tuple[bool, bool, bool, int, float]:
    """Lowest for the reliable goal with the best news, in a variant that nothing blocks."""
    standing = _standing(view, answer)
    sound = standing != "unreliable"
    return (
        not sound,
        answer.role != "goal",
        bool(_obstacles(view, answer)),
        _RANKS.index(standing) if sound else 0,
        -Aim(better=answer.better).gain(answer.estimate or 0) if answer.better else 0,
    )


def _standing(view: View, answer: Answer) -> str:
    """With the scorecard's allowance for the other comparisons."""
    card = view.about(answer).findings["scorecard"]
    return str(card["standing"].iloc[0]) if len(card) else answer.standing


def _obstacles(view: View, lead: Answer) -> list[Answer]:
    """The same variant's guardrails that are not cleared, and its other goals that are worse."""
    others = (a for a in view.answers if a.contrast == lead.contrast and a.outcome != lead.outcome)
    return [
        each
        for each in others
        if (each.role == "guardrail" and _standing(view, each) != "cleared")
        or (each.role == "goal" and _standing(view, each) == "worse")
    ]


def _assumed(answer: Answer, settings: Settings) -> bool:
    """Whether nothing in the settings says which way is good."""
    options, given = settings.heterogeneity, settings.outcomes.get(answer.outcome)
    priced = options and options.cost and options.worth(answer.outcome)
    costly = options and options.worth(answer.outcome) < 0
    return not ((given and given.better) or priced or costly)


def _alone(view: View, answer: Answer, standing: str = "") -> Callout:
    settings, what = view.settings, _subject(answer, view.settings)
    name, grounds = named(answer.outcome, settings), _grounds(view, answer)
    if "inconclusive" in (standing, answer.verdict):
        title = f"Gather more data before deciding on {what}."
        return Callout(f"{grounds} {_more_data(view, answer)}", "warn", title)
    if answer.role == "secondary":
        low, high = answer.ends
        change = "a rise" if low > 0 else "a fall" if high < 0 else "little change"
        tone = "firm" if _assumed(answer, settings) else BADGES[answer.standing][1]
        tone = "warn" if tone == "bad" else tone
        text = f"{grounds} This is a side effect, and does not alone settle the choice."
        return Callout(text, tone, f"Plan for {change} in {name} with {what}.")
    rises = answer.threshold > 0 or (answer.threshold == 0 and answer.verdict == "above")
    better = answer.better or ("higher" if rises else "lower")
    standing = replace(answer, better=better).standing
    good = standing in ("better", "cleared")
    order = _order(view, answer, good)
    if answer.role == "guardrail" and good:
        order = f"Do not hold back {what} on account of {name}"
    if _assumed(answer, settings):
        return _conditional(grounds, f"{order}.", answer.outcome, better, settings)
    return Callout(grounds, BADGES[standing][1] if standing != "cleared" else "firm", f"{order}.")


def _conditional(text: str, order: str, outcome: str, better: str, settings: Settings) -> Callout:
    title = f"If {better} is better for {named(outcome, settings)}: {order[0].lower()}{order[1:]}"
    return Callout(f"{text} Say which way is good in `outcomes.{outcome}.better`.", "firm", title)


def _grounds(view: View, answer: Answer) -> str:
    said, limit = headline(answer, view.settings), the_threshold(answer, view.settings)
    if not answer.threshold:
        return said
    if answer.verdict == "inconclusive":
        return f"{said} It could lie on either side of {limit}."
    return f"{said} The effect is {answer.verdict} {limit}."


def _more_data(view: View, answer: Answer) -> str:
    if view.settings.kind in ("adjustment", "discontinuity"):
        usual = f"Four times as many {view.noun.plural} would about halve the interval."
        return precision_sentence(view) or usual
    more = "More treated groups" if view.settings.kind == "cross_sections" else ""
    more = more or (f"More treated {view.noun.plural}" if view.settings.kind == "panel" else "")
    return f"{more or 'A longer history, or a control series,'} could narrow the interval."


def _subject(answer: Answer, settings: Settings) -> str:
    if answer.compared.per_unit or answer.compared == INDICATOR or not settings.declared.named_arms:
        return treatment(settings)
    control, treated = answer.compared.names
    return f"{treatment(settings)} at `{treated}` rather than `{control}`"


def _order(view: View, answer: Answer, good: bool) -> str:
    kind, whom = _scope(view, answer)
    words = _ORDERS["dose" if answer.compared.per_unit else kind][not good]
    return words.format(what=_subject(answer, view.settings), whom=whom, rows=view.noun.plural)


def _scope(view: View, answer: Answer) -> tuple[str, str]:
    """The kind of order that the estimand allows, and for whom."""
    settings, rows = view.settings, view.noun.plural
    estimand = answer.estimand
    if estimand == "constant_effect" and settings.question:
        estimand = settings.question.estimand or "ate"
    if settings.kind == "discontinuity":
        fuzzy = view.findings["cutoff_bins"]["fuzzy"].any()
        return "keep", f" for {rows} near {cutoff(settings)}" + " whom it sways" * bool(fuzzy)
    if settings.kind == "series":
        return "keep", ""
    if settings.design:
        where = f" in the {rows} that have it" if settings.kind == "panel" else " where it applies"
        return "keep", "" if answer.compared.dose else _named_units(view) or where
    if estimand == "local":
        return "adopt", f" for {rows} whom the instrument sways"
    if estimand == "ato" or estimand.endswith("_trimmed"):
        return "adopt", f" for {rows} with a fair chance of either arm"
    if estimand == "atc":
        return "extend", ""
    if estimand == "att":
        return "keep", f" for {rows} like those that got it"
    return "adopt", f" for {rows} like these"


def _named_units(view: View) -> str:
    """The treated units, if they are so few that their names were kept."""
    adoption = view.findings["adoption"]
    if "names" not in adoption or (few := adoption[adoption["names"].fillna("") != ""]).empty:
        return ""
    noun = view.noun.singular if few["units"].sum() == 1 else view.noun.plural
    return f" in {f'{noun} ' * (view.settings.kind == 'panel')}{', '.join(few['names'])}"


def _shipping(view: View, lead: Answer) -> Callout:
    """An experiment's. Its variants are each shipped, held or stopped."""
    found = list(decisions(view))
    words = {word for word, *_ in found}
    harmful = "stop" in words or _standing(view, lead) == "worse"
    tone: Tone = "good" if "ship" in words else "bad" if harmful else "warn"
    part, text = view.about(lead), _grounds(view, lead)
    if words == {"hold"} and _standing(view, lead) == "inconclusive":
        text += f" Gather more data. {_more_data(part, lead)}"
    if "ship" not in words and (blocked := _obstacles(view, lead)):
        text += f" {_blocked(view, blocked)}"
    if sum(word == "ship" for word, *_ in found) > 1:
        text += " Each beats the control. They are not compared with each other."
    if "ship" in words and _assumed(lead, view.settings):
        return _conditional(text, advice(view), lead.outcome, "higher", view.settings)
    unsure = tone == "bad" and "stop" not in words and _assumed(lead, view.settings)
    return Callout(text, "firm" if unsure else tone, advice(view))


def _together(view: View, lead: Answer) -> Callout:
    """Several comparisons that are not an experiment's."""
    what = _subject(lead, view.settings)
    if lead.better is None:
        text = f"{tally(view.answers)} Say which way is good in `outcomes`, to be given advice."
        return Callout(text, "firm", f"Weigh the effects below before deciding on {what}.")
    if not (blocked := _obstacles(view, lead)):
        return _alone(view.about(lead), lead, _standing(view, lead))
    text = f"{_grounds(view, lead)} {_blocked(view, blocked)}"
    if any(_standing(view, each) == "breached" for each in blocked):
        return Callout(text, "bad", f"{_order(view.about(lead), lead, good=False)}.")
    return Callout(text, "warn", f"Weigh the other outcomes before deciding on {what}.")


def _blocked(view: View, obstacles: list[Answer]) -> str:
    states = {"breached": "breaches the guardrail on", "worse": "is worse on"}
    said = (
        f"{states.get(_standing(view, each), 'may breach the guardrail on')} "
        + named(each.outcome, view.settings)
        for each in obstacles
    )
    return f"But it {joined(said, most=3)}."
