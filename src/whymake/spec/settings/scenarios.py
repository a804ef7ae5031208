"""The `scenarios` and `model` blocks."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from whymake.spec.errors import did_you_mean
from whymake.spec.settings.base import Level, Model, Names

Operation = Literal["set", "add", "multiply"]
Shape = Literal["auto", "linear", "nonlinear"]

_OPERATIONS: tuple[Operation, ...] = ("set", "add", "multiply")


class Change(Model):
    """What happens to one variable: one of `set`, `add` and `multiply`."""

    set: Level | None = None
    """The number or level that it takes."""
    add: float | None = None
    """What is added to it."""
    multiply: float | None = None
    """What it is multiplied by: `0.8` is 20% less."""
    sweep: tuple[float, ...] = Field((), max_length=25)
    """Other numbers to set, add or multiply by, which trace a response curve."""

    @property
    def operation(self) -> Operation:
        return next(name for name in _OPERATIONS if getattr(self, name) is not None)

    @property
    def amount(self) -> Level:
        return getattr(self, self.operation)

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(getattr(self, name) is not None for name in _OPERATIONS) != 1:
            raise ValueError("Give exactly one of `set`, `add` and `multiply`.")
        return self


class Scenario(Model):
    """Changes to one or more variables, such as `{Call waiting time: {multiply: 0.8}}`.

    A key that holds a block is a variable to change, even one called `where` or `cost`.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Change] = Field(init=False)

    where: str | Change | None = None
    """The rows to change, written like `data.where`. Left out, all of them."""
    cost: float | Change | None = None
    """What the whole scenario costs, in the units of `model.values`."""
    cost_per_row: float | Change | None = None
    """What it costs for each row that it changes, on top of `cost`."""

    @property
    def changes(self) -> dict[str, Change]:
        return {name: value for name, value in self if isinstance(value, Change)}

    @property
    def subset(self) -> str | None:
        return self.where if isinstance(self.where, str) else None

    def cost_of(self, rows: float) -> float | None:
        """Of changing so many rows. None if no cost was given."""
        parts = ((self.cost, 1.0), (self.cost_per_row, rows))
        given = [price * times for price, times in parts if isinstance(price, float)]
        return sum(given) if given else None

    @model_validator(mode="before")
    @classmethod
    def _variables_take_blocks(cls, values: Any) -> Any:
        for name, value in values.items() if isinstance(values, Mapping) else ():
            if name in Change.model_fields and not isinstance(value, Mapping):
                raise ValueError(f"`{name}` belongs under a variable: `VARIABLE: {{{name}: …}}`.")
            if name not in cls.model_fields and not isinstance(value, Mapping | Change):
                raise ValueError(
                    f"Say what happens to `{name}`, such as `{name}: {{multiply: 0.8}}`, with "
                    f"`set`, `add` or `multiply`.{did_you_mean(str(name), cls.model_fields)}"
                )
        return values

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.changes:
            raise ValueError("It changes nothing. Add a variable, such as `price: {add: 1}`.")
        if sum(bool(change.sweep) for change in self.changes.values()) > 1:
            raise ValueError("Only one of its variables can have a `sweep`.")
        return self


class Lag(Model):
    """A node of the graph that stands for an earlier value of a column."""

    column: str
    """The column that it repeats."""
    periods: int = Field(1, ge=1)
    """How far back it looks, in steps of `model.time`."""


class CausalModel(Model):
    """The structural causal model behind `scenarios` and `changes`."""

    outcomes: Names = ()
    """The variables whose change is stated first and split among paths. Left out: those in
    `values` or the `question`, or else the ends of the graph."""
    values: dict[str, float] = {}
    """What one unit of each variable is worth, negative if less is better, such as
    `{Churn: -40}`. A level of a category is written `plan = gold`. Turns net benefits on."""
    mechanisms: dict[str, Shape] = {}
    """How a node depends on its causes. With `auto`, the default, held-out rows decide."""
    time: str | None = None
    """The column that puts the rows in order. Resampling then goes by blocks of periods. Left out,
    `data.time`."""
    lags: dict[str, Lag] = {}
    """Nodes that are earlier values of a column, within each `data.cluster` if there is one."""
    block: int | None = Field(None, ge=1)
    """The periods in a block. Left out, it grows with the variables' autocorrelation."""
    resamples: int = Field(200, ge=20, le=10_000)
    """How often the mechanisms are chosen and fitted again for the intervals."""
    rows: int = Field(100_000, ge=1_000)
    """A larger table without `lags` is modelled on this many random rows, which the intervals
    allow for."""

    @model_validator(mode="after")
    def _has_time(self) -> Self:
        if (self.lags or self.block) and self.time is None:
            raise ValueError("`lags` and `block` need `time`, the column that orders the rows.")
        return self
