"""A refuter, 100 times on every row, by either tool. Each returns its seconds."""

import time

from threadpoolctl import threadpool_limits

from whymake.analysis.api import inspect
from whymake.analysis.estimation import estimate
from whymake.checks.base import FittedEstimator
from whymake.checks.refuters import check
from whymake.data.table import Table
from whymake.spec.load import validate

REPETITIONS = 100
DOWHYS = {
    "placebo_treatment": {"method_name": "placebo_treatment_refuter", "placebo_type": "permute"},
    "random_common_cause": {"method_name": "random_common_cause"},
    "data_subset": {"method_name": "data_subset_refuter"},
}


def by_whymake(frame, estimator, refuter):
    settings = validate(
        {
            "data": {"source": "frame"},
            "question": {"treatment": "t", "outcome": "y"},
            "confounders": list(frame.columns.drop(["t", "y"])),
            "estimators": {estimator: {"propensity": "logistic"} if estimator == "ipw" else {}},
            "checks": {"repetitions": REPETITIONS, "rows": len(frame)},
        }
    )
    prepared, options = inspect(Table.of(frame), settings), settings.chosen[estimator]
    (fit,) = estimate(prepared, estimator, options).fits.values()
    trial = FittedEstimator(
        next(prepared.tasks(prepared.comparisons[0], "backdoor")), estimator, options, fit
    )
    start = time.perf_counter()
    with threadpool_limits(1, "blas"):  # As in every run.
        getattr(check, refuter)(trial, settings.checks)
    return time.perf_counter() - start


def by_dowhy(frame, estimator, refuter):
    from dowhy import CausalModel

    causes = list(frame.columns.drop(["t", "y"]))
    model = CausalModel(frame.astype({"t": bool}), "t", "y", common_causes=causes)
    estimand = model.identify_effect(proceed_when_unidentifiable=True)
    method = "propensity_score_weighting" if estimator == "ipw" else "linear_regression"
    found = model.estimate_effect(estimand, f"backdoor.{method}")
    start = time.perf_counter()
    model.refute_estimate(estimand, found, num_simulations=REPETITIONS, **DOWHYS[refuter])
    return time.perf_counter() - start
