"""How far a hidden cause of the mediator and the outcome could move the split."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.checks.sensitivity.bounds import equal_strength
from whymake.checks.sensitivity.strengths import of_estimand
from whymake.estimators.base import Task
from whymake.estimators.mediation.product import Product
from whymake.estimators.mediation.robust import Natural
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks


def sensitivity(natural: Natural, product: Product, indirect: Estimate) -> pd.DataFrame:
    """Cinelli and Hazlett's (2020) robustness value, for a cause of the mediators and the outcome.

    It biases their slopes among the treated, and the treatment's shift of them passes that on. A
    shift that straight lines miss shows in the flexible index, so the larger of the two counts.
    """
    sample = natural.task.sample
    weights = sample.w * sample.t / (sample.w @ sample.t)
    varies = np.ptp(product.mediators[sample.t == 1], axis=0) > 0
    left = np.array([product.index.of(column).residuals for column in product.mediators.T])[varies]
    shifts = product.shifts[varies]
    distance = shifts @ np.linalg.pinv((left * weights) @ left.T) @ shifts
    flexible = natural.indirect**2 / max(weights @ natural.carried**2, 1e-200)
    scale = max(np.sqrt(weights @ natural.noise.residuals**2 * max(distance, flexible)), 1e-100)
    margin = max(indirect.ci_low, -indirect.ci_high, 0.0)
    row = {
        "value": equal_strength(abs(indirect.estimate) / scale),
        "to_interval": equal_strength(margin / scale),
    }
    return pd.DataFrame([row | _benchmark(natural, product)])


def _benchmark(natural: Natural, product: Product) -> dict[str, str | float]:
    """The covariate that would mislead most if it were the hidden cause, on the same scale."""
    sample, index = natural.task.sample, natural.task.sample.mediators[0]
    mediated = replace(
        sample.with_column(index, product.index.y),
        treatment=index,
        covariates=(*sample.covariates, sample.treatment),
        dose=True,
    )
    table = of_estimand(Task(mediated), Checks())["strengths"]
    for name, d, y in table[table["covariate"] != sample.treatment].itertuples(False, None):
        return {"covariate": name, "strength": equal_strength(np.sqrt(y * d / (1 - d)))}
    return {"covariate": "", "strength": np.nan}
