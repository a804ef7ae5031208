"""The `report` block."""

from whymake.spec.settings.base import Model


class ReportSettings(Model):
    """Wording for readers who do not know the table. It changes no number."""

    title: str | None = None
    """Left out: "The effect of TREATMENT on OUTCOME"."""
    labels: dict[str, str] = {}
    """What the title and the answer call the treatment and the outcomes, by column, such as
    `{qsmk: quitting smoking}`."""
    units: dict[str, str] = {}
    """The units of numeric outcomes in the answer, by column, such as `{wt82_71: kg}`."""
    full: bool = False
    """Repeat every section for every outcome and contrast. Otherwise, with more than four, the
    chapters summarise in tables, and spell out only what failed or warned."""
