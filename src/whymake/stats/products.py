"""Products with a tall matrix, in double precision and without a copy of the whole of it."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from whymake.stats.subsampling import systematic

_BLOCK, _CELLS = 4096, 500_000
_WIDE, _SPARSE = 200, 0.02
"""Among this many columns, those with so few rows that are not zero are multiplied as such."""


def times(x: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """x · vector."""
    return np.concatenate([x[rows] @ vector for rows in blocks(x)])


def crossed(x: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """x′ · vector, or a row of that for each row of several vectors."""
    return np.sum([vector[..., rows] @ x[rows] for rows in blocks(x)], axis=0)


def gram(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """x′ · diag(weights) · x."""
    total, root = np.zeros((x.shape[1], x.shape[1])), np.sqrt(weights)[:, None]
    rare = np.zeros(x.shape[1], bool)
    if x.shape[1] >= _WIDE:
        rare = (x[systematic(len(x), _BLOCK)] != 0).mean(axis=0) < _SPARSE
    if 2 * rare.sum() > len(rare):
        return _sparse_gram(x, weights, rare)
    for rows in blocks(x):
        scaled = x[rows] * root[rows]
        total += scaled.T @ scaled
    return total


def centred_gram(
    columns: Callable[[slice], np.ndarray], n: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Cross-products about the means. `columns` gives a slice of the `n` rows, a column to a row.

    They are summed about a typical row, so that a large mean costs no precision, and a constant
    column gives exactly zero.
    """
    origin = np.median(columns(slice(99)), axis=1, keepdims=True).astype(float)
    sums, total = np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
    step = max(_CELLS // len(origin), _BLOCK // 2)
    for rows in _blocks(n, step):
        block = columns(rows) - origin
        root = np.ones(block.shape[1]) if weights is None else np.sqrt(weights[rows])
        if weights is not None:
            block *= root
        sums += block @ root
        total += block @ block.T
    return total - np.outer(sums, sums) / (n if weights is None else weights.sum())


def correlation(columns: Sequence[np.ndarray]) -> np.ndarray:
    """The correlation matrix. No column may be constant or have blanks."""
    if not columns:
        return np.zeros((0, 0))
    products = centred_gram(lambda rows: np.array([c[rows] for c in columns]), len(columns[0]))
    scale = np.sqrt(np.diag(products))
    return products / np.outer(scale, scale)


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


def blocks(x: np.ndarray) -> Iterator[slice]:
    """Its rows, a few at a time. Rows that must first be made come in larger numbers."""
    return _blocks(len(x), _BLOCK if isinstance(x, np.ndarray) else max(_CELLS // x.shape[1], 1))


def _blocks(n: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, max(n, 1), step))
