"""Products with a tall matrix, in double precision and without a copy of the whole of it."""

from collections.abc import Iterator

import numpy as np

_BLOCK = 4096
_WIDE, _SPARSE = 200, 0.02
"""Among this many columns, those with so few rows that are not zero are multiplied as such."""


def times(x: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """x · vector."""
    return np.concatenate([x[rows] @ vector for rows in _blocks(x)])


def crossed(x: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """x′ · vector."""
    return np.sum([vector[rows] @ x[rows] for rows in _blocks(x)], axis=0)


def gram(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """x′ · diag(weights) · x."""
    total, root = np.zeros((x.shape[1], x.shape[1])), np.sqrt(weights)[:, None]
    rare = np.zeros(x.shape[1], bool)
    if x.shape[1] >= _WIDE:
        rare = (x[:: 1 + len(x) // _BLOCK] != 0).mean(axis=0) < _SPARSE
    if 2 * rare.sum() > len(rare):
        return _sparse_gram(x, weights, rare)
    for rows in _blocks(x):
        scaled = x[rows] * root[rows]
        total += scaled.T @ scaled
    return total


def _sparse_gram(x: np.ndarray, weights: np.ndarray, rare: np.ndarray) -> np.ndarray:
    """The levels of a category make many columns that are nearly all zero."""
    from scipy.sparse import csr_array

    columns, rows = np.nonzero((x.T != 0) & rare[:, None])
    sparse = csr_array((x[rows, columns].astype(float), (columns, rows)), shape=x.T.shape)
    weighted, dense = csr_array(sparse * weights), x[:, ~rare]
    total, mixed = (weighted @ sparse.T).toarray(), weighted @ dense
    total[:, ~rare] += mixed
    total[~rare] += mixed.T
    total[np.ix_(~rare, ~rare)] = gram(dense, weights)
    return total


def _blocks(x: np.ndarray) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, max(len(x), 1), _BLOCK))
