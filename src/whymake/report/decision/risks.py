"""What could make the decision wrong, and what could not be checked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from whymake.report.blocks import Callout, View
from whymake.report.decision.action import Choice
from whymake.report.decision.dissent import dissent, rivals
from whymake.report.decision.policy import Policy
from whymake.report.headline import named, treatment
from whymake.report.reading import checks_on, own_row
from whymake.report.wording import check_names, check_title, comparison
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import AGREEMENT, COHORTS, ROBUSTNESS_VALUE, SPLIT
from whymake.spec.results import Answer
from whymake.spec.words import joined, number

_HIDDEN = "Hidden confounding."
_BEFORE_COST = " That leaves out the cost, so a weaker one could be enough to change the advice."
_FAR = 10
"""A benchmark that must be multiplied by more than this is too weak to give a sense of scale."""


def risks(choice: Choice) -> list[Callout]:
    """The worst comes first. What no check can settle is added if there is little else."""
    view, lead = choice.view, choice.answer
    others = (answer for answer in view.answers if answer is not lead)
    answers = sorted([lead, *others], key=lambda answer: answer.verdict != "unreliable")
    each = [[(risk, a) for risk in warnings(view.about(a), a, choice.policy)] for a in answers]
    found = pooled([pair for rank in zip_longest(*each) for pair in rank if pair], len(answers))
    for outcome in dict.fromkeys(answer.outcome for answer in view.answers):
        policy = Policy(view.on(outcome))
        if policy.sound and (choice.policy is None or policy.best is not None):
            found = policy.reversals() + found
    said = found[1:] or any(risk.title == _HIDDEN for risk in found)
    if lead.verdict != "unreliable" and not said:
        found.append(_assumption(view.about(lead), lead))
    if view.settings.heterogeneity and view.settings.heterogeneity.cost:
        found = [replace(r, text=r.text + _BEFORE_COST * (r.title == _HIDDEN)) for r in found]
    return sorted(found, key=lambda risk: risk.tone != "bad")


def warnings(view: View, answer: Answer, policy: Policy | None = None) -> Iterator[Callout]:
    """Failed gates, or else all that dissents and every warning. A rule allows for subgroups."""
    checks = checks_on(view.findings, answer.estimator)
    # A mediator's checks bear on its own chapter, and not on the decision.
    checks = checks[~checks["check"].isin([check.name for check in SPLIT])]
    checks = checks.sort_values("gate", ascending=False, kind="stable")
    if answer.verdict == "unreliable":
        failed = checks[checks["gate"] & checks["status"].eq("fail")]
        for row in failed.itertuples():
            yield Callout(str(row.message), "bad", f"{check_title(str(row.check))} failed.")
        if failed.empty and (note := own_row(view.findings, answer.estimator)["note"]):
            yield Callout(note, "bad", "No estimate.")
        return
    found = [*(() if policy and policy.targeted else dissent(view, answer)), *rivals(view, answer)]
    yield from found
    titles = {COHORTS.name: "Cohorts disagree.", AGREEMENT.name: "Methods disagree."}
    checks = checks.sort_values("check", key=lambda c: c == ROBUSTNESS_VALUE.name, kind="stable")
    for row in (r for s in ("fail", "warn") for r in checks[checks["status"] == s].itertuples()):
        title = titles.get(str(row.check), f"Warning: {check_names([str(row.check)])}.")
        if row.check == ROBUSTNESS_VALUE.name:
            if not view.settings.randomised:
                yield Callout(_hidden(view, answer) or str(row.message), "warn", _HIDDEN)
        elif all(title != each.title for each in found):
            yield Callout(str(row.message), "warn", title)


def _assumption(view: View, answer: Answer) -> Callout:
    settings, row = view.settings, view.noun.singular
    if settings.randomised:
        return Callout(
            f"The effect may fade, or differ for other {view.noun.plural}. The answer also assumes "
            f"random assignment, and that treating one {row} does not affect another.",
            title="It may not carry over.",
        )
    checks = checks_on(view.findings, answer.estimator)
    passed = checks["message"][
        checks["check"].eq(ROBUSTNESS_VALUE.name) & checks["status"].eq("pass")
    ]
    if len(passed) and answer.verdict != "inconclusive":
        return Callout(_hidden(view, answer) or passed.iloc[0], title=_HIDDEN)
    text = settings.declared.strategies[ESTIMATORS[answer.estimator].strategy]
    whom = view.noun.plural
    text = text.replace(" rows ", f" {whom} ")
    text = text.replace(" units ", f" {whom} ") if settings.kind == "panel" else text
    return Callout(text, title="An assumption.")


def _hidden(view: View, answer: Answer) -> str:
    """The robustness value, by way of the strongest measured confounder."""
    table = view.findings.where(estimator=answer.estimator)["benchmarks"].dropna(subset="times")
    if table.empty or answer.verdict == "inconclusive":
        return ""
    name, times = table.sort_values("times", kind="stable")[["covariate", "times"]].iloc[0]
    if (times := float(f"{times:.2g}")) > _FAR:
        return ""
    strength = f"{number(times, 2)} times as strong" if times > 1 else "as strong"
    return (
        f"Something unmeasured may drive both {treatment(view.settings)} and "
        f"{named(answer.outcome, view.settings)}. It could undo the answer if it is {strength} as "
        f"`{name}`, the strongest such factor that was measured."
    )


def unchecked(view: View, answer: Answer) -> Iterator[Callout]:
    checks = checks_on(view.findings, answer.estimator)
    rows = checks[checks["check"].isin(answer.unchecked) & (checks["status"] == "not_evaluated")]
    for row in rows.itertuples():
        yield Callout(f"{check_title(str(row.check))}: {row.message}", "plain", "Not checked.")


def pooled(found: Sequence[tuple[Callout, Answer]], total: int) -> list[Callout]:
    """Each kind once, in its first words, saying where it holds unless that is everywhere."""
    kinds: dict[str, list[tuple[Callout, str]]] = {}
    for each, answer in found:
        kind = each.text if each.tone == "plain" else each.title
        kinds.setdefault(kind, []).append((each, comparison(answer)))
    merged = []
    for own in kinds.values():
        first = own[0][0]
        here = list(dict.fromkeys(place for each, place in own if each == first))
        rest = list(dict.fromkeys(place for _, place in own if place not in here))
        also = f" Likewise for {joined(rest, most=2)}." if rest else ""
        where = f" (For {joined(here, most=3)}.{also})" if len(here) < total else ""
        merged.append(replace(first, text=first.text + where))
    return merged
