"""What an effect compares. Its label is only ever shown or matched, never read."""

from dataclasses import dataclass

Treatment = str | float | None
"""The name of an arm, or a dose."""


@dataclass(frozen=True)
class Contrast:
    """Two arms, two doses or, with neither, one more unit of a dose."""

    control: Treatment = None
    treated: Treatment = None

    @property
    def dose(self) -> bool:
        return not isinstance(self.control, str)

    @property
    def per_unit(self) -> bool:
        return self.control is None

    @property
    def doses(self) -> tuple[float, float] | None:
        """The control and the treated dose, if it names two."""
        if isinstance(self.control, int | float) and isinstance(self.treated, int | float):
            return self.control, self.treated
        return None

    @property
    def names(self) -> tuple[str, str]:
        """The control and the treated level, as they are written."""
        return _name(self.control), _name(self.treated)

    @property
    def label(self) -> str:
        """What stands in the `contrast` column of a result."""
        control, treated = self.names
        return "per unit" if self.per_unit else f"{treated} vs {control}"


PER_UNIT = Contrast()
INDICATOR = Contrast("0", "1")
"""A treatment that is given or not, so that its levels need no mention."""


def scenario_label(name: str) -> str:
    """The `contrast` of a check on a what-if scenario."""
    return f"scenario {name}"


def change_label(name: str) -> str:
    """The `contrast` of a check on one of the `changes`."""
    return f"change {name}"


def _name(level: Treatment) -> str:
    if isinstance(level, int | float):
        return str(level + 0.0).removesuffix(".0")
    return level or ""
