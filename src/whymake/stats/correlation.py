"""Correlations of columns that are too long to copy."""

from collections.abc import Sequence

import numpy as np

BLOCK = 4096
"""Rows that are centred at a time."""


def correlation(columns: Sequence[np.ndarray]) -> np.ndarray:
    """The correlation matrix. No column may be constant or have blanks."""
    products = np.zeros((len(columns), len(columns)))
    means = np.array([column.mean() for column in columns])
    for start in range(0, len(columns[0]) if columns else 0, BLOCK):
        centred = np.array([column[start : start + BLOCK] for column in columns]) - means[:, None]
        products += centred @ centred.T
    scale = np.sqrt(np.diag(products))
    return products / np.outer(scale, scale)
