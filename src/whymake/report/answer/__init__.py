"""The opening screen: the decision, then the evidence for it."""

from collections.abc import Iterator
from math import isfinite
from typing import Any

import pandas as pd

from whymake.report.answer import overview
from whymake.report.blocks import Block, Details, Facts, Heading, Plot, Text, View
from whymake.report.decision import decision
from whymake.report.decision.risks import unchecked
from whymake.report.decision.worth import cutoff_baseline, total
from whymake.report.figures.plots import Line, forest, height
from whymake.report.figures.style import INK, MUTED, PRIMARY, canvas
from whymake.report.headline import headline, ruling, treatment
from whymake.report.reading import bad_controls, checks_on, own_row, rows_of, signed_outcome, vetoes
from whymake.report.scale import Scale
from whymake.report.scorecard import BEFORE_COST, has_scorecard
from whymake.report.wording import check_names, comparison, method_names, opening, whose
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import CONFOUNDING, SELF_TEST
from whymake.spec.contrasts import INDICATOR, PER_UNIT
from whymake.spec.errors import listing
from whymake.spec.level import confidence
from whymake.spec.results import Answer
from whymake.spec.words import count, joined, number

_SUFFIX = {"everything": ", on everything", "partial": ", partly adjusted"}
_UNFOLDED = 6
"""The most parts of a decision that are shown at once."""


def section(view: View) -> Iterator[Block]:
    """For the whole run."""
    parts = list(decision(view))
    yield from parts[:_UNFOLDED]
    if rest := parts[_UNFOLDED:]:
        yield Details(count(len(rest), "more risk"), rest)
    if len(view.answers) == 1:
        yield from _evidence(view.about(view.answers[0]), view.answers[0])
        return
    yield from overview.section(view)
    if view.brief:
        return
    yield Heading("Each comparison")
    if has_scorecard(view):
        yield Text("Each is judged alone here, with no allowance for the others.", "small")
    for answer in view.answers:
        part = view.about(answer)
        said = f"{headline(answer, view.settings)} {total(part, answer)}".rstrip()
        yield Details(comparison(answer), [Text(said), *_evidence(part, answer)])


def _evidence(view: View, answer: Answer) -> Iterator[Block]:
    row = own_row(view.findings, answer.estimator)
    yield from unchecked(view, answer)
    if answer.verdict != "unreliable":
        cost = view.settings.heterogeneity and view.settings.heterogeneity.cost
        yield Text(" ".join([*ruling(answer, view.settings), *[BEFORE_COST] * bool(cost)]))
        yield from _means(view, answer)
    yield from _side_by_side(view, answer)
    if answer.verdict == "unreliable":  # Beside a veto, more would read as a second opinion.
        return
    checks = checks_on(view.findings, answer.estimator)
    passed = checks["check"].eq(SELF_TEST.name) & checks["status"].eq("pass")
    adjusted = f", adjusting for {listing(answer.adjusted_for, 12)}" if answer.adjusted_for else ""
    method = method_names([answer.estimator], answer.kind)
    basis = f"Method: {method}, on {rows_of(view, row['n'])}{adjusted}."
    tests = (f"{SELF_TEST.title}: {message}" for message in checks["message"][passed])
    yield Text(" ".join(filter(None, [basis, row["note"], _losses(view), *tests])), "small")


def _losses(view: View) -> str:
    lost = view.findings["attrition"].groupby("reason", sort=False)["removed"].sum()
    parts = [f"{rows_of(view, n)} ({reason})" for reason, n in lost.items() if n]
    return f"Not used: {joined(parts, most=3)}." if parts else ""


def _side_by_side(view: View, answer: Answer) -> Iterator[Block]:
    """Every estimator's number."""
    rows = view.findings["estimates"]
    given = rows[rows["status"] == "ok"]
    if len(given):
        yield _plot(view, answer, given)
    absent = rows[(rows["status"] != "ok") & (rows["adjustment"] != "everything")]
    yield from _reasons(absent[absent["status"] == "failed"], "Failed")
    unfit = _reasons(absent[absent["status"] != "failed"], "Not applicable")
    # Whoever listed a method looks for it. The default ones need not crowd the answer.
    yield from unfit if view.settings.estimators else [Details("Methods that do not apply", unfit)]


def _reasons(rows: pd.DataFrame, word: str) -> list[Block]:
    return [
        Text(f"{word}: {method_names(group['estimator'])}. {note}", "small")
        for note, group in rows.groupby("note", sort=False)
    ]


def _plot(view: View, answer: Answer, rows: pd.DataFrame) -> Plot:
    primary = (rows["estimator"] == answer.estimator) & (rows["adjustment"] != "everything")
    biased = rows["adjustment"].isin(list(_SUFFIX)) | (rows["estimand"] == "association")
    failures = {name: vetoes(view.findings, name)["check"] for name in rows["estimator"]}
    biased |= rows["estimator"].map(lambda name: CONFOUNDING.name in set(failures[name]))
    rivals, warnings = rows[~primary & ~biased], rows[~primary & biased]

    def line(row: Any, colour: str, *, lead: bool = False) -> Line:
        label = ESTIMATORS[row.estimator].about(answer.kind).title + _SUFFIX.get(row.adjustment, "")
        hollow = len(failures[row.estimator]) > 0 or colour == MUTED
        return Line(label, row.estimate, row.ci_low, row.ci_high, colour, lead, hollow)

    sound = answer.verdict != "unreliable"
    lines = [
        line(row, PRIMARY if sound else MUTED, lead=sound) for row in rows[primary].itertuples()
    ]
    lines += [line(row, INK) for row in rivals.itertuples()]
    if len(warnings):
        lines.append(Line("Biased, shown only for contrast"))
        lines += [line(row, MUTED) for row in warnings.itertuples()]
    figure, axes = canvas(height(len(lines)))
    forest(axes, lines, view.scale, answer.threshold)

    which = "Each method's" if len(lines) > 1 else "The"
    caption = [f"{which} estimate and {confidence()} interval."]
    if not sound:
        caption.append("This is shown to help find the fault. No number here is the answer.")
    elif len(lines) > 1:
        caption.append("The primary method, in bold, gives the answer.")
    if (warnings["adjustment"] == "everything").any():
        bad = joined(
            (f"the {r.role} `{r.variable}`" for r in bad_controls(view.findings).itertuples()), 3
        )
        caption.append(f"“On everything” wrongly adjusts for {bad or 'a bad control'} too.")
    failed = [check for name in rivals["estimator"] for check in failures[name]]
    if failed:
        caption.append(f"A hollow point marks a method that failed a check: {check_names(failed)}.")
    for estimand, group in rivals[rivals["estimand"] != answer.estimand].groupby("estimand"):
        names = opening(method_names(group["estimator"], answer.kind))
        verb = "gives" if len(group) == 1 else "give"
        caption.append(f"{names} {verb} an estimate {whose(str(estimand), view.settings)}.")
    return Plot(figure, "estimates", " ".join(caption))


def _means(view: View, answer: Answer) -> Iterator[Block]:
    """The primary estimate against the untreated mean."""
    table = view.findings.where(estimator=answer.estimator)["ratios"]
    if table.empty:
        yield from _at_cutoff(view, answer)
        return
    scale, kind = view.scale, answer.kind.mean.capitalize()
    control, treated = f"without {treatment(view.settings)}", "with it"
    if answer.compared not in (INDICATOR, PER_UNIT):
        control, treated = (f"at `{level}`" for level in answer.compared.names)
    means = {
        f"{kind} {control}": scale.level(table["untreated_mean"].iloc[0]),
        f"{kind} {treated}": scale.level(table["treated_mean"].iloc[0]),
    }
    ratios = dict(_ratios(view, table)) if not signed_outcome(view.findings) else {}
    if scale.relative:  # The lift is the answer, so the difference takes its place.
        rows = view.findings.where(estimator=answer.estimator)["differences"]
        label = f"Difference{view.units.within}"
        means[label] = view.units.estimates(rows[rows["adjustment"] != "everything"])[0]
        ratios.pop("Lift", None)
    yield Facts(means | ratios)
    note = f"Both {answer.kind.mean}s are estimates, {whose(answer.estimand, view.settings)}."
    if ratios or scale.relative:
        note += (
            f" The lift is the effect as a share of the first. Brackets hold {confidence()} "
            "intervals."
        )
    yield Text(note, "small")


def _at_cutoff(view: View, answer: Answer) -> Iterator[Block]:
    if (level := cutoff_baseline(view)) is None or answer.estimate is None:
        return
    kind, scale = answer.kind.mean.capitalize(), view.scale
    facts = {
        f"{kind} without {treatment(view.settings)}": scale.level(level),
        f"{kind} with it": scale.level(level + answer.estimate),
    }
    if (view.findings["cutoff_bins"]["mean"] >= 0).all() and level > 0:
        facts["Lift"] = f"{number(100 * answer.estimate / level)}%"
    yield Facts(facts)
    yield Text(f"These are estimates, {whose(answer.estimand, view.settings)}.", "small")


def _ratios(view: View, table: pd.DataFrame) -> Iterator[tuple[str, str]]:
    answer, rows = view.primary, "rows" if view.settings.design else view.noun.plural
    labels = {"lift_percent": "Lift", "risk_ratio": "Risk ratio"}
    # If the effect could have either sign, no one range of rows to treat describes it.
    if (answer.ci_low or 0) * (answer.ci_high or 0) > 0:
        direction = "more" if (answer.estimate or 0) > 0 else "fewer"
        labels["number_needed_to_treat"] = f"{opening(rows)} to treat for one {direction} event"
    for row in table.to_dict("records"):
        if row["measure"] in labels and isfinite(row["estimate"]):
            unit = "%" if row["measure"] == "lift_percent" else ""
            value, interval = Scale().pair(row["estimate"], row["ci_low"], row["ci_high"])
            yield labels[row["measure"]], f"{value}{unit} ({interval}{unit})"
