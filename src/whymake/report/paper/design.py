"""The design, the estimand and the identification, as a methods section has them."""

from collections.abc import Iterator
from typing import Any

from whymake.report.headline import threshold_size
from whymake.report.paper.markdown import code, codes, plain
from whymake.report.paper.subject import Subject
from whymake.report.reading import bad_controls
from whymake.report.scale import exact
from whymake.spec.outcomes import BINARY, RATIO, RISK
from whymake.spec.results import Answer
from whymake.spec.words import count, joined

ESTIMANDS = {
    "ate": "the average treatment effect (ATE)",
    "att": "the average treatment effect on the treated (ATT)",
    "atc": "the average treatment effect on the untreated (ATC)",
    "ato": "the average treatment effect in the overlap population (ATO) [@li2018]",
    "local": "the local average treatment effect",
    "constant_effect": "an effect that is assumed to be the same for every row",
    "weighted_slope": "the effect per unit of dose, averaged with weights that follow the dose's "
    "variance given the covariates",
    "average_slope": "the effect per unit of dose, averaged over the rows at their own doses",
    "association": "the unadjusted association, which is not an effect",
}


def estimand_name(estimand: str) -> str:
    name = ESTIMANDS.get(whole := estimand.removesuffix("_trimmed"), plain(estimand))
    return name + " among the rows that have counterparts" * (whole != estimand)


def design(answers: list[Answer], subject: Subject) -> Iterator[str]:
    settings, data = subject.settings, subject.settings.data
    given: Any = settings.design
    assert settings.question
    treatment = code(settings.question.treatment)
    if given is None:
        kind = "a randomised experiment" if settings.randomised else "an observational study"
        blocks = f", randomised within blocks of {codes(settings.blocks)}" * bool(settings.blocks)
        yield f"This was {kind} of the treatment {treatment}{blocks}."
    elif subject.strategy == "panel":
        kind = "a panel" if given.kind == "panel" else "repeated cross-sections"
        yield f"The study followed {kind} of {code(given.unit)} over {code(given.time)}."
        yield from _adoption(subject, treatment)
    elif subject.strategy == "series":
        yield f"This was an interrupted time series over {code(given.time)}."
        yield f"The treatment was {treatment}."
    else:
        fuzzy = subject.findings["cutoff_bins"]["fuzzy"].any()
        cutoff = given.cutoff if isinstance(given.cutoff, str) else exact(given.cutoff)
        yield (
            f"This was a {'fuzzy' if fuzzy else 'sharp'} regression discontinuity design, whose "
            f"treated side was {code(given.running)} {'at or ' * (given.ties == 'treated')}"
            f"{given.treated_side} {cutoff}."
        )
    pairs = dict.fromkeys(each.compared.names for each in answers if not each.compared.per_unit)
    if pairs and (given is None or subject.answer.compared.dose):
        compared = (f"{code(treated)} with {code(control)}" for control, treated in pairs)
        yield f"It compared {joined(compared, 50)}."
    if data.weights:
        yield f"Rows were weighted by the sampling weights {code(data.weights)}."
    if data.counts:
        yield f"Each line of the table stood for {code(data.counts)} rows, and is counted so here."
    if clusters := subject.analysed("clusters"):
        by = code(data.cluster) if data.cluster else f"neighbouring values of {code(data.time)}"
        yield f"The rows lay in {count(clusters, 'cluster')} of {by}."
    elif data.cluster:
        yield f"Rows were clustered by {code(data.cluster)}."


def _adoption(subject: Subject, treatment: str) -> Iterator[str]:
    units, treated, periods, cohorts = map(
        subject.analysed, ("units", "treated_units", "periods", "cohorts")
    )
    if units:
        size = f"There were {count(units, 'unit')} and {count(periods, 'period')}"
        if cohorts:
            yield f"{size}; {treated:,} adopted {treatment} for good, on {count(cohorts, 'date')}."
        elif subject.answer.compared.dose:
            yield f"{size}, and {treatment} was a dose."
        else:
            yield f"{size}; {treatment} switched on and off in {count(treated, 'unit')}."


def estimand(subject: Subject) -> Iterator[str]:
    answer, given = subject.answer, subject.definition
    name = estimand_name(answer.estimand)
    if answer.estimand == "local":
        name += " at the cutoff" if subject.strategy == "cutoff" else " among the compliers"
    measure = f"the mean of {code(answer.outcome)}"
    if answer.kind == BINARY:
        measure = f"the risk of {code(answer.outcome)}"
    elif answer.kind == RATIO:
        measure = (
            f"the ratio of the totals of {code(given.numerator)} and {code(given.denominator)}"
        )
        measure += ", linearised by the delta method [@deng2018]" * (subject.strategy == "backdoor")
    elif given.time:
        what = "the risk of" if answer.kind == RISK else "the restricted mean time without"
        measure = f"{what} {code(given.event)} by {code(given.time)} = {exact(given.horizon or 0)}"
        measure += f", with {code(given.competing)} as a competing event" * bool(given.competing)
    scale = "a relative difference" if answer.scale == "relative" else "a difference"
    yield (
        f"The estimand was {name}, as {scale} in "
        f"{measure}{' per unit of the treatment' * answer.compared.per_unit}."
    )
    if given.cap:
        yield f"The outcome was winsorised at its {given.cap:g} quantile over all arms."
    threshold = plain(threshold_size(answer, subject.settings))
    yield f"Its interval was compared with a threshold of {threshold}."


def identification(subject: Subject) -> Iterator[str]:
    settings, found, adjusted = subject.settings, subject.findings, subject.answer.adjusted_for
    identified = "The effect was identified" if subject.reliable else "Identification was sought"
    if subject.strategy in ("instrument", "frontdoor"):
        column = "instruments" if subject.strategy == "instrument" else "mediators"
        names = plain(found["identification"][column].iloc[0])
        route = "an instrumental variable" if column == "instruments" else "the front door"
        yield f"{identified} from a causal graph by {route}, through {names}."
    elif subject.answer.estimand == "association":
        yield "The primary estimator does not identify the effect."
    elif settings.randomised:
        yield f"{identified} by randomisation."
    elif subject.strategy == "backdoor" and settings.graph is not None:
        yield (
            f"{identified} from a causal graph by the generalised adjustment criterion "
            "[@perkovic2018]."
        )
    elif subject.strategy == "backdoor":
        yield f"{identified} by adjusting for a list of confounders, with no graph."
    name = "control series were" if subject.strategy == "series" else "adjustment set was"
    yield (f"The {name} {codes(adjusted)}." if adjusted else "Nothing was adjusted for.")
    if len(bad := bad_controls(found)) and subject.strategy == "backdoor":
        names = joined((f"{code(row.variable)} (a {row.role})" for row in bad.itertuples()), 200)
        yield f"Left out on purpose: {names}."


def assumptions(subject: Subject) -> Iterator[str]:
    if len(listed := subject.findings["assumptions"]["assumption"].unique()):
        outcome = f"`{subject.answer.outcome}`"  # Unnamed, it lets several share the list.
        lines = (f"- {plain(each.replace(outcome, 'the outcome'))}" for each in listed)
        yield "The answer rests on these assumptions.\n\n" + "\n".join(lines)
