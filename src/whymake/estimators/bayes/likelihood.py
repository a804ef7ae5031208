"""A few rows that carry the same likelihood as the whole table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from whymake.data.sample import Sample
from whymake.spec.errors import NotApplicable
from whymake.stats.glm import logistic

_EXACT_ROWS, _MOST_CELLS = 2000, 1_000_000


@dataclass(frozen=True)
class Likelihood:
    x: np.ndarray
    response: dict[str, np.ndarray]
    folded: int = 0
    """Rows of the table beyond those of `x`. Each adds a factor of 1/sigma."""
    note: str = ""


def gaussian(x: np.ndarray, y: np.ndarray, unit: float = 1.0) -> Likelihood:
    """The triangle of a QR decomposition has the same sum of squares at any coefficients."""
    rows = np.empty((0, x.shape[1] + 1))
    for start in range(0, len(x), 20_000):
        block = np.column_stack([x[start : start + 20_000], y[start : start + 20_000]])
        rows = np.asarray(np.linalg.qr(np.vstack([rows, block]), mode="r"))
    rows /= unit
    return Likelihood(rows[:, :-1], {"y": rows[:, -1]}, folded=len(x) - len(rows))


def binary(x: np.ndarray, sample: Sample, scale: np.ndarray) -> Likelihood:
    """Counts for each distinct row or, given plenty of events, the normal approximation."""
    y, arm = sample.y, np.zeros(len(x)) if sample.dose else sample.t
    rarest = min(np.sum((y == v) & (arm == a)) for v in (0, 1) for a in np.unique(arm))
    if len(x) > _EXACT_ROWS and rarest >= max(50, 5 * x.shape[1]):
        mode = logistic(x * scale, y, np.ones(len(y)), penalty=1.0) * scale
        risk = expit(x @ mode).clip(1e-9, 1 - 1e-9)
        root = np.sqrt(risk * (1 - risk))
        normal = gaussian(x * root[:, None], root * (x @ mode) + (y - risk) / root)
        note = "With this many events, the likelihood is taken as normal in the coefficients."
        return Likelihood(normal.x, normal.response, note=note)
    cell = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(x), index=False))[0]
    first = np.unique(cell, return_index=True)[1]
    if len(first) * (x.shape[1] + 20) > _MOST_CELLS:
        raise NotApplicable(
            f"Sampling a logit model on {len(x):,} rows would take too long, and {rarest} events "
            "in an arm are too few to approximate it. Set `link: identity`."
        )
    counts = {"events": np.bincount(cell, y).astype(int), "trials": np.bincount(cell)}
    return Likelihood(x[first], counts)
