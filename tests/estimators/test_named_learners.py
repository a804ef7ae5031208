import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import whymake
from tests.steps import fitted

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"income": rng.lognormal(10, 1, 300), "region": rng.choice(["north", "south", "west"], 300)}
)
FRAME["t"] = rng.binomial(1, 0.5, 300)
FRAME["dose"] = rng.uniform(10, 20, 300)
FRAME["y"] = 2 * FRAME["t"] + np.log(FRAME["income"]) + (FRAME["region"] == "west")
FRAME["y"] += rng.normal(0, 0.001, 300)
X = ["income", "region"]


def by_name(*kept):
    columns = make_column_transformer(
        (FunctionTransformer(np.log), ["income"]),
        (OneHotEncoder(), ["region"]),
        ("passthrough", list(kept)),
    )
    return make_pipeline(columns, LinearRegression())


class Positional(RegressorMixin, BaseEstimator):
    """Written for an array."""

    def fit(self, x, y):
        self.line_ = np.polyfit(np.asarray(x)[:, 0], y, 1)
        return self

    def predict(self, x):
        return np.polyval(self.line_, x[:, 0])


def aipw(outcome, frame=FRAME, **settings):
    options = {"outcome": outcome, "propensity": "logistic"}
    return fitted("aipw", frame, options, confounders=X, **settings)[0]


@pytest.mark.parametrize("learner", [by_name, by_name()], ids=["function", "instance"])
def test_a_pipeline_gets_the_tables_own_columns_and_the_weights(learner):
    row = aipw(learner, FRAME.assign(w=1 + FRAME.index % 3), data={"weights": "w"})
    assert row["estimate"] == pytest.approx(2, abs=1e-3) and row["se"] < 1e-3


def test_a_response_surface_hands_it_each_dose():
    frame = FRAME.assign(y=FRAME["y"] - 2 * FRAME["t"] + 3 * FRAME["dose"])
    question = {"treatment": "dose", "control": 12, "treated": 17}
    row = aipw(by_name("dose"), frame, question=question)
    assert row["estimate"] == pytest.approx(15, abs=0.01)


def test_a_monotone_constraint_by_name():
    def loss(sign):
        params = {"monotonic_cst": {"income": sign}, "max_iter": 20, "min_samples_leaf": 5}
        learner = {"learner": "sklearn.ensemble.HistGradientBoostingRegressor", "params": params}
        models = fitted("aipw", FRAME, {"outcome": learner}, confounders=X)[1]["models"]
        return models.query("target == 'outcome'")["loss"].item()

    assert loss(1) < loss(-1) / 2


def test_a_class_that_needs_an_array_gets_one():
    assert aipw(Positional)["status"] == "ok"


def test_an_error_names_the_users_line():
    row = aipw({"learner": Positional, "columns": "raw"})
    assert row["status"] == "failed" and "(test_named_learners.py, line " in row["note"]


@pytest.mark.self_tested
def test_an_experiment_is_self_tested_through_its_own_learner(monkeypatch):
    from whymake.estimators.nuisance.models import Nuisances

    seen, keep = [], Nuisances.for_another_treatment
    monkeypatch.setattr(
        Nuisances,
        "for_another_treatment",
        lambda self, sample: seen.append(self.outcome.best) or keep(self, sample),
    )
    asked = {"treatment": "t", "outcome": "y", "confounders": [], "covariates": X}
    whymake.estimate(FRAME, **asked, options={"outcome": by_name}, learners={"repeats": 1})
    assert seen == ["by_name"]
