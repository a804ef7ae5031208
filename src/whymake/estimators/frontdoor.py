"""The front-door formula, in two regressions.

The first learns how the mediators move the outcome, holding the treatment fixed. The second
measures how the treatment moves that function of the mediators.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.features import controls, one_hot, standardise
from whymake.data.sample import Sample
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Fit, Refitter, Task
from whymake.estimators.curved_controls import straight_refitter, with_needed_curves
from whymake.estimators.population.tilting import weighted_mean
from whymake.estimators.regression import population
from whymake.spec.check import CheckResult, Status
from whymake.spec.checks import MEDIATOR_OVERLAP
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.findings import Findings
from whymake.spec.settings.base import NoOptions
from whymake.stats.intervals import infer, rebuilt
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import independent
from whymake.stats.splines import hinge_terms, quantile_knots

_KNOTS = (0, 1, 3, 5, 9)
_SHOWN = 20
_CLOSE, _DETERMINED = 0.8, 0.95


def estimate(task: Task[Sample], options: NoOptions) -> Fit:
    return with_needed_curves(straight_fit, task)


def refitter(task: Task[Sample], options: NoOptions) -> Refitter | None:
    return straight_refitter(straight_fit, task)


def straight_fit(task: Task[Sample], sizes: tuple[int, ...] = _KNOTS) -> Fit:
    """With the controls as straight lines. `sizes` are the numbers of knots to try."""
    sample = task.sample
    require_arms(sample, rows=10)
    base = np.column_stack([sample.t, controls(sample).values])
    mediators = one_hot(sample.frame[list(sample.mediators)])
    mediators = mediators.keep(independent(mediators.values))
    typical, typical_influence = weighted_mean(sample.t, population(task))
    models = (_outcome_model(sample, base, mediators.values, knots) for knots in sizes)
    usable = [model for model in models if model]
    if not usable:
        raise NotApplicable(
            f"{listing(sample.mediators)} must take the same values under different treatments, "
            "or its effect cannot be told apart from the treatment's."
        )
    basis, outcome = min(usable, key=lambda model: _bic(model[1]))
    k = basis.shape[1]
    main, interaction = outcome.coefficients[: 2 * k].reshape(2, k)

    pick = sample.step * np.eye(1, base.shape[1])[0]
    carried = LeastSquares(base, basis @ (main + typical * interaction), sample.w, sample.cluster)
    shifts = carried.loadings(pick) @ basis
    through = np.pad(np.concatenate([shifts, typical * shifts]), (0, base.shape[1]))
    influence = carried.influence(pick) + outcome.influence(through)
    influence += typical_influence * (shifts @ interaction)
    estimand = "constant_effect" if sample.dose else task.estimand
    result = infer(pick @ carried.coefficients, influence, sample.cluster, estimand)
    # Few or unequal clusters, or a small arm, leave the error itself uncertain.
    dof = min(result.dof, carried.infer(pick, estimand).dof)
    result = rebuilt(replace(result, dof=dof))
    if task.quick:
        return Fit(result, contributions=influence / len(sample))

    shown = dict(zip(mediators.names[:_SHOWN], mediators.values.T[:_SHOWN], strict=True))
    moved = {name: replace(carried, y=y).infer(pick, estimand) for name, y in shown.items()}
    table = pd.DataFrame(
        [(name, e.estimate, e.ci_low, e.ci_high) for name, e in moved.items()],
        columns=["mediator", "estimate", "ci_low", "ci_high"],
    )
    shape = "linear" if k == len(mediators.names) else "a spline"
    note = f"The outcome is modelled as {shape} in the mediators."
    findings = Findings.of(_overlap(sample, basis, base), mediators=table)
    return Fit(replace(result, note=note), findings, contributions=influence / len(sample))


def _outcome_model(
    sample: Sample, base: np.ndarray, mediators: np.ndarray, knots: int
) -> tuple[np.ndarray, LeastSquares] | None:
    """A linear spline in the mediators, with slopes that vary by treatment, if it can be fitted."""
    if mediators.shape[1] == 0:
        return None
    z = standardise(mediators)[:, 1:]
    basis = np.hstack([z, *(hinge_terms(each, quantile_knots(each, knots)).T for each in z.T)])
    basis = basis[:, independent(basis)]
    x = np.hstack([basis, basis * sample.t[:, None], base])
    if len(x) < 3 * x.shape[1] or len(independent(x)) < x.shape[1]:
        return None
    return basis, LeastSquares(x, sample.y, sample.w, sample.cluster)


def _bic(model: LeastSquares) -> float:
    n = len(model.y)
    variance = np.average(model.residuals**2, weights=model.weights)
    return n * np.log(max(variance, 1e-300)) + model.x.shape[1] * np.log(n)


def _overlap(sample: Sample, basis: np.ndarray, base: np.ndarray) -> CheckResult:
    left = LeastSquares(np.hstack([basis, base[:, 1:]]), sample.t, sample.w).residuals
    share = float(1 - np.average(left**2, weights=sample.w) / np.cov(sample.t, aweights=sample.w))
    facts = f"The mediators and controls explain {share:.0%} of the variation in the treatment"
    if share < _CLOSE:
        return MEDIATOR_OVERLAP.result("pass", f"{facts}, which leaves enough.", share, _DETERMINED)
    message = (
        f"{facts}, so their effect on the outcome is extrapolated from one treatment to another. "
        "The front door needs mediators that vary for other reasons too."
    )
    status: Status = "fail" if share >= _DETERMINED else "warn"
    return MEDIATOR_OVERLAP.result(status, message, share, _DETERMINED)
