"""Adjustment on tables shaped like real ones. Noise is kept low, so that one draw shows a bias."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import whymake
from tests.simulate import X, confounded
from tests.steps import step
from tests.support import study
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.crossfit import assign
from whymake.estimators.population.robust import doubly_robust

NAMES = {"treatment": "t", "outcome": "y"}


def fit(frame, **settings):
    settings.setdefault("confounders", list(frame.columns.drop(["t", "y"])))
    found = whymake.estimate(frame, **NAMES, learners={"repeats": 1}, **settings)
    assert found.failed == []
    return found


def least_squares(frame):
    x = sm.add_constant(pd.get_dummies(frame.drop(columns="y"), drop_first=True, dtype=float))
    found = sm.OLS(frame.y, x).fit(cov_type="HC2")
    return found.params["t"], found.bse["t"]


def linear_score(frame):
    return sm.OLS(frame.t, sm.add_constant(frame[X])).fit().fittedvalues


def assert_like_least_squares(found, frame):
    estimate, se = least_squares(frame)
    assert abs(found.estimate - estimate) < se
    assert 0.9 * se < found.se < 1.35 * se


def test_balancing_constant_models_is_least_squares():
    frame = confounded(200)[0].astype(float)
    task = Task(Sample(frame, "t", "y", tuple(X)))
    found = doubly_robust(task, np.full((1, 200), 0.5), np.zeros((1, 2, 200))).estimate
    score = linear_score(frame) - frame.t.mean()
    model = sm.OLS(frame.y, sm.add_constant(frame[["t", *X]].assign(varying=frame.t * score)))
    reference = model.fit(cov_type="HC2")
    assert found.estimate == pytest.approx(reference.params["t"])
    # The population's effect also varies with the scores that were drawn.
    drawn = reference.params["varying"] * score.sem()
    assert found.se == pytest.approx(np.hypot(reference.bse["t"], drawn), rel=0.02)


def test_balanced_weights_are_the_nearest_that_balance_exactly():
    frame = confounded(200)[0].astype(float)
    t, x = frame.t.to_numpy(), frame[X].to_numpy()
    e = expit(0.3 * x[:, 0]).clip(0.1, 0.9)
    found = doubly_robust(Task(Sample(frame, "t", "y", tuple(X))), e[None], np.zeros((1, 2, 200)))
    start = t / e / np.sum(t / e) - (1 - t) / (1 - e) / np.sum((1 - t) / (1 - e))
    constraints = np.vstack([t, 1 - t, x.T, t * linear_score(frame)])
    wanted = [1, -1, 0, 0, 0, t.mean()]
    nearest = start + np.linalg.lstsq(constraints, wanted - constraints @ start)[0]
    assert found.weights * (2 * t - 1) == pytest.approx(nearest)
    assert found.estimate.estimate == pytest.approx(nearest @ frame.y)


@pytest.mark.parametrize("dose", [False, True])
@pytest.mark.slow
def test_many_weak_confounders(dose):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 100))).add_prefix("x")
    risk = frame.sum(axis=1) / 10
    t = risk + rng.normal(size=400) if dose else rng.binomial(1, expit(risk))
    frame = frame.assign(t=t, y=3 * t + risk + rng.normal(size=400))
    assert_like_least_squares(fit(frame), frame)


@pytest.mark.parametrize("dose", [False, True])
def test_many_small_levels_beside_a_number(dose):
    rng = np.random.default_rng(0)
    person = np.arange(900) % 150
    trait = rng.normal(size=150)[person]
    a = trait + rng.normal(size=900)
    t = 0.7 * a + rng.normal(size=900) if dose else rng.binomial(1, expit(0.6 * a))
    frame = pd.DataFrame({"person": [f"p{k}" for k in person], "a": a, "t": t})
    frame["y"] = 3 * t + a + 2 * trait + rng.normal(size=900)
    assert_like_least_squares(fit(frame), frame)


def test_weak_confounders_that_also_change_the_effect():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 60))).add_prefix("x")
    risk = frame.sum(axis=1) / np.sqrt(60)
    t = rng.binomial(1, expit(0.8 * risk - 1.5))
    frame = frame.assign(t=t, y=(1 + risk) * t + 0.2 * rng.normal(size=600))
    effect = 1 + risk.mean()
    assert abs(fit(frame).estimate - effect) < abs(least_squares(frame)[0] - effect) / 3


def test_confounders_that_act_through_their_logarithms():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(600, 3))
    t = rng.binomial(1, expit(0.55 * logs.sum(axis=1)))
    frame = pd.DataFrame(np.exp(2 * logs)).add_prefix("x")
    found = fit(frame.assign(t=t, y=t + logs.sum(axis=1) + 0.1 * rng.normal(size=600)))
    assert abs(found.estimate - 1) < 3 * found.se < 0.06


@pytest.mark.parametrize("code", [9999, -1e10])
@pytest.mark.parametrize("estimator", ["aipw", "regression"])
def test_a_code_is_not_a_quantity(estimator, code):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 4))
    skipped = (rng.random((600, 1)) < 0.04) | (rng.random(x.shape) < [0, 0, 0.03, 0.03])
    risk = np.where(skipped, 0, x).sum(axis=1) / 2
    frame = pd.DataFrame(np.where(skipped, code, x)).add_prefix("x")
    frame["t"] = rng.binomial(1, expit(risk))
    frame["y"] = frame.t + risk + 0.1 * rng.normal(size=600)
    found = fit(frame, estimator=estimator)
    assert abs(found.estimate - 1) < 3 * found.se < 0.05


def test_blanks_beside_a_code_get_ordinary_values():
    frame, _ = confounded(600)
    rng = np.random.default_rng(1)
    frame["y"] += 3 * frame.a
    coded = frame.a.abs() < 0.05
    frame["a"] = frame.a.mask(rng.random(600) < 0.15).mask(coded, 9999)
    found = fit(frame, estimator="regression", data={"missing": "impute", "imputations": 5})
    assert abs(found.estimate - 2) < 3 * found.se < 0.4


def clusters(t):
    cluster = np.arange(200) // 10
    region = pd.Categorical(np.where(cluster < 6, cluster, 6))
    frame = pd.DataFrame({"region": region, "t": t(cluster), "y": np.arange(200.0)})
    sample = Sample(frame, "t", "y", ("region",), cluster=cluster)
    return pd.Series(assign(sample, 5, np.random.default_rng(0))).groupby(cluster).nunique()


def test_a_cluster_that_is_treated_as_a_whole_stays_in_one_fold():
    assert (clusters(lambda cluster: cluster % 2) == 1).all()


def test_only_clusters_that_hold_a_whole_level_are_split():
    folds = clusters(lambda cluster: np.arange(200) % 2)
    assert (folds[:6] > 1).all() and (folds[6:] == 1).all()


def unlucky_holdout():
    """Both arms have the same chances, and the holdout happens to have drawn no large order."""
    y = np.where(np.arange(10_000) % 50 == 0, 20.0, 0)
    y[1001::400] = 900
    return pd.DataFrame({"t": 1 * (np.arange(10_000) >= 400), "y": y})


def test_repeating_each_customers_row_changes_no_bound():
    once = unlucky_holdout()
    repeated = once.loc[once.index.repeat(5)].reset_index(names="customer")
    found = fit(repeated, confounders=[], data={"cluster": "customer"})
    assert found.ci_low == pytest.approx(fit(once).ci_low, rel=0.02)


def test_subgroups_allow_for_skewness_too():
    frame = pd.concat([unlucky_holdout().assign(segment=name) for name in "ab"])
    settings = {"confounders": [], "heterogeneity": {"by": ["segment"]}}
    subgroups = step("heterogeneity", frame, **settings)["subgroups"]
    assert (subgroups["estimate"] > 4 * subgroups["se"]).all() and (subgroups["ci_low"] < 0).all()


@pytest.mark.parametrize("estimator", ["naive", "aipw"])
def test_a_holdout_that_lacks_the_big_spenders_is_not_trusted(estimator):
    found = fit(unlucky_holdout(), estimator=estimator)
    assert found.estimate > 4 * found.se
    assert found.ci_low < 0 and found.verdict == "inconclusive"
    assert found.ci_high < found.estimate + 2.3 * found.se


def test_unequal_variances_alone_widen_nothing():
    rng = np.random.default_rng(0)
    t = 1 * (np.arange(1000) >= 40)
    found = fit(pd.DataFrame({"t": t, "y": rng.normal(0, 1 + 5 * t)}))
    assert found.ci_high - found.ci_low < 4.1 * found.se


def test_balance_is_the_same_for_every_outcome():
    frame, _ = confounded(400, curved=True)
    frame["event"] = 1 * (frame.y > 4)
    question = {"treatment": "t", "outcome": ["y", "event"]}
    settings = {"estimators": ["aipw"], "checks": {"repetitions": 0}, "learners": {"repeats": 1}}
    balance = study(frame, question=question, confounders=X, **settings).findings["balance"]
    one, other = (own["after"].to_numpy() for _, own in balance.groupby("outcome"))
    assert np.array_equal(one, other)
