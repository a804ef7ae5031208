"""Names and phrases that the chapters share. Quick to import."""

from collections.abc import Iterable
from typing import Literal

from whymake.report.nouns import noun
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import CHECKS
from whymake.spec.outcomes import NUMBER, OutcomeKind
from whymake.spec.results import Answer
from whymake.spec.settings.discontinuity import DiscontinuityDesign
from whymake.spec.settings.study import Settings
from whymake.spec.words import joined

Tone = Literal["plain", "firm", "good", "warn", "bad"]

BADGES: dict[str, tuple[str, Tone]] = {
    "pass": ("Pass", "good"),
    "warn": ("Warning", "warn"),
    "fail": ("Fail", "bad"),
    "not_evaluated": ("Not evaluated", "plain"),
    "not_applicable": ("Not applicable", "plain"),
    "failed": ("Failed", "bad"),
    "above": ("Above", "firm"),
    "below": ("Below", "firm"),
    "inconclusive": ("Inconclusive", "warn"),
    "unreliable": ("Unreliable", "bad"),
    "better": ("Better", "good"),
    "cleared": ("Cleared", "plain"),
    "short": ("Falls short", "warn"),
    "worse": ("Worse", "bad"),
    "breached": ("Breached", "bad"),
    "ship": ("Ship", "good"),
    "hold": ("Hold", "warn"),
    "stop": ("Stop", "bad"),
}
"""The word and the tone of each status, verdict, standing and decision."""

_WHOSE = {
    "ate": "across all {rows} in the study",
    "att": "among the treated {rows}",
    "atc": "among the untreated {rows}",
    "ato": "among {rows} with a fair chance of either arm",
    "constant_effect": "assuming the same effect for all {rows}",
    "weighted_slope": "mainly among {rows} whose dose varies most",
    "average_slope": "across all {rows}, each at its own dose",
    "ate_trimmed": "across the {rows} that have counterparts in the other arm",
    "att_trimmed": "among the treated {rows} that have untreated counterparts",
    "atc_trimmed": "among the untreated {rows} that have treated counterparts",
    "association": "before any adjustment",
}


def short(label: object, most: int = 36) -> str:
    """A label cut in the middle, so that it leaves room for its figure."""
    text = str(label)
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def comparison(answer: Answer) -> str:
    contrast = "" if answer.compared.per_unit else f": {answer.contrast}"
    return f"`{answer.outcome}`{contrast}"


def check_title(name: str) -> str:
    """Stored results may hold a check that is no longer made."""
    return CHECKS[name].title if name in CHECKS else name.replace("_", " ").capitalize()


def check_names(names: Iterable[str]) -> str:
    """Each check once, as in the middle of a sentence."""
    return joined(map(_running, dict.fromkeys(map(check_title, names))))


def method_names(names: Iterable[str], kind: OutcomeKind = NUMBER) -> str:
    """Estimators, as in the middle of a sentence."""
    return joined(
        _running(ESTIMATORS[n].about(kind).title) if n in ESTIMATORS else f"`{n}`" for n in names
    )


def opening(phrase: str) -> str:
    """As at the start of a sentence."""
    return phrase[:1].upper() + phrase[1:]


def _running(title: str) -> str:
    proper = title.startswith(("Hausman", "E-value", "Bayesian"))
    return title if proper else title[0].lower() + title[1:]


def whose(estimand: str, settings: Settings) -> str:
    """The rows that an estimand describes."""
    rows = noun(settings).plural
    if estimand == "att" and settings.declared.treated:
        return settings.declared.treated
    if estimand == "local" and settings.kind == "discontinuity":
        return f"at {cutoff(settings)}"
    if estimand == "local":
        return settings.declared.local.replace("rows", rows)
    words = _WHOSE.get(estimand, estimand.replace("_", " "))
    return words.replace("{rows}", rows) if settings.report.rows else _bare(words, rows)


def _bare(words: str, rows: str) -> str:
    """With no noun of the study's own, "the treated" says more than "the treated rows"."""
    return words.replace("treated {rows}", "treated").replace("{rows}", rows)


def cutoff(settings: Settings) -> str:
    design = settings.design
    assert isinstance(design, DiscontinuityDesign)
    value = design.cutoff if isinstance(design.cutoff, str) else f"{design.cutoff:.12g}"
    return f"the cutoff of {value} in `{design.running}`"
