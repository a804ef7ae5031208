"""What counts as a small departure, for a yes/no variable that is rare."""

import numpy as np


def evenness(values: np.ndarray) -> float:
    """The factor by which a negligible size shrinks: 1 for a number or an even split.

    Doubling a rare event's odds hardly moves a correlation or a standardised difference.
    """
    return float(2 * values.std()) if ((values == 0) | (values == 1)).all() else 1.0
