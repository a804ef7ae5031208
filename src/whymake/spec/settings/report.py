"""The `report` block."""

import re
from pathlib import PurePath

from whymake.spec.settings.base import Model, Names


class ReportSettings(Model):
    """Wording for readers who do not know the table. It changes no number."""

    title: str | None = None
    """Left out: "The effect of TREATMENT on OUTCOME"."""
    rows: str | tuple[str, str] | None = None
    """What the rows are, in the plural, such as `patients`. In a panel, what its units are. For an
    irregular word, give the singular too: `[mice, mouse]`."""
    threshold: str | dict[str, str] | None = None
    """What `question.threshold` stands for, such as `the discount's cost`, or that by outcome."""
    labels: dict[str, str] = {}
    """What the title and the answer call the treatment and the outcomes, by column, such as
    `{qsmk: quitting smoking}`."""
    units: dict[str, str] = {}
    """The units of numeric outcomes in the answer, by column, such as `{wt82_71: kg}`."""
    full: bool = False
    """Show every method's workings, tables and checks, for every outcome and contrast. Otherwise,
    with more than four of those, the chapters summarise, and spell out only what failed or warned.
    """
    notebooks: Names = ()
    """[Notebooks of your own](own-code.md#a-notebook), each of which becomes a chapter."""

    @property
    def chapters(self) -> dict[str, str]:
        """Each notebook's path, by a name that suits a job and a file, and is none of whymake's."""
        found: dict[str, str] = {}
        for path in dict.fromkeys(self.notebooks):
            name = "own-" + re.sub(r"[^a-z0-9_]+", "-", PurePath(path).stem.lower())[:60]
            while name in found:
                name += "_"
            found[name] = path
        return found
