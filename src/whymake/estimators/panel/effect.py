"""What every panel estimator that is linear in the outcome hands to inference."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PanelEffect:
    """An estimate, and how it rests on each unit."""

    value: float
    influence: np.ndarray
    """Each unit's part of the estimate's error."""
    mass: np.ndarray
    """The weight that the estimate puts on each unit, in whichever role."""
    treated: np.ndarray
    """The positions of the units whose effect this is."""
    contrast: np.ndarray
    """For each of those, the weight of each of its periods."""
    n: int
    """The number of rows behind it."""
    parameters: int | None = None
    """Those that a regression's usual correction counts. Other estimators have none."""
