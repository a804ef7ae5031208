"""Threshold regression: where a level or slope changes, and how sure that is (Hansen 2000)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from whymake.stats import normal_equations
from whymake.stats.products import gram
from whymake.whatif.basis import Breakpoint
from whymake.whatif.regressions import Glm

CLEAR = 3.3
"""The standard errors by which a step must stand out to be tried."""
FEWEST = 8
"""The rows on each side of a step."""
_BINS = 128
_WIDTHS = (0.015, 0.04, 0.1)
"""Of a rise, in interquartile ranges."""
_REACH = 0.15
"""The share of the rows on either side of a step among which it may really lie."""


@dataclass(frozen=True, eq=False)
class BreakpointPosterior:
    """Where a step may lie: in which gap between observed values, and with what chance."""

    step: Breakpoint
    edges: np.ndarray
    chances: np.ndarray
    """Cumulative, at each edge."""

    def quantile(self, share: float) -> Breakpoint:
        return replace(self.step, at=float(np.interp(share, self.chances, self.edges)))


def next_breakpoint(fit: Glm, groups: np.ndarray) -> Breakpoint | None:
    """The step that the fit lacks most clearly, if any, by a score test that allows for groups."""
    found = [each for pair in fit.derivatives() for each in _scan(fit, *pair, groups)]
    clear = [(gain, step) for gain, z, step in found if z > CLEAR]
    return max(clear, key=lambda each: each[0])[1] if clear else None


def smooth_transitions(step: Breakpoint, inputs: np.ndarray) -> Iterator[Breakpoint]:
    """Steep but smooth forms of a jump."""
    spread = np.subtract(*np.quantile(inputs[:, step.place], [0.75, 0.25]))
    if spread and not step.hinge:
        yield from (replace(step, width=float(share * spread)) for share in _WIDTHS)


def threshold_posteriors(fit: Glm) -> list[BreakpointPosterior]:
    """For each of a fit's sharp steps, the posterior of its place with all else as fitted."""
    basis, found = fit.basis, []
    if all(step.width for step in basis.form.steps):
        return []
    steps, fitted = basis.form.steps, fit.eta()
    unit = max(fit.dispersion(), 1e-12 * fit.mean(fit.null_losses()))
    for number, step in enumerate(steps):
        order = basis.causes.orders[step.place]
        values = basis.inputs[order, step.place]
        here = int(np.searchsorted(values, step.at, "right"))
        others = np.searchsorted(values, [s.at for s in steps if s.place == step.place], "right")
        reach = int(_REACH * len(values))
        low = min(max([here - reach, FEWEST, *(others[others < here] + here) // 2]), here)
        high = max(
            min([here + reach, len(values) - FEWEST, *(others[others > here] + here) // 2]), here
        )
        rows, losses = order[low : high + 1], []
        for at in (np.inf, -np.inf):
            moved = basis.moved([*steps[:number], replace(step, at=at), *steps[number + 1 :]])
            eta = fitted.copy()
            eta[..., rows] = fit.on(moved).eta(basis.inputs[rows])
            losses.append(fit.loss(eta)[rows])
        weights = fit.weights[rows] / fit.weights.mean()
        costs = np.cumsum([0, *(weights * (losses[0] - losses[1]))[:-1]]) / unit
        edges = values[low - 1 : high + 1]
        gaps = np.diff(edges)
        chances = np.cumsum([0, *(gaps * np.exp(np.minimum(costs[gaps > 0].min() - costs, 0)))])
        found.append(BreakpointPosterior(step, edges, chances / chances[-1]))
    return found


def _scan(
    fit: Glm, score: np.ndarray, curvature: np.ndarray, groups: np.ndarray
) -> Iterator[tuple[float, float, Breakpoint]]:
    """Each input's best jump and best hinge: the gain, and the size in standard errors."""
    basis, design, n = fit.basis, fit.basis.design, len(score)
    inverse = normal_equations.inverse(gram(design, curvature), rescale=False)
    score = score - curvature * (design @ (inverse @ (score @ design)))
    standard = basis.standard(basis.inputs)
    for place, order in basis.causes.orders.items():
        values, x = basis.inputs[order, place], standard[place]
        taken = [np.searchsorted(values, s.at) for s in basis.form.steps if s.place == place]
        starts = _starts(values, taken)
        if not starts.size:
            continue
        knots, above = x[order[starts]], partial(_above, order, starts)
        zeroth, first, second, total, moment = above(
            np.ones(n), np.c_[curvature, curvature * x, curvature * x * x, score, score * x]
        ).T
        shared = above(curvature, design)
        hinged = above(curvature * x, design) - knots[:, None] * shared
        jump = total, zeroth, shared
        hinge = moment - knots * total, second - 2 * knots * first + knots**2 * zeroth, hinged
        for is_hinge, (slope, size, overlap) in enumerate([jump, hinge]):
            left = size - np.sum(overlap @ inverse * overlap, axis=1)
            gains = np.where(left > 1e-7 * size + 1e-12, slope**2 / np.maximum(left, 1e-300), 0)
            best = int(gains.argmax())
            at = (values[starts[best] - 1] + values[starts[best]]) / 2
            column = (basis.inputs[:, place] > at) * (x - knots[best] if is_hinge else 1.0)
            column = column - design @ (inverse @ overlap[best])
            error = np.linalg.norm(np.bincount(groups, score * column))
            if gains[best] and error:
                yield (
                    gains[best],
                    abs(slope[best]) / error,
                    Breakpoint(place, float(at), bool(is_hinge)),
                )


def _above(order: np.ndarray, starts: np.ndarray, by: np.ndarray, of: np.ndarray) -> np.ndarray:
    """Weighted sums over the rows past each threshold."""
    rows, ends = order[starts[0] :], np.append(starts, len(order)) - starts[0]
    sums = csr_array((by[rows], rows, ends), shape=(len(starts), len(order))) @ of
    return sums[::-1].cumsum(axis=0)[::-1]


def _starts(values: np.ndarray, taken: list[np.intp]) -> np.ndarray:
    """Among sorted values, the first place past each threshold that is tried."""
    places = np.linspace(0, len(values) - 1, _BINS).astype(int)
    starts = np.union1d(*(np.searchsorted(values, values[places], s) for s in ("left", "right")))
    if np.all(np.diff(values) > 0):
        starts = starts[::2]
    return starts[np.abs(starts[:, None] - [0, len(values), *taken]).min(axis=1) >= FEWEST]
