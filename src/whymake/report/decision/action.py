"""What to do. Where the settings do not say which way is good, the advice is conditional."""

from dataclasses import dataclass, replace

from whymake.report.blocks import Callout, View
from whymake.report.decision.cost import against_cost
from whymake.report.decision.orders import order, subject
from whymake.report.decision.policy import Policy
from whymake.report.decision.standings import Standings
from whymake.report.decision.worth import tolerates, worth
from whymake.report.headline import headline, named, ruling, tally, the_threshold, treatment
from whymake.report.scorecard import advice, precision_sentence
from whymake.report.wording import BADGES, Tone
from whymake.spec.results import Answer, verdict
from whymake.spec.settings.study import Settings

_HOLDS = {"worse": "it does harm", "short": "it gains too little"}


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
        action = _conditional(policy.action, policy.answer, "higher", view.settings)
        return Choice(action, policy.worth, view, policy.answer, policy)
    view = against_cost(view) or view
    standings = Standings(view)
    answer = standings.lead
    part = view.about(answer)
    if all(each.verdict == "unreliable" for each in view.answers):
        grounds = f"{headline(answer, view.settings)} {ruling(answer)[1]}"
        title = "Unreliable. Mend the study before acting on it."
        return Choice(Callout(grounds, "bad", title), "", view, answer)
    if "decisions" in view.findings:
        action = _shipping(standings)
    elif len(view.answers) == 1:
        action = _alone(part, answer)
    else:
        action = _together(standings)
    return Choice(action, worth(part, answer), view, answer)


def weighs_cost(view: View) -> bool:
    """Whether a cost or a budget decides, in place of the scorecard."""
    return bool(Policy.deciding(view) or against_cost(view))


def _assumed(answer: Answer, settings: Settings) -> bool:
    """Whether nothing in the settings says which way is good."""
    options, given = settings.heterogeneity, settings.outcomes.get(answer.outcome)
    valued = options and options.value != 1 and options.worth(answer.outcome)
    return not ((given and given.better) or valued)


def _alone(view: View, answer: Answer, standing: str = "") -> Callout:
    settings, what = view.settings, subject(answer, view.settings)
    name, grounds = named(answer.outcome, settings), _grounds(view, answer)
    if (net := view.findings.where(estimator=answer.estimator)["net_effect"]).size:
        size, low, high = net[["estimate", "ci_low", "ci_high"]].iloc[0]
        if (lasting := verdict(low, high, answer.threshold, sound=True)) != answer.verdict:
            answer = replace(answer, ci_low=low, ci_high=high, verdict=lasting)
            shown = view.scale.estimate(size, low, high)
            grounds += f" But counting the periods that follow, it is {shown}."
    if "inconclusive" in (standing, answer.verdict):
        title = f"Gather more data before deciding on {what}."
        return Callout(f"{grounds} {_more_data(view, answer)}", "warn", title)
    if answer.role == "secondary":
        low, high = answer.ends
        change = "raise" if low > 0 else "lower" if high < 0 else "do little to"
        tone = "firm" if _assumed(answer, settings) else BADGES[answer.standing][1]
        tone = "warn" if tone == "bad" else tone
        text = f"{grounds} This is a side effect, and does not alone settle the choice."
        return Callout(text, tone, f"Expect {what} to {change} {name}, and plan for that.")
    rises = answer.threshold > 0 or (answer.threshold == 0 and answer.verdict == "above")
    better = answer.better or ("higher" if rises else "lower")
    standing = replace(answer, better=better).standing
    title = order(view, answer, standing)
    if answer.role == "guardrail" and standing == "cleared":
        title = f"Do not hold back {what} on account of {name}"
    elif standing == "cleared":
        title += ", if it has other benefits"
    tone = BADGES[standing][1] if standing != "cleared" else "firm"
    return _conditional(Callout(grounds, tone, f"{title}."), answer, better, settings)


def _conditional(action: Callout, answer: Answer, better: str, settings: Settings) -> Callout:
    """The action as it is, if the settings say which way is good. Otherwise, on a condition."""
    if not _assumed(answer, settings):
        return action
    name, title = named(answer.outcome, settings), action.title[0].lower() + action.title[1:]
    text = f"{action.text} Say which way is good in `outcomes.{answer.outcome}.better`."
    return Callout(text, "firm", f"If {better} is better for {name}: {title}")


def _grounds(view: View, answer: Answer) -> str:
    said, limit = headline(answer, view.settings), the_threshold(answer, view.settings)
    if not answer.threshold:
        return said
    if answer.verdict == "inconclusive":
        return f"{said} It could lie on either side of {limit}."
    if answer.role == "goal" and tolerates(answer):
        loss, gain = ("rise", "fall") if answer.threshold > 0 else ("fall", "rise")
        limit += f", which tolerates a {loss}. To require a {gain} of that size, change its sign"
    return f"{said} The effect is {answer.verdict} {limit}."


def _more_data(view: View, answer: Answer) -> str:
    if view.settings.kind in ("adjustment", "discontinuity"):
        usual = f"Four times as many {view.noun.plural} would about halve the interval."
        return precision_sentence(view) or usual
    more = "More treated groups" if view.settings.kind == "cross_sections" else ""
    more = more or (f"More treated {view.noun.plural}" if view.settings.kind == "panel" else "")
    return f"{more or 'A longer history, or a control series,'} could narrow the interval."


def _shipping(standings: Standings) -> Callout:
    """An experiment's. Its variants are each shipped, held or stopped."""
    view, lead = standings.view, standings.lead
    words, standing = list(view.findings["decisions"]["decision"]), standings.of(lead)
    tone: Tone = "bad" if "stop" in words or standing == "worse" else "warn"
    title, said = advice(view), [_grounds(view, lead)]
    if blocked := standings.obstacles(lead, secondary=True):
        said.append(standings.objection(blocked))
    if words.count("ship") > 1:
        said.append("Each beats the control. They are not compared with each other.")
    if standing == "inconclusive" and "ship" not in words:
        said += ["Among so many comparisons, that could be chance."] * (lead.verdict != standing)
        said += ["Gather more data.", _more_data(view.about(lead), lead)]
    elif words == ["hold"] and standing in _HOLDS:
        title = f"{title[:-1]}: {_HOLDS[standing]}."
    if "ship" in words:
        tone = "warn" if blocked else "firm" if standing == "cleared" else "good"
    action = Callout(" ".join(said), tone, title)
    if standing in ("inconclusive", "above", "below") or lead.role != "goal":
        return action
    return _conditional(action, lead, lead.better or "higher", view.settings)


def _together(standings: Standings) -> Callout:
    """Several comparisons that are not an experiment's."""
    view, lead = standings.view, standings.lead
    what = subject(lead, view.settings)
    if lead.better is None:
        text = (
            f"{_grounds(view, lead)} {tally(view.answers)} Say which way is good in `outcomes`, to "
            "be given advice."
        )
        whole = treatment(view.settings)
        return Callout(text, "firm", f"Weigh the effects below before deciding on {whole}.")
    if not (blocked := standings.obstacles(lead)):
        return _alone(view.about(lead), lead, standings.of(lead))
    text = f"{_grounds(view, lead)} {standings.objection(blocked)}"
    if any(standings.of(each) == "breached" for each in blocked):
        return Callout(text, "bad", f"{order(view.about(lead), lead, 'breached')}.")
    return Callout(text, "warn", f"Weigh the other outcomes before deciding on {what}.")
