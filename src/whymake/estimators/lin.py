"""An experiment's effect by Lin's (2013) regression: a slope on each covariate in each arm.

Randomisation makes it consistent whatever the true model, and in large samples it is never less
precise than the plain difference or CUPED. Blocks are absorbed, and count by their size.

Lin also shows that equal arms gain nothing from slopes of their own. On a skewed covariate they
only add noise, so there the arms share them (ANCOVA).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from whymake.data.blocks import block_of, block_totals, cell_of, cell_sums, share_of, split_weights
from whymake.data.features import controls
from whymake.data.sample import Sample
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Fit, Means, Noise, Task
from whymake.spec.errors import NotApplicable
from whymake.spec.settings.base import NoOptions
from whymake.stats.intervals import unit_sums, wald
from whymake.stats.least_squares import LeastSquares, inflation
from whymake.stats.normal_equations import independent

_UNITS_PER_SLOPE, _MOST_SLOPES, _FEWEST_TELLING = 20, 50, 10
"""Each arm has slopes of its own only if it has so many units for each, and then only on columns
that vary in so many of its rows."""
_UNITS_PER_COLUMN, _NEAR_EQUAL = 3, 0.05


def estimate(task: Task[Sample], options: NoOptions) -> Fit:
    sample = task.sample
    require_arms(sample, rows=2)
    t, totals = sample.t, block_totals(sample)
    if not totals.any():
        raise NotApplicable("No block has rows of both arms.")
    weights = split_weights(sample, totals, sample.arms[1] / sample.size)
    target = split_weights(sample, totals, {"att": 1.0, "atc": 0.0}.get(task.estimand))
    target /= target.sum()
    x, own = _columns(sample, weights, target)
    design = np.concatenate([t[None], x.T, x.T[own] * t]).T
    within = _within_blocks(sample, weights, design)
    kept = independent(within) if x.size else np.zeros(1, int)
    if 0 not in kept:
        raise NotApplicable(f"The covariates determine `{sample.treatment}` exactly.")
    y = _within_blocks(sample, weights, sample.y[:, None])[:, 0]
    within = within if len(kept) == within.shape[1] else within[:, kept]
    model = LeastSquares(within, y, weights, sample.cluster, sample.counts)
    coefficients = np.zeros(design.shape[1])
    coefficients[kept] = model.coefficients
    baseline = x @ coefficients[1 : 1 + x.shape[1]]
    varying = x[:, own] @ coefficients[1 + x.shape[1] :]

    # What the covariates leave, as each arm's level in each block and a residual.
    adjusted = sample.y - baseline - t * varying
    levels = share_of(cell_sums(sample, weights * adjusted), cell_sums(sample, weights))
    residuals = adjusted - levels.ravel()[cell_of(sample)]
    control, gap = levels[block_of(sample), 0], np.diff(levels)[block_of(sample), 0]
    untreated, effect = target @ control, target @ gap
    contrast = np.eye(1, len(kept))[0]
    loadings, root = model.loadings(contrast), np.sqrt(sample.copies)
    if sample.blocks is None:
        if len(kept) > 1 and has_equal_arms(sample):
            errors, dof = _welch(model, t, adjusted, loadings)
            interval = "robust (Welch)"
        else:
            result, errors = model.infer(contrast, task.estimand), model.influence(contrast)
            errors, interval, dof = errors / len(sample), result.interval, result.dof
        base, units = (t - 1) * errors, sample.cluster
    else:
        strata = _Strata.of(sample, weights, loadings, slopes=len(kept) - 1)
        spread = np.where(strata.whole, 0.0, target * (gap - effect)) / root
        errors = strata.factor * loadings * np.where(strata.whole, model.residuals, residuals)
        errors, units = errors / root + spread, strata.units
        base = strata.factor * (1 - t) * -loadings * residuals / root
        interval, dof = "within blocks" + ", clustered" * (sample.cluster is not None), strata.dof
    # The rows are a sample of the population, whose mean covariates are not known either.
    errors = errors + target * varying / root
    base = base + target * (control + baseline - untreated) / root
    sums = unit_sums(np.column_stack([base, base + errors, errors]), units)
    covariance = sums.T @ sums
    se = np.sqrt(covariance[2, 2])
    return Fit(
        wald(effect, se, n=sample.size, estimand=task.estimand, interval=interval, dof=dof),
        means=Means(np.array([untreated, untreated + effect]), covariance[:2, :2]),
        noise=Noise(loadings, residuals if sample.blocks is None else model.residuals),
    )


def has_equal_arms(sample: Sample) -> bool:
    """Whether rows that count alike were assigned one by one, about half of them to each arm."""
    plain = sample.blocks is None and sample.cluster is None
    each = sample.w / sample.copies
    near = abs(sample.arms[1] / sample.size - 0.5) <= _NEAR_EQUAL
    return bool(plain and near and np.ptp(each) <= 1e-9 * each.max())


def _welch(
    model: LeastSquares, t: np.ndarray, adjusted: np.ndarray, loadings: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each row's part in the adjusted difference's error, and the degrees of freedom.

    Shared slopes hardly depend on the assignment, so a row's leverage on them adds no error. They
    cost their degrees of freedom, and what the covariates explain of the arms.
    """
    plain, contrast = (
        LeastSquares(t[:, None], adjusted, model.weights, None, model.counts),
        np.ones(1),
    )
    squares = np.array([loadings, plain.loadings(contrast)]) ** 2 @ (1 / model.weights)
    left = model.residual_dof / plain.residual_dof
    errors = plain.influence(contrast) / len(t) * np.sqrt(squares[0] / squares[1] / left)
    return errors, left * plain.infer(contrast, "").dof


def _columns(
    sample: Sample, weights: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The covariates, centred on the target population, and which get a slope in each arm."""
    if not sample.covariates:
        return np.empty((len(sample), 0)), np.zeros(0, bool)
    x = controls(sample).values
    x = x - target @ x
    if sample.blocks is not None:  # What is the same throughout each block is absorbed with it.
        left = _within_blocks(sample, weights, x)
        x = x[:, np.ptp(left, axis=0) > 1e-9 * np.ptp(x, axis=0)]
    arms, width = [sample.t == arm for arm in (0, 1)], x.shape[1]
    units = sample.arms if sample.cluster is None else [len({*sample.cluster[a]}) for a in arms]
    if _UNITS_PER_COLUMN * width > len(sample) - block_of(sample).max() - 2:
        raise NotApplicable(f"{len(sample):,} rows are too few for {width:,} covariate columns.")
    if has_equal_arms(sample) or width > min(_MOST_SLOPES, min(units) // _UNITS_PER_SLOPE):
        return x, np.zeros(width, bool)
    rare = np.zeros(width, bool)
    for arm in arms:
        part, copies = x.T[:, arm], sample.copies[arm]
        for end in (part.min(axis=1), part.max(axis=1)):
            rare |= (part != end[:, None]) @ copies < _FEWEST_TELLING
    return x, ~rare


def _within_blocks(sample: Sample, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Each column, less its mean in each block."""
    if (blocks := sample.blocks) is None:
        return x
    shares = share_of(weights, np.bincount(blocks, weights)[blocks])
    return x - (sparse.csr_array((shares, (blocks, np.arange(len(x))))) @ x)[blocks]


@dataclass(frozen=True, eq=False)
class _Strata:
    """How the error is found within blocks.

    Where each arm has two units or more, their own variances give it (Neyman). A block with a
    lone unit in an arm, such as a pair, is a unit itself, and the effects of such blocks give it
    (Imai 2008; Pashley and Miratrix 2021).
    """

    whole: np.ndarray
    """Marks the rows whose block is a unit."""
    units: np.ndarray | None
    factor: np.ndarray
    """For each row, what undoes the shrinking of its residual by the fit."""
    dof: float

    @classmethod
    def of(cls, sample: Sample, weights: np.ndarray, loadings: np.ndarray, slopes: int) -> Self:
        blocks, cells, copies = block_of(sample), cell_of(sample), sample.copies
        # A member is a row or, with clusters, a cluster's rows in one cell.
        keys = sample.groups * (cells.max() + 1) + cells
        _, first, member = np.unique(keys, return_index=True, return_inverse=True)
        totals = cell_sums(sample, weights)
        share = share_of(np.bincount(member, weights)[member] / copies, totals.ravel()[cells])
        members = np.bincount(cells[first], copies[first], totals.size).reshape(-1, 2)
        lone = members.min(axis=1) < 2
        whole, mass = lone[blocks], np.bincount(blocks, weights) / weights.sum()
        # The spread of the blocks' effects holds one member's worth of each block's noise already.
        neyman = inflation(1 - share) * (1 - 1 / members.sum(axis=1).clip(min=1))[blocks]
        factor = np.where(whole, inflation(1 - mass)[blocks], neyman)

        # Satterthwaite's degrees of freedom, were every row equally noisy.
        squares = np.bincount(member, loadings)[member] * loadings / copies
        effective = share_of(totals, cell_sums(sample, share * weights))  # Kish's, of each cell.
        parts, paired = cell_sums(sample, squares), lone & (mass > 0)
        variances = np.append(parts[~lone], parts[paired].sum(axis=1))
        dofs = np.append((effective[~lone] - 1).clip(min=1), 1 - mass[paired])
        free = np.sum(members[~lone] - 1) + np.sum(1 - mass[paired])
        units = _joined(sample, whole)
        independent_units = sample.size if units is None else len(np.unique(units[weights > 0]))
        # Among a cluster's many rows, a slope takes up little of what the clusters can tell.
        spent = min(slopes, free / 2) if sample.cluster is not None else slopes
        if independent_units < 2 or free - spent < 1 - 1e-9:
            raise NotApplicable("There are too few blocks, or units in them, to find an error.")
        dof = variances.sum() ** 2 / np.sum(variances**2 / dofs) * (1 - spent / free)
        dof = float(np.clip(dof, 1, independent_units - 1))
        return cls(whole, units, np.sqrt(factor * free / (free - spent)), dof)


def _joined(sample: Sample, whole: np.ndarray) -> np.ndarray | None:
    """Codes of the independent units: clusters or rows, joined where a block must stay whole."""
    if not whole.any():
        return sample.cluster
    units = sample.groups.max() + 1
    size, ends = units + block_of(sample).max() + 1, units + block_of(sample)[whole]
    links = sparse.coo_array((np.ones(len(ends)), (sample.groups[whole], ends)), (size, size))
    return sparse.csgraph.connected_components(links, directed=False)[1][sample.groups]
