"""The scales on which a mechanism can be simple: as transformations of a node, or as links."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

Curve = Callable[[np.ndarray], np.ndarray]

_BEND = 20.0
"""The softplus link is straight but within about one part in this many of the mean, from 0."""


@dataclass(frozen=True)
class Transform:
    title: str
    forward: Curve
    inverse: Curve
    slope: Curve
    """Of the inverse, given its result."""


IDENTITY = Transform("", lambda y: y, lambda z: z, np.ones_like)
ROOT = Transform("square root", np.sqrt, lambda z: np.maximum(z, 0) ** 2, lambda y: 2 * np.sqrt(y))
LOG = Transform("log", np.log, lambda z: np.exp(z.clip(-200, 200)), lambda y: y)
LOGIT = Transform("logit", logit, lambda z: expit(z.clip(-30, 30)), lambda y: y * (1 - y))
SOFTPLUS = Transform(
    "",
    lambda y: y + np.log(-np.expm1(-_BEND * y)) / _BEND,
    lambda z: np.logaddexp(0, np.maximum(_BEND * z, -30)) / _BEND,
    lambda y: -np.expm1(-_BEND * y),
)
"""A link for rates that add up, yet stay positive."""


def scales_for(values: np.ndarray) -> tuple[Transform, ...]:
    """Those beside the identity that these values can be put on."""
    if values.min() <= 0 or values.max() == 1:
        return ()
    return (LOGIT,) if values.max() < 1 else (LOG, ROOT)


def natural_range(values: np.ndarray) -> tuple[float, float]:
    """An amount stays positive, and a share below 1."""
    if values.min() < 0:
        return -np.inf, np.inf
    return 0.0, 1.0 if values.max() <= 1 else np.inf


def log_curve(values: np.ndarray) -> Curve | None:
    """A logarithm for a cause with a long right tail, which is also defined below its range."""
    centred, least = values - values.mean(), values.min()
    if least < 0 or np.mean(centred**3) <= np.mean(centred**2) ** 1.5:
        return None
    offset = 0.0 if least else np.quantile(values[values > 0], 0.1)

    def curve(x: np.ndarray) -> np.ndarray:
        above = (x - least) / (least + offset)
        return np.copysign(np.log1p(np.abs(above)), above)

    return curve
