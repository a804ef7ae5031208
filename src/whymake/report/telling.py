"""The result tables as a reader is told them: in the study's nouns, and with no unsound claim.

Checks write "row" and "unit", and know nothing of the verdict. Both are put right here, once for
every chapter and the terminal, so that a new name reruns no check.
"""

import re

import pandas as pd

from whymake.report.nouns import Noun, noun
from whymake.spec import checks
from whymake.spec.findings import Findings
from whymake.spec.folder import Run
from whymake.spec.settings.study import Settings

CLAIMING_TABLES = (
    *("averages", "benchmarks", "censoring_shifts", "cohort_effects", "counterfactuals"),
    *("dose_response", "e_values", "exceedance", "hazard_ratios", "naive_gap", "robustness"),
    *("specifications", "standardised_means", "survival_measures", "trend_sensitivity"),
)
CLAIMING_CHECKS = (
    *(checks.AGREEMENT, checks.COHORTS, checks.DEPENDENT_CENSORING, checks.E_VALUE),
    *(checks.PLACEBO_SPACE, checks.ROBUSTNESS_VALUE, checks.SPECIFICATION_CURVE),
    checks.TREND_SENSITIVITY,
)
"""These say how large the effect is, or how firm, and are no help in finding a fault."""

GROUPS = Noun("groups", "group")
_CHECKS = ("checks", "analysis_checks")
_SENTENCES = (
    *((name, "message") for name in (*_CHECKS, "data_notes", "notices")),
    *(("assumptions", "assumption"), ("holes", "hole")),
    *(("estimates", "note"), ("estimates", "interval")),
)
"""The tables and columns that hold whymake's own sentences."""
_OF_THE_TABLE = (checks.ABSENT_ROWS.name, checks.ADOPTION_DATES.name, checks.DEPENDENCE.name)
"""Like notices, their messages are about rows as such: absent ones, or copies."""
_WORD = re.compile(
    r"""`[^`]*`|\b(?:per|own|more)[ ]units?\b  # A user's text, and a unit of measure, stay.
    |\b(?P<article>an?[ ])?(?P<word>row|unit)(?P<plural>s)?\b(?P<owns>'s?)?
    (?![ ]\d[\d,]*\b(?![.%]\d|%))  # So does a row that is given by its number.""",
    re.IGNORECASE | re.VERBOSE,
)


def as_told(run: Run) -> Findings:
    """A section that shows a claim finds no rows for an unreliable answer, and is left out."""
    findings, tables = run.findings, dict(run.findings.tables)
    every = {"": run.answers, **run.further}
    unsound = [
        (analysis, answer.outcome, answer.contrast)
        for analysis, answers in every.items()
        for answer in answers
        if answer.verdict == "unreliable"
    ]
    for name in (name for name in (*CLAIMING_TABLES, *_CHECKS) if unsound and name in findings):
        table = tables[name]
        keys = table.reindex(columns=["analysis", "outcome", "contrast"], fill_value="")
        claims = pd.MultiIndex.from_frame(keys).isin(unsound)
        if name in _CHECKS:
            claims &= table["check"].isin([check.name for check in CLAIMING_CHECKS])
        tables[name] = table[~claims]
    return in_words(Findings(tables, validate=False), run.settings)


def in_words(findings: Findings, settings: Settings) -> Findings:
    """With the study's nouns in each of whymake's sentences."""
    tables = dict(findings.tables)
    for name, column in (each for each in _SENTENCES if each[0] in findings):
        table = tables[name]
        literal = [name == "notices"] * len(table)
        if name in _CHECKS:
            literal = list(table["check"].isin(_OF_THE_TABLE))
        told = [
            in_nouns(text, settings, rows=not kept)
            for text, kept in zip(table[column].fillna(""), literal, strict=True)
        ]
        tables[name] = table.assign(**{column: told})
    return Findings(tables, validate=False)


def in_nouns(text: str, settings: Settings, *, rows: bool = True) -> str:
    """A sentence of whymake's own, with the study's words for "row" and "unit"."""
    nouns = {
        "row": row_noun(settings) if rows else Noun("rows", "row"),
        "unit": unit_noun(settings),
    }

    def renamed(found: re.Match[str]) -> str:
        if not found["word"]:
            return found[0]
        own = nouns[found["word"].lower()]
        word = own.plural if found["plural"] else own.singular
        if found["owns"]:
            word += "'" if found["plural"] and word.endswith("s") else "'s"
        if found["article"]:
            vowel = re.match(r"(?!uni|us[eu]|eu|one\b)[aeiou]|hour|honou?r", word, re.IGNORECASE)
            word = f"{'an' if vowel else 'a'} {word}"
        return word[0].upper() + word[1:] if found[0][0].isupper() else word

    return _WORD.sub(renamed, text)


def row_noun(settings: Settings) -> Noun:
    """In a panel, a row is one unit in one period."""
    own = noun(settings)
    if getattr(settings.design, "kind", "") != "panel":
        return own
    return Noun(f"{own.singular}-periods", f"{own.singular}-period")


def unit_noun(settings: Settings) -> Noun:
    """What a design follows over time."""
    kinds = {"panel": noun(settings), "cross_sections": GROUPS}
    return kinds.get(getattr(settings.design, "kind", ""), Noun("units", "unit"))
