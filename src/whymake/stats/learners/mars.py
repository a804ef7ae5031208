"""A stage of multivariate adaptive regression splines (MARS; Friedman 1991).

Forward selection finds the few hinges, steps and products that matter. Trees need many rows to
trace a smooth curve or an interaction, and an effect is the small difference of two such traces.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from whymake.stats.learners.stages import INTERCEPT, Score, arm_last, ridge_stage
from whymake.stats.learners.training import Training, with_arm
from whymake.stats.subsampling import systematic

_LINE, _SQUARE, _HINGE, _STEP = range(4)
_REACH = 5.0
"""Columns are cut off at this many standard deviations, so that an outlier cannot explode."""
_MOST_ATOMS, _MOST_CELLS = 2400, 20_000_000
_FEWEST_ROWS = 10
_MOST_FACTORS = 3
_PASSES, _SHORTLIST, _TERMS_PER_PASS = 30, 150, 3

Term = tuple[int, ...]
"""The atoms that are multiplied together."""


@dataclass(frozen=True, eq=False)
class _Atoms:
    """Simple functions of one column each."""

    columns: np.ndarray
    shapes: np.ndarray
    knots: np.ndarray

    @classmethod
    def of(cls, z: np.ndarray) -> Self:
        z = np.asfortranarray(z).clip(-_REACH, _REACH)
        lowest, highest = z.min(axis=0), z.max(axis=0)
        two_valued = ((z == lowest) | (z == highest)).all(axis=0)
        each = int(np.clip(_MOST_ATOMS / 2 / max((~two_valued).sum(), 1), 1, 19))
        ranks = ((len(z) - 1) * np.linspace(0, 1, each + 2)[1:-1]).astype(int)
        atoms: list[tuple[int, int, float]] = []
        for index, (column, high) in enumerate(zip(z.T, highest, strict=True)):
            if two_valued[index]:
                atoms.append((index, _STEP, lowest[index]))
                continue
            knots = np.unique(np.sort(column)[ranks])
            atoms += [(index, _LINE, 0.0), (index, _SQUARE, 0.0)]
            atoms += [(index, s, knot) for knot in knots[knots < high] for s in (_HINGE, _STEP)]
        return cls(*map(np.array, zip(*atoms, strict=True)))

    def __call__(self, z: np.ndarray, atoms: np.ndarray) -> np.ndarray:
        """A row of values for each of these atoms."""
        used, places = np.unique(self.columns[atoms], return_inverse=True)
        columns = np.ascontiguousarray(z.T[used]).clip(-_REACH, _REACH)
        table, knots = np.empty((len(atoms), len(z)), z.dtype), self.knots[atoms].astype(z.dtype)
        for row, place, shape, knot in zip(table, places, self.shapes[atoms], knots, strict=True):
            if shape == _STEP:
                row[:] = columns[place] > knot
                continue
            np.subtract(columns[place], knot, out=row)
            if shape == _HINGE:
                row *= row > 0
            elif shape == _SQUARE:
                row *= row
        return table


def mars_stage(data: Training, offset: np.ndarray) -> Score:
    """Choose the terms by least squares, then fit them with a ridge penalty."""
    if data.z.shape[1] == 0 or len(offset) < 2 * _FEWEST_ROWS:
        return INTERCEPT(data, offset)
    z = with_arm(data.z, data.t)
    atoms = _Atoms.of(z[systematic(len(z), 20_000)])
    rows = systematic(len(z) * max(len(atoms.knots), 200), _MOST_CELLS)
    fitted = expit(offset) if data.binary else offset
    given: list[Term] = [] if data.t is None else [(len(atoms.knots) - 1,)]
    some = z[rows]
    table = atoms(some, np.arange(len(atoms.knots))).astype(np.float32, copy=False)
    terms = _select(table, (data.y - fitted)[rows], data.weights[rows], given)
    used = np.array(sorted({atom for term in terms for atom in term}), int)

    def raw(z: np.ndarray) -> np.ndarray:
        values = dict(zip(used, atoms(z, used).astype(float), strict=True))
        products = [np.prod([values[atom] for atom in term], axis=0) for term in terms]
        return np.reshape(products, (len(terms), len(z))).T

    spread = raw(some).std(axis=0)
    score = ridge_stage(lambda z: raw(z) / spread)(replace(data, z=z), offset)
    return arm_last(lambda z: score(z, z[:, -1] if given else None), data)


def _select(atoms: np.ndarray, y: np.ndarray, weights: np.ndarray, given: list[Term]) -> list[Term]:
    """Add products of a chosen term and an atom, for as long as one beats chance.

    `atoms` has a row of values for each. Single precision is enough to choose among them.
    """
    root = np.sqrt(weights / weights.mean())

    def product(term: Term) -> np.ndarray:
        return root * np.prod(atoms[list(term)], axis=0)

    chosen: list[Term] = [(), *given]
    span = np.linalg.qr(np.array([product(term) for term in chosen]).T)[0].T
    residual = root * y - span @ (root * y) @ span
    if residual.std() <= 1e-9 * np.abs(y).max():
        return []
    span, residual = span.astype(np.float32), (residual / residual.std()).astype(np.float32)
    squares, parents = atoms**2, list[Term]()
    values, spreads = atoms[:0], np.empty((0, len(atoms)), np.float32)
    fresh = chosen
    for _ in range(_PASSES):
        fresh = [term for term in fresh if len(term) < _MOST_FACTORS + len(given)]
        added = np.array([product(term) for term in fresh], np.float32).reshape(-1, len(y))
        parents += fresh
        values, mass = np.vstack([values, added]), added**2
        # Reading the atoms is the cost, so one product serves two ends.
        sums, signal = np.split(np.vstack([mass, values * residual]) @ atoms.T, [len(mass)])
        spreads = np.vstack([spreads, _spread(mass, sums, squares)])
        # Roughly what each parent times each atom would explain, beyond the parent alone.
        promise = signal**2 / spreads
        parent, atom = np.divmod(_shortlist(promise.ravel()), len(atoms))
        # About the largest gain that chance gives among so many candidates.
        bar = 1.4 * np.log(promise.size) + 2
        picks, span, residual = _pick(values[parent] * atoms[atom], span, residual, bar)
        if not picks:
            break
        fresh = [(*parents[parent[pick]], atom[pick]) for pick in picks]
        chosen += fresh
    return chosen[1 + len(given) :]


def _shortlist(promise: np.ndarray) -> np.ndarray:
    """The positions of the highest values, in order, without sorting them all."""
    last = min(_SHORTLIST, len(promise))
    high = np.flatnonzero(promise >= np.partition(promise, -last)[-last])
    return high[np.argsort(-promise[high], kind="stable")[:last]]


def _spread(mass: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The sum of squares of each parent times each atom, beyond the parent's own.

    `mass` is each parent's square, and `sums` its products with the atoms.
    """
    spread = mass @ squares.T - sums**2 / mass.sum(axis=1, keepdims=True)
    return spread.clip(min=0) + 0.01 * mass.shape[1] ** 0.5


def _pick(
    columns: np.ndarray, span: np.ndarray, residual: np.ndarray, bar: float
) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The few columns that gain more than `bar`, and the span and the residual with them."""
    sizes, inside = np.einsum("ij,ij->i", columns, columns), columns @ span.T
    outside = (sizes - np.einsum("ij,ij->i", inside, inside)).clip(min=0) + 1e-3 * sizes + 1e-9
    picks: list[int] = []
    while len(picks) < _TERMS_PER_PASS:
        signal = (columns @ residual) ** 2
        gain = signal / outside
        worthy = np.count_nonzero(gain > bar * max(residual.var(), 1e-6))
        for pick in np.argsort(-gain, kind="stable")[:worthy]:
            if np.count_nonzero(columns[pick]) < _FEWEST_ROWS:
                continue
            direction = columns[pick] - span @ columns[pick] @ span
            # A gain that rests on a few large residuals is no evidence.
            if signal[pick] > 4 * np.sum((direction * residual) ** 2):
                break
        else:
            break
        direction -= span @ direction @ span  # Once more, for what rounding left.
        direction /= np.linalg.norm(direction)
        residual = residual - direction * (direction @ residual)
        outside = np.maximum(outside - (columns @ direction) ** 2, 1e-3 * sizes + 1e-9)
        span = np.vstack([span, direction])
        picks.append(int(pick))
    return picks, span, residual
