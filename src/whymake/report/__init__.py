"""Figures, wording and rendering. Reads result tables and nothing else.

This module is quick to import, since the Snakefile reads it.
"""

from whymake.spec.settings.study import Settings


def notebooks(settings: Settings) -> list[str]:
    """Those under `notebooks/` that this study has, and the user's own, in the order of reading."""
    asked = settings.question is not None
    extras = {"heterogeneity": settings.heterogeneity, "scenarios": settings.scenarios}
    timed = any(outcome.time for outcome in settings.outcomes.values())
    return [
        *["answer"] * asked,
        *["survival"] * timed,
        *["mediation"] * bool(settings.question and settings.question.mediator),
        *["analyses"] * settings.further,
        *(name for name, wanted in extras.items() if wanted),
        *["changes"] * bool(settings.changes),
        *settings.report.chapters,
        "study",
        *settings.declared.chapters * asked,
        "record",
    ]
