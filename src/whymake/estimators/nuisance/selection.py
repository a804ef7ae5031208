"""Forward selection among the products of a few atoms, which are functions of one column."""

import numpy as np

FEWEST_ROWS = 10
_MOST_FACTORS = 3
_PASSES, _SHORTLIST, _TERMS_PER_PASS = 30, 150, 3

Term = tuple[int, ...]
"""The atoms that are multiplied together."""


def select(atoms: np.ndarray, y: np.ndarray, weights: np.ndarray, given: list[Term]) -> list[Term]:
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
        if fresh := [term for term in fresh if len(term) < _MOST_FACTORS + len(given)]:
            added = np.array([product(term) for term in fresh], np.float32)
            parents += fresh
            values = np.vstack([values, added])
            spreads = np.vstack([spreads, _spread(added, atoms, squares)])
        # Roughly what each parent times each atom would explain, beyond the parent alone.
        promise = ((values * residual) @ atoms.T) ** 2 / spreads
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


def _spread(parents: np.ndarray, atoms: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The sum of squares of each parent times each atom, beyond the parent's own."""
    mass = parents**2
    spread = mass @ squares.T - (mass @ atoms.T) ** 2 / mass.sum(axis=1, keepdims=True)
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
            if np.count_nonzero(columns[pick]) < FEWEST_ROWS:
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
