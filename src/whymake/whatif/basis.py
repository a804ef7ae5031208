"""The functional forms that a mechanism can take, as columns built from its inputs.

Splines, steps and products, unlike trees, are refitted in milliseconds, do not shrink effects
towards zero, and respond to a small shift in an input.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import expit

from whymake.stats.families import Elementwise
from whymake.stats.normal_equations import null_space, whitener
from whymake.stats.splines import natural_cubic_terms, quantile_knots
from whymake.whatif.variables import Variable

MOST_TERMS = 150
"""Beyond the linear ones."""
ROWS_PER_TERM = 10

_NEGLIGIBLE = 1e-12
"""The terms of a spline with many knots are so alike that the usual tolerance would drop some."""
_OFF_PLANE = 1e-4
_BLOCK, _KEPT = 8192, 50_000


class NotEstimable(Exception):
    """Inputs that determine one another in the data were asked to move apart."""


@dataclass(frozen=True)
class Breakpoint:
    """A jump in a regression, where one input passes a threshold."""

    place: int
    at: float
    hinge: bool = False
    """The slope changes there too, by a hinge term."""
    width: float = 0.0
    """If not 0, it is a logistic rise of this scale."""

    def columns(self, values: np.ndarray, standard: np.ndarray) -> np.ndarray:
        """The step itself first. A rise has two more, which let its place and width be fitted."""
        if self.width:
            past = expit(gaps := (values - self.at) / self.width)
            return np.array([past, past * (1 - past), past * (1 - past) * gaps])
        past = 1.0 * (values > self.at)
        return np.array([past, past * standard]) if self.hinge else past[None]


@dataclass(frozen=True)
class FunctionalForm:
    df: int
    """Degrees of freedom for each numeric input: a line, a parabola, or a natural spline."""
    cross_df: int
    """Those that it has in its interactions with each other input, and with each step."""
    logged: bool = False
    """Inputs with a long tail enter by their logarithms."""
    raw: bool = False
    """They also enter as they are."""
    focus: tuple[str, ...] = ()
    """If given, only the products that have one of these inputs."""
    steps: tuple[Breakpoint, ...] = ()

    @property
    def title(self) -> str:
        curve = {1: "linear", 2: "quadratic"}.get(self.df, "splines") + " in logs" * self.logged
        extras = " and ".join(["steps"] * bool(self.steps) + ["interactions"] * bool(self.cross_df))
        return f"{curve} with {extras}" if extras else curve


LINEAR = FunctionalForm(1, 0)
FORMS = (
    FunctionalForm(1, 1),
    *(FunctionalForm(df, cross) for df in (2, 4, 8, 15) for cross in (0, 1)),
    FunctionalForm(4, 3),
    FunctionalForm(8, 5),
    *(FunctionalForm(df, cross, True) for df in (1, 2, 4, 8) for cross in (0, 1)),
    *(FunctionalForm(df, cross, True, True) for df, cross in ((1, 0), (1, 1), (4, 0))),
)


@dataclass(frozen=True, eq=False)
class Predictors:
    """A mechanism's inputs, in the rows that it is fitted to."""

    parents: Sequence[Variable]
    inputs: np.ndarray
    focus: tuple[str, ...] = ()
    whole: bool = True
    """If these are only some of the rows, inputs that agree in them can still be told apart."""

    @cached_property
    def logs(self) -> dict[int, Elementwise]:
        """By place, for the inputs that have a long tail."""
        curves = {place: _log_curve(self.inputs[:, place]) for place in self.numeric}
        return {place: curve for place, curve in curves.items() if curve}

    @cached_property
    def numeric(self) -> list[int]:
        return [place for place, parent in enumerate(self.parents) if not parent.levels]

    @cached_property
    def orders(self) -> dict[int, np.ndarray]:
        """The rows, from each numeric input's least value to its greatest."""
        return {place: np.argsort(self.inputs[:, place], kind="stable") for place in self.numeric}

    def basis(self, form: FunctionalForm) -> "Basis":
        """Its design is built once for all the scales and models that try it."""
        if form not in self._bases:
            self._bases[form] = Basis(self, form)
        return self._bases[form]

    def bases(self, forms: Sequence[FunctionalForm], most: int) -> Iterator["Basis"]:
        """For those of the forms that differ here, and have at most `most` terms."""
        linear = self.basis(LINEAR)
        most = min(most, linear.size + MOST_TERMS, len(self.inputs) // ROWS_PER_TERM)
        focused = [
            replace(form, focus=self.focus) for form in forms if form.cross_df and self.focus
        ]
        for form in [*forms, *focused]:
            if (
                (form.cross_df and len(self.parents) < 2 and not form.steps)
                or (form.df > 1 and not self.numeric)
                # Logarithms would hide that the inputs determine one another.
                or (form.logged and (not self.logs or linear.null_space.size))
            ):
                continue
            if linear.size < (basis := self.basis(form)).size + form.logged <= most:
                yield basis

    @cached_property
    def _bases(self) -> dict[FunctionalForm, "Basis"]:
        return {}


class Basis:
    def __init__(self, causes: Predictors, form: FunctionalForm) -> None:
        self.causes, self.form = causes, form
        self.parents, self.inputs = causes.parents, causes.inputs
        self._logs = causes.logs if form.logged else {}
        transformed = self._transformed(self.inputs)
        self._centre, spread = transformed.mean(axis=1), transformed.std(axis=1)
        self._scale = np.where(spread > 0, spread, 1.0)
        standard = self.standard(self.inputs)
        self._knots = {
            df: [quantile_knots(x, df + 1, 0.1 / df) if df > 1 else np.empty(0) for x in standard]
            for df in {1, form.df, form.cross_df} - {0}
        }

    @cached_property
    def size(self) -> int:
        own = self._widths(self.form.df)
        crossed = self._widths(self.form.cross_df or 1) + [1] * len(self.form.steps)
        extra = sum(3 if step.width else 1 + step.hinge for step in self.form.steps)
        extra += self.form.raw * len(self._logs)
        return 1 + sum(own) + extra + sum(crossed[a] * crossed[b] for a, b in self._pairs)

    @cached_property
    def design(self) -> np.ndarray:
        """The observed rows, in uncorrelated columns of unit size."""
        return np.hstack([self._whitening.T @ block for block in self._in_blocks(self.inputs)]).T

    def combine(self, inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The fitted function at these inputs, for each row of coefficients of `design`."""
        if inputs is self.inputs:
            return coefficients @ self.design.T
        raw = coefficients @ self._whitening.T
        if self._straight:
            slopes = raw[..., 1:] / self._scale
            return slopes @ inputs.T + (raw[..., 0] - slopes @ self._centre)[..., None]
        fitted = []
        for columns in self._in_blocks(inputs):
            if (np.abs(self.null_space @ columns[: self.null_space.shape[1]]) > _OFF_PLANE).any():
                raise NotEstimable
            fitted.append(raw @ columns)
        return np.hstack(fitted)

    def moved(self, steps: Sequence[Breakpoint]) -> Self:
        """With its steps at other thresholds. A coefficient keeps its meaning."""
        other = copy(self)
        other.form = replace(self.form, steps=tuple(steps))
        other._whitening, other.null_space = self._whitening, self.null_space
        other.__dict__.pop("design", None)
        return other

    def release(self) -> None:
        """Free a large design, which is built again if it is needed."""
        if self.size * len(self.inputs) > _KEPT:
            self.__dict__.pop("design", None)

    def standard(self, inputs: np.ndarray) -> np.ndarray:
        """A row for each input, on the scale of the curves."""
        return (self._transformed(inputs) - self._centre[:, None]) / self._scale[:, None]

    @cached_property
    def null_space(self) -> np.ndarray:
        """The linear combinations of the inputs that are the same in every observed row."""
        linear = 1 + sum(self._widths(1))
        return null_space(self._gram[:linear, :linear]) if self.causes.whole else np.empty((0, 0))

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        """The places of the inputs that are multiplied together. Steps count as further ones."""
        parents = [*self.parents, *(self.parents[step.place] for step in self.form.steps)]
        wanted = [parent.name in self.form.focus or not self.form.focus for parent in parents]
        pairs = combinations(range(len(wanted)), 2) if self.form.cross_df else ()
        return [(a, b) for a, b in pairs if wanted[a] or wanted[b]]

    @cached_property
    def _straight(self) -> bool:
        """The inputs can be used as they are, which is the common case and much the quickest."""
        numeric = not any(parent.levels for parent in self.parents)
        return self.form == LINEAR and numeric and not self.null_space.size

    @cached_property
    def _gram(self) -> np.ndarray:
        products = [block @ block.T for block in self._in_blocks(self.inputs)]
        return np.sum(products, axis=0) / len(self.inputs)

    @cached_property
    def _whitening(self) -> np.ndarray:
        return whitener(self._gram, tolerance=_NEGLIGIBLE)

    def _in_blocks(self, inputs: np.ndarray) -> Iterator[np.ndarray]:
        """The terms for a few rows at a time, which stay in the processor's cache."""
        return (self._expand(inputs[at : at + _BLOCK]) for at in range(0, len(inputs), _BLOCK))

    def _expand(self, inputs: np.ndarray) -> np.ndarray:
        """A row for each term, the constant and the linear ones first."""
        form, standard = self.form, self.standard(inputs)
        own = self._by_input(inputs, standard, form.df)
        split = [len(b) if p.levels else 1 for p, b in zip(self.parents, own, strict=True)]
        terms: list[np.ndarray] = [np.ones((1, len(inputs)))]
        terms += [block[:at] for block, at in zip(own, split, strict=True)]
        terms += [block[at:] for block, at in zip(own, split, strict=True)]
        terms += [inputs.T[[place]] for place in self._logs if form.raw]
        steps = [step.columns(inputs[:, step.place], standard[step.place]) for step in form.steps]
        terms += steps
        if form.cross_df:
            parts = self._by_input(inputs, standard, form.cross_df) + [s[:1] for s in steps]
            for a, b in self._pairs:
                terms.append((parts[a][:, None] * parts[b]).reshape(-1, len(inputs)))
        return np.vstack(terms)

    def _by_input(self, inputs: np.ndarray, standard: np.ndarray, size: int) -> list[np.ndarray]:
        parts = zip(self.parents, inputs.T, standard, self._knots[size], strict=True)
        return [p.columns(raw) if p.levels else _curve(x, knots) for p, raw, x, knots in parts]

    def _widths(self, size: int) -> list[int]:
        pairs = zip(self.parents, self._knots[size], strict=True)
        return [len(p.levels) - 1 if p.levels else max(len(knots) - 1, 1) for p, knots in pairs]

    def _transformed(self, inputs: np.ndarray) -> np.ndarray:
        if not self._logs:
            return inputs.T
        return np.array([self._logs.get(at, np.asarray)(x) for at, x in enumerate(inputs.T)])


def _log_curve(values: np.ndarray) -> Elementwise | None:
    """A logarithm for a cause with a long right tail, which is also defined below its range."""
    centred, least = values - values.mean(), values.min()
    if least < 0 or np.mean(centred**3) <= np.mean(centred**2) ** 1.5:
        return None
    offset = 0.0 if least else np.quantile(values[values > 0], 0.1)

    def curve(x: np.ndarray) -> np.ndarray:
        above = (x - least) / (least + offset)
        return np.copysign(np.log1p(np.abs(above)), above)

    return curve


def _curve(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A line, a parabola or a natural cubic spline, with one term fewer than the knots."""
    if len(knots) <= 3:
        return np.array([x, x * x]) if len(knots) == 3 else x[None]
    return np.array([x, *natural_cubic_terms(x, knots)])
