"""Whether several instruments tell the same story.

Valid instruments that move different rows show different effects. So a disagreement is a veto
only where no plausible effect explains it, and otherwise widens the interval.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc

from whymake.data.sample import Sample
from whymake.estimators.iv.instruments import Instruments
from whymake.spec.check import CheckResult, Status
from whymake.spec.checks import OVERIDENTIFICATION
from whymake.spec.errors import listing
from whymake.stats.intervals import critical, unit_sums
from whymake.stats.normal_equations import inverse

_DISAGREE, _MOST_TERMS = 0.01, 6


@dataclass(frozen=True)
class Agreement:
    check: CheckResult
    constant: bool
    """One effect explains them all."""
    dispersion: float = 1.0
    """By how much their disagreement multiplies the variance."""


def agreement(instruments: Instruments, effect: float) -> Agreement:
    sample, k = instruments.sample, len(instruments)
    t, left = instruments.net(sample.t), instruments.net(sample.y - effect * sample.t)
    sums = instruments.sums(left, sample.groups)
    gaps, weight = sums.sum(axis=0), inverse(sums.T @ sums, rescale=False)

    def hansen(explained: np.ndarray) -> tuple[float, float]:
        """J per degree of freedom, and its p-value, once these columns are allowed for."""
        x, dof = instruments.basis.T @ explained, k - explained.shape[1]
        misfit = gaps - x @ inverse(x.T @ weight @ x) @ x.T @ weight @ gaps
        statistic = max(misfit @ weight @ misfit, 0)
        return statistic / dof, float(chdtrc(dof, statistic))

    def judged(status: Status, p: float, finding: str, more: str = "") -> CheckResult:
        message = f"The {k} instruments {finding} (Hansen's J test, p = {p:.2g}). {more}"
        return OVERIDENTIFICATION.result(status, message.strip(), p, _DISAGREE)

    exact = left @ left < 1e-20 * effect**2 * (t @ t)
    dispersion, p = (1.0, 1.0) if exact else hansen(t[:, None])
    if p >= _DISAGREE:
        return Agreement(judged("pass", p, "point to the same effect"), True)
    if bypassing := _bypassing(instruments, t, left):
        cause = (
            f"{listing(bypassing)} moves the outcome by more than its effect on the treatment "
            "could explain, so it is not valid. Draw its other path to the outcome."
        )
        return Agreement(judged("fail", p, "point to different effects", cause), False)
    if len(sample.instruments) == 1:
        dispersion, p = hansen(_curve(instruments, t))
    if p >= _DISAGREE:
        finding = "agree once the effect may vary with how often each leads to treatment"
        return Agreement(judged("pass", p, finding, "The answer averages those effects."), False)
    causes = (
        "Either they move different rows, whose effects the answer averages, or some reach the "
        "outcome by another path. The data cannot say which, so the standard error is made "
        f"{np.sqrt(dispersion):.1f} times as large. Ask what else each could change."
    )
    return Agreement(judged("warn", p, "point to different effects", causes), False, dispersion)


def _curve(instruments: Instruments, t: np.ndarray) -> np.ndarray:
    """Valid examiners' outcomes are a smooth function of their rates of treatment."""
    root, terms = instruments.span.root[:, None], min((len(instruments) + 1) // 2, _MOST_TERMS)
    rate = instruments.fitted(t) / root[:, 0]
    return legvander(rate / abs(rate).max(), terms)[:, 1:] * root


def _bypassing(instruments: Instruments, t: np.ndarray, left: np.ndarray) -> list[str]:
    """The instruments whose own effect is significantly beyond what is plausible.

    That is as far from the answer as would explain all the variation that the answer leaves,
    and further where a dose's slope varies, since each instrument may move another stretch of it.
    """
    sample, owners = instruments.sample, instruments.columns.owners
    alone = [i for i, owner in enumerate(owners) if owners.count(owner) == 1]
    if not alone:
        return []
    loadings = instruments.basis @ instruments.inverse[alone].T
    reach = left.std() / t.std() + _slope_range(sample)
    z = []
    for values in (left - reach * t, left + reach * t):
        noise = unit_sums(loadings * (values - instruments.fitted(values))[:, None], sample.cluster)
        z.append(values @ loadings / np.linalg.norm(noise, axis=0).clip(min=1e-300))
    limit = critical(sample.groups.max(), 1 - _DISAGREE / len(alone))
    beyond = (np.min(z, axis=0) > limit) | (np.max(z, axis=0) < -limit)
    return [owners[i] for i in np.compress(beyond, alone)]


def _slope_range(sample: Sample) -> float:
    """The range of the outcome's slopes from each fifth of the treatment to the next."""
    edges = np.quantile(sample.t, [0.2, 0.4, 0.6, 0.8])
    _, part = np.unique(np.searchsorted(edges, sample.t), return_inverse=True)
    t, y = (np.bincount(part, each) / np.bincount(part) for each in (sample.t, sample.y))
    return float(np.ptp(np.diff(y) / np.diff(t))) if len(t) > 2 else 0.0
