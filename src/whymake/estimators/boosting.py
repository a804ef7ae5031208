"""A tuned boosted model of the outcome, averaged over the rows and corrected for its shrinkage.

Boosting shrinks the effect toward the confounded one, and the plain average of its predictions
has no valid interval. Adding its weighted out-of-fold residuals removes that bias.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Task
from whymake.estimators.nuisance.crossfit import assign, cross_fit, encoded, stopping, training
from whymake.estimators.nuisance.encoding import Encoder
from whymake.estimators.nuisance.learners import boosted
from whymake.estimators.nuisance.levels import level_offset, with_level_means
from whymake.estimators.nuisance.models import propensity_model
from whymake.estimators.population.robust import doubly_robust
from whymake.estimators.population.tilting import target
from whymake.spec.findings import Findings
from whymake.spec.settings.adjustment import Boosting
from whymake.stats.learners.stages import BOTH_ARMS, FittedCandidates, learn
from whymake.stats.subsampling import proportional, stratified_exactly

_TUNING_ROWS = 20_000
"""The trees' size is chosen, and their curves drawn, from at most this many rows."""
_PLOTTED, _GRID, _AVERAGED_ROWS = 6, 20, 300
_MEASURED, _SCREENING_ROWS = 30, 20


def estimate(task: Task[Sample], options: Boosting) -> Fit:
    sample, rng = task.sample, task.rng("boosting")
    # The propensity only weights the correction, so a fit of its own can be a quick one.
    refit = task.quick and not task.shared
    propensity = propensity_model(replace(task, quick=True), "spline" if refit else "auto").mean
    x = with_level_means(task)
    encoder = Encoder.learn(x)
    candidates = {str(size): boosted(arms=True, leaves=size) for size in sorted(options.leaves)}
    folds = assign(
        sample, 2 if refit else options.folds or (5 if len(sample) <= 50_000 else 2), rng
    )
    data = training(sample, encoded(encoder, x), sample.y, arms=True)
    data = data.less(level_offset(task, x, sample.y))
    rows = stratified_exactly(sample.t, proportional(np.array(sample.arms), _TUNING_ROWS, 0.1), rng)
    pilot, pilot_data = sample.take(rows), data.take(rows)
    search = fitted = cross_fit(pilot, pilot_data, candidates, folds[None, rows], rng)
    chosen = {"final": candidates[search.best]}
    if len(pilot) < len(sample):
        fitted = cross_fit(sample, data, chosen, folds[None], rng)
    fit = doubly_robust(task, propensity[None], fitted.best_predictions)
    fit = replace(
        fit,
        findings=Findings(),
        weights=None,
        tuned=options.model_copy(update={"leaves": (int(search.best),)}),
    )
    if task.quick:
        return fit
    untreated, treated = fitted.best_predictions[0]
    population = sample.w * target(sample.t, propensity, task.estimand)
    tuning = pd.DataFrame(
        {
            "leaves": sorted(set(options.leaves)),
            "loss": search.table["loss"],
            "measure": search.table["measure"],
            "chosen": search.table["model"] == search.best,
            "rows": len(pilot),
            "uncorrected": np.average(treated - untreated, weights=population),
            "folds": folds.max() + 1,
        }
    )
    final = learn(chosen, stopping(pilot, pilot_data, rng))
    assert fit.means
    averaged = x.iloc[rng.choice(len(sample), _AVERAGED_ROWS, p=population / population.sum())]
    curves = _partial_dependence(sample, averaged, encoder, final, fit.means.values)
    return replace(fit, findings=Findings.of(tuning=tuning, partial_dependence=curves))


def _partial_dependence(
    sample: Sample,
    rows: pd.DataFrame,
    encoder: Encoder,
    predict: FittedCandidates,
    means: np.ndarray,
) -> pd.DataFrame:
    """The mean prediction in each arm as one covariate moves, for those that move it most.

    Trees leave some confounding, so each arm's curves are moved to its corrected mean.
    """

    def predicted(x: pd.DataFrame) -> np.ndarray:
        return predict(encoder(x), BOTH_ARMS)["final"]

    z, usual = encoder(rows), predicted(rows)
    correction = (means - usual.mean(axis=1))[:, None]

    def moving_most(names: list[str], most: int, at: slice) -> list[str]:
        def movement(name: str) -> float:
            shuffled = np.where(encoder.owners == name, z[at][::-1], z[at])
            return float(np.abs(predict(shuffled, BOTH_ARMS)["final"] - usual[:, at]).mean())

        return sorted(names, key=movement, reverse=True)[:most]

    seen, curves = [name for name in sample.covariates if name in rows], []
    if len(seen) > _MEASURED:
        seen = moving_most(seen, _MEASURED, slice(_SCREENING_ROWS))
    for name in moving_most(seen, _PLOTTED, slice(None)):
        column = sample.x[name]
        categorical = column.dtype == "category"
        if categorical:
            grid = column.value_counts().index[: _GRID // 2].sort_values().to_numpy()
        else:
            grid = np.unique(np.quantile(column, np.linspace(0.02, 0.98, _GRID), method="nearest"))
        altered = pd.concat([rows] * len(grid), ignore_index=True)
        altered[name] = pd.array(np.repeat(grid, len(rows)), dtype=column.dtype)
        untreated, treated = predicted(altered).reshape(2, len(grid), -1).mean(axis=2) + correction
        curve = {
            "variable": name,
            "value": np.nan if categorical else grid,
            "level": grid.astype(str) if categorical else "",
        }
        curves.append(pd.DataFrame(curve | {"untreated": untreated, "treated": treated}))
    return pd.concat(curves) if curves else pd.DataFrame()
