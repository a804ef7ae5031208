"""A stage that finds the few bends, steps and products that matter, by forward selection.

It follows Friedman's (1991) adaptive regression splines. Trees need many rows to trace a smooth
curve or an interaction, and an effect is the small difference of two such traces.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from whymake.estimators.nuisance.bins import with_arm
from whymake.estimators.nuisance.selection import FEWEST_ROWS, Term, select
from whymake.estimators.nuisance.stages import Score, Training, arm_last, ridge_stage

_LINE, _SQUARE, _HINGE, _STEP = range(4)
_REACH = 5.0
"""Columns are cut off at this many standard deviations, so that an outlier cannot explode."""
_MOST_ATOMS, _MOST_CELLS = 2400, 20_000_000


@dataclass(frozen=True, eq=False)
class _Atoms:
    """Simple functions of one column each."""

    columns: np.ndarray
    shapes: np.ndarray
    knots: np.ndarray

    @classmethod
    def of(cls, z: np.ndarray) -> Self:
        z = z.clip(-_REACH, _REACH)
        lowest, highest = z.min(axis=0), z.max(axis=0)
        two_valued = ((z == lowest) | (z == highest)).all(axis=0)
        each = int(np.clip(_MOST_ATOMS / 2 / max((~two_valued).sum(), 1), 1, 19))
        levels = np.linspace(0, 1, each + 2)[1:-1]
        atoms: list[tuple[int, int, float]] = []
        for index, (column, high) in enumerate(zip(z.T, highest, strict=True)):
            if two_valued[index]:
                atoms.append((index, _STEP, lowest[index]))
                continue
            knots = np.unique(np.quantile(column, levels, method="lower"))
            atoms += [(index, _LINE, 0.0), (index, _SQUARE, 0.0)]
            atoms += [(index, s, knot) for knot in knots[knots < high] for s in (_HINGE, _STEP)]
        return cls(*map(np.array, zip(*atoms, strict=True)))

    def __call__(self, z: np.ndarray, atom: int) -> np.ndarray:
        beyond = z[:, self.columns[atom]].clip(-_REACH, _REACH) - self.knots[atom]
        if self.shapes[atom] == _STEP:
            return 1.0 * (beyond > 0)
        if self.shapes[atom] == _HINGE:
            return beyond.clip(min=0)
        return beyond**2 if self.shapes[atom] == _SQUARE else beyond


def term_stage(data: Training, offset: np.ndarray) -> Score:
    """Choose the terms by least squares, then fit them with a ridge penalty."""
    if data.z.shape[1] == 0 or len(offset) < 2 * FEWEST_ROWS:
        return ridge_stage(lambda z: z[:, :0])(data, offset)
    z = with_arm(data.z, data.t)
    atoms = _Atoms.of(z[:: -(-len(z) // 20_000)])
    rows = slice(None, None, -(-len(z) * max(len(atoms.knots), 200) // _MOST_CELLS))
    fitted = expit(offset) if data.binary else offset
    given: list[Term] = [] if data.t is None else [(len(atoms.knots) - 1,)]
    some = np.asfortranarray(z[rows])
    table = np.array([atoms(some, atom) for atom in range(len(atoms.knots))], np.float32)
    terms = select(table, (data.y - fitted)[rows], data.weights[rows], given)

    def raw(z: np.ndarray) -> np.ndarray:
        values = {atom: atoms(z, atom) for term in terms for atom in term}
        products = [np.prod([values[atom] for atom in term], axis=0) for term in terms]
        return np.reshape(products, (len(terms), len(z))).T

    spread = raw(some).std(axis=0)
    score = ridge_stage(lambda z: raw(z) / spread)(replace(data, z=z), offset)
    return arm_last(lambda z: score(z, z[:, -1] if given else None), data)
