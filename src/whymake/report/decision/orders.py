"""An order in words. It reaches no further than the rows that the estimand is about."""

from whymake.report.blocks import View
from whymake.report.headline import treatment
from whymake.report.wording import cutoff
from whymake.spec.contrasts import INDICATOR
from whymake.spec.results import Answer
from whymake.spec.settings.study import Settings

_ORDERS = {
    "keep": ("Keep {what}{whom}", "Stop {what}{whom}"),
    "adopt": ("Go ahead with {what}{whom}", "Do not go ahead with {what}{whom}"),
    "extend": ("Extend {what} to the {rows} without it", "Do not extend {what} to more {rows}"),
    "dose": ("Raise {what} a little{whom}", "Do not raise {what}{whom}"),
}
"""For good news and for bad, by whom the effect is about."""


def subject(answer: Answer, settings: Settings) -> str:
    if settings.kind == "discontinuity" and not (settings.question and settings.question.treatment):
        return "the treatment"
    if answer.compared.per_unit or answer.compared == INDICATOR or not settings.declared.named_arms:
        return treatment(settings)
    control, treated = answer.compared.names
    return f"{treatment(settings)} at `{treated}` rather than `{control}`"


def order(view: View, answer: Answer, standing: str) -> str:
    """What an answer of this standing calls for."""
    kind, whom = _scope(view, answer)
    words = _ORDERS["dose" if answer.compared.per_unit else kind][
        standing not in ("better", "cleared")
    ]
    if answer.compared.per_unit and standing == "worse":
        words = "Lower {what} a little{whom}"
    return words.format(what=subject(answer, view.settings), whom=whom, rows=view.noun.plural)


def _scope(view: View, answer: Answer) -> tuple[str, str]:
    """The kind of order that the estimand allows, and for whom."""
    settings, rows = view.settings, view.noun.plural
    estimand = answer.estimand
    if estimand == "constant_effect" and settings.question:
        estimand = settings.question.estimand or "ate"
    if settings.kind == "discontinuity":
        fuzzy = view.findings["cutoff_bins"]["fuzzy"].any()
        return "keep", f" for {rows} {'swayed by' if fuzzy else 'near'} {cutoff(settings)}"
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
    names = ", ".join(few["names"])
    if view.settings.kind != "panel" or view.noun.singular.lower() in names.lower():
        return f" in {names}"
    return f" in {view.noun.singular if few['units'].sum() == 1 else view.noun.plural} {names}"
