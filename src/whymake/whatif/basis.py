"""The shapes that a mechanism can take, as columns built from its inputs.

Splines and products, unlike trees, are refitted in milliseconds, do not shrink effects towards
zero, and respond to a small shift in an input.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from whymake.whatif.variables import Variable

MOST_TERMS = 150
"""Beyond the linear ones."""
ROWS_PER_TERM = 10

_NEGLIGIBLE, _OFF_PLANE = 1e-12, 1e-4
_BLOCK = 8192


class Inseparable(Exception):
    """Inputs that determine one another in the data were asked to move apart."""


@dataclass(frozen=True)
class Form:
    own: int
    """The columns of each numeric input: a line, a parabola, or more for a natural spline."""
    crossed: int
    """Its columns in the products with each other input."""
    focus: tuple[str, ...] = ()
    """If given, only the products that have one of these inputs."""

    @property
    def title(self) -> str:
        curve = {1: "linear", 2: "quadratic"}.get(self.own, "splines")
        return curve + " with interactions" * bool(self.crossed)


LINEAR = Form(1, 0)
FORMS = (
    LINEAR,
    Form(1, 1),
    *(Form(own, crossed) for own in (2, 4, 8, 15) for crossed in (0, 1)),
    Form(4, 3),
    Form(8, 5),
)


class Basis:
    def __init__(self, parents: Sequence[Variable], inputs: np.ndarray, form: Form) -> None:
        self.parents, self.inputs, self.form = parents, inputs, form
        self._centre, spread = inputs.mean(axis=0), inputs.std(axis=0)
        self._scale = np.where(spread > 0, spread, 1.0)
        self._knots = {
            size: [_knots(column, size) for column in self._standard(inputs)]
            for size in {1, form.own, form.crossed} - {0}
        }

    @cached_property
    def size(self) -> int:
        own = self._widths(self.form.own)
        crossed = self._widths(self.form.crossed or 1)
        return 1 + sum(own) + sum(crossed[a] * crossed[b] for a, b in self._pairs)

    @cached_property
    def design(self) -> np.ndarray:
        """The observed rows, in uncorrelated columns of unit size."""
        return np.hstack([self._whitening.T @ block for block in self._in_blocks(self.inputs)]).T

    def combine(self, inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The fitted function at these inputs, given coefficients of `design`."""
        if inputs is self.inputs:
            return self.design @ coefficients
        raw = self._whitening @ coefficients
        if self._straight:
            slopes = raw[1:] / self._scale[:, None]
            return (slopes.T @ inputs.T).T + (raw[0] - self._centre @ slopes)
        fitted = []
        for columns in self._in_blocks(inputs):
            if (np.abs(self._ties @ columns[: self._ties.shape[1]]) > _OFF_PLANE).any():
                raise Inseparable
            fitted.append(raw.T @ columns)
        return np.hstack(fitted).T

    def release(self) -> None:
        """Free the design, which is built again if it is needed."""
        self.__dict__.pop("design", None)

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        """The places of the inputs that are multiplied together."""
        wanted = [parent.name in self.form.focus or not self.form.focus for parent in self.parents]
        pairs = combinations(range(len(wanted)), 2) if self.form.crossed else ()
        return [(a, b) for a, b in pairs if wanted[a] or wanted[b]]

    @cached_property
    def _straight(self) -> bool:
        """The inputs can be used as they are, which is the common case and much the quickest."""
        numeric = not any(parent.levels for parent in self.parents)
        return self.form == LINEAR and numeric and not self._ties.size

    @cached_property
    def _gram(self) -> np.ndarray:
        products = [block @ block.T for block in self._in_blocks(self.inputs)]
        return np.sum(products, axis=0) / len(self.inputs)

    @cached_property
    def _whitening(self) -> np.ndarray:
        sizes, directions, kept = _spectrum(self._gram)
        return directions[:, kept] / np.sqrt(sizes[kept])

    @cached_property
    def _ties(self) -> np.ndarray:
        """The linear combinations of the inputs that are the same in every observed row."""
        linear = 1 + sum(self._widths(1))
        _, directions, kept = _spectrum(self._gram[:linear, :linear])
        return directions[:, ~kept].T

    def _in_blocks(self, inputs: np.ndarray) -> Iterator[np.ndarray]:
        """The terms for a few rows at a time, which stay in the processor's cache."""
        return (self._expand(inputs[at : at + _BLOCK]) for at in range(0, len(inputs), _BLOCK))

    def _expand(self, inputs: np.ndarray) -> np.ndarray:
        """A row for each term, the constant and the linear ones first."""
        own = self._by_input(inputs, self.form.own)
        split = [len(b) if p.levels else 1 for p, b in zip(self.parents, own, strict=True)]
        terms = [np.ones((1, len(inputs)))]
        terms += [block[:at] for block, at in zip(own, split, strict=True)]
        terms += [block[at:] for block, at in zip(own, split, strict=True)]
        if self.form.crossed:
            parts = self._by_input(inputs, self.form.crossed)
            for a, b in self._pairs:
                terms.append((parts[a][:, None] * parts[b]).reshape(-1, len(inputs)))
        return np.vstack(terms)

    def _by_input(self, inputs: np.ndarray, size: int) -> list[np.ndarray]:
        parts = zip(self.parents, inputs.T, self._standard(inputs), self._knots[size], strict=True)
        return [p.columns(raw) if p.levels else _curve(x, knots) for p, raw, x, knots in parts]

    def _widths(self, size: int) -> list[int]:
        pairs = zip(self.parents, self._knots[size], strict=True)
        return [len(p.levels) - 1 if p.levels else max(len(knots) - 1, 1) for p, knots in pairs]

    def _standard(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs.T - self._centre[:, None]) / self._scale[:, None]


def bases(
    parents: Sequence[Variable], inputs: np.ndarray, most: int, focus: tuple[str, ...] = ()
) -> Iterator[Basis]:
    """The linear basis, then each other that differs and has at most `most` terms."""
    linear = Basis(parents, inputs, LINEAR)
    yield linear
    most = min(most, linear.size + MOST_TERMS, len(inputs) // ROWS_PER_TERM)
    curved = any(not parent.levels for parent in parents)
    focused = [replace(form, focus=focus) for form in FORMS if form.crossed and focus]
    for form in [*FORMS[1:], *focused]:
        if (form.crossed and len(parents) < 2) or (form.own > 1 and not curved):
            continue
        if linear.size < (basis := Basis(parents, inputs, form)).size <= most:
            yield basis


def _knots(column: np.ndarray, size: int) -> np.ndarray:
    """One more than there are columns, at observed values."""
    if size == 1:
        return column[:0]
    edge = 0.1 / size
    return np.unique(np.quantile(column, np.linspace(edge, 1 - edge, size + 1), method="nearest"))


def _curve(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A line, a parabola, or a cubic spline that runs straight beyond its outer knots."""
    if len(knots) <= 3:
        return np.array([x, x * x]) if len(knots) == 3 else x[None]
    columns = np.empty((len(knots) - 1, len(x)))
    columns[0], last = x, _cube(x - knots[-1])
    final = (_cube(x - knots[-2]) - last) / (knots[-1] - knots[-2])
    for column, knot in zip(columns[1:], knots, strict=False):
        column[:] = (_cube(x - knot) - last) / (knots[-1] - knot) - final
    return columns


def _cube(x: np.ndarray) -> np.ndarray:
    """Of the positive part."""
    cube = np.maximum(x, 0)
    cube *= x
    cube *= x
    return cube


def _spectrum(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Variances, their directions, and which of them are more than rounding."""
    scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    sizes, directions = np.linalg.eigh(gram / np.outer(scale, scale))
    return sizes, directions / scale[:, None], sizes > _NEGLIGIBLE * sizes[-1]
