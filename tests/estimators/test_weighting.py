"""ipw, aipw and boosting."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from statsmodels.tools.numdiff import approx_fprime

import whymake
from tests.simulate import X, confounded
from tests.support import public, reference, row, study
from whymake.data.sample import Sample
from whymake.estimators import ipw, standardization
from whymake.estimators.base import Task
from whymake.estimators.nuisance import crossfit
from whymake.estimators.nuisance.crossfit import assign
from whymake.estimators.nuisance.models import fit_nuisances
from whymake.spec.settings.adjustment import Ipw
from whymake.spec.settings.learners import Learners
from whymake.spec.settings.strata import Standardization

BOOK = (
    "sex + race + C(education) + C(exercise) + C(active) + age + I(age**2) + smokeintensity"
    " + I(smokeintensity**2) + smokeyrs + I(smokeyrs**2) + wt71 + I(wt71**2)"
)
NHEFS = [
    "sex",
    "race",
    "education",
    "exercise",
    "active",
    "age",
    "smokeintensity",
    "smokeyrs",
    "wt71",
]
ESTIMANDS = ["ate", "att", "atc", "ato"]
ONCE = {"repeats": 1}


def fit(frame, estimator, **more):
    more = {"treatment": "t", "outcome": "y", "confounders": X} | more
    return whymake.estimate(frame, estimator=estimator, **more)


@pytest.mark.parametrize(
    ("check", "confounders", "terms"), [("ipw", NHEFS, BOOK), ("ipw_age_only", ["age"], None)]
)
def test_ipw_gives_the_books_figures(check, confounders, terms):
    found = fit(
        public("nhefs"),
        "ipw",
        treatment="qsmk",
        outcome="wt82_71",
        confounders=confounders,
        options={"propensity": "logistic", "terms": terms},
    )
    expected = reference("nhefs", check)
    assert found.estimate == pytest.approx(expected["estimate"], abs=1e-7)
    # The reference takes the weights as known, which is conservative.
    assert 0.9 * expected["se"] < found.se < expected["se"]


@pytest.mark.parametrize("estimand", ESTIMANDS)
def test_ipw_matches_stacked_estimating_equations(estimand):
    frame, _ = confounded(varying=True)
    x, t, y = sm.add_constant(frame[X].to_numpy(float)), frame.t.to_numpy(), frame.y.to_numpy()

    def weights(beta):
        e = expit(x @ beta)
        tilt = {"ate": 1, "att": e, "atc": 1 - e, "ato": e * (1 - e)}[estimand]
        return tilt * (1 - t) / (1 - e), tilt * t / e

    def equations(theta):
        arms = [w * (y - mean) for w, mean in zip(weights(theta[:4]), theta[4:], strict=True)]
        return np.column_stack([x * (t - expit(x @ theta[:4]))[:, None], *arms])

    beta = sm.Logit(t, x).fit(disp=0).params
    theta = np.r_[beta, [np.average(y, weights=w) for w in weights(beta)]]
    bread = np.linalg.inv(approx_fprime(theta, lambda p: equations(p).sum(0), centered=True))
    scores = equations(theta) @ (bread[5] - bread[4])
    found = fit(frame, "ipw", estimand=estimand, options={"propensity": "logistic"})
    assert found.estimate == pytest.approx(theta[5] - theta[4])
    assert found.se == pytest.approx(np.sqrt(scores @ scores), rel=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("covariates", [(), tuple(X)])
@pytest.mark.parametrize("estimand", ["ate", "ato"])
@pytest.mark.parametrize(
    ("method", "options"),
    [
        (ipw, Ipw(propensity="logistic")),
        (standardization, Standardization()),
        (standardization, Standardization(terms="t", link="identity")),
    ],
)
def test_a_refit_agrees_with_the_fit_through_causallib(method, options, estimand, covariates):
    frame, _ = confounded(400, varying=True)
    frame = frame.assign(y=frame.y > frame.y.median()).astype(float).iloc[::-1]
    weights = np.random.default_rng(0).uniform(0.5, 2, len(frame))
    sample = Sample(frame, "t", "y", covariates, weights=weights)
    whole, refit = (method.estimate(Task(sample, estimand, quick=q), options) for q in (0, 1))
    assert whole.means.values == pytest.approx(refit.means.values, rel=1e-10)
    assert whole.estimate.se == pytest.approx(refit.estimate.se, rel=1e-10)


@pytest.mark.parametrize(("estimand", "score"), [("ate", "ATE"), ("att", "ATTE")])
def test_aipw_matches_doubleml_on_the_same_learners(estimand, score):
    import doubleml
    from sklearn.linear_model import LinearRegression, LogisticRegression

    frame, _ = confounded(6000, varying=True)
    np.random.seed(0)  # noqa: NPY002  DoubleML's folds take no seed.
    data = doubleml.DoubleMLData(frame.astype(float), "y", "t", X)
    peer = doubleml.DoubleMLIRM(data, LinearRegression(), LogisticRegression(), score=score).fit()
    options = {
        "outcome": "sklearn.linear_model.LinearRegression",
        "propensity": {"learner": "sklearn.linear_model.LogisticRegression", "params": {"C": 1}},
    }
    found = fit(frame, "aipw", estimand=estimand, options=options, learners=ONCE)
    assert found.estimate == pytest.approx(peer.coef[0], abs=0.1 * peer.se[0])
    assert found.se == pytest.approx(peer.se[0], rel=0.02)


@pytest.mark.parametrize("estimand", ESTIMANDS)
@pytest.mark.parametrize("estimator", ["ipw", "boosting", "aipw"])
def test_each_recovers_the_estimand_asked_for(estimator, estimand):
    frame, truth = confounded(4000, curved=True, varying=True)
    assert truth["att"] - truth["atc"] > 1
    found = fit(frame, estimator, estimand=estimand, learners=ONCE)
    assert found.estimand == estimand
    assert abs(found.estimate - truth[estimand]) < 3 * found.se < 0.45


def test_a_yes_no_outcome_gives_a_risk_difference():
    frame, truth = confounded(4000, curved=True, binary=True)
    found = fit(frame, "aipw", learners=ONCE)
    assert abs(found.estimate - truth["ate"]) < 3 * found.se < 0.06


def test_the_propensity_model_is_chosen_on_the_data():
    frame, _ = confounded(3000)
    assert "logistic" in fit(frame, "ipw", learners=ONCE).note
    frame["t"] = np.random.default_rng(0).binomial(1, np.where(frame.a.abs() > 0.7, 0.8, 0.2))
    assert "logistic" not in fit(frame, "ipw", learners=ONCE).note


def test_variation_between_splits_widens_the_interval():
    question = {"treatment": "t", "outcome": "y"}
    found = study(
        confounded(200)[0], question=question, confounders=X, estimators=["aipw"]
    ).findings
    splits, result = found["splits"], row(found["estimates"], estimator="aipw")
    assert splits["estimate"].nunique() == 5
    assert result["estimate"] == pytest.approx(splits["estimate"].mean())
    assert result["se"] ** 2 == pytest.approx(
        (splits["se"] ** 2 + (splits["estimate"] - result["estimate"]) ** 2).mean()
    )


@pytest.mark.parametrize("estimator", ["naive", "regression", "ipw", "boosting", "aipw"])
@pytest.mark.slow
def test_copies_of_a_row_in_one_cluster_add_no_precision(estimator):
    frame, _ = confounded(600)
    copies = frame.assign(id=frame.index).loc[frame.index.repeat(10)]
    plain = fit(frame, estimator, learners=ONCE)
    clustered = fit(copies, estimator, data={"cluster": "id"}, learners=ONCE)
    assert clustered.se == pytest.approx(plain.se, rel=0.15)


@pytest.mark.parametrize("estimator", ["ipw", "boosting", "aipw"])
@pytest.mark.slow
def test_sampling_weights_undo_a_lopsided_sample(estimator):
    frame, truth = confounded(8000, varying=True)
    frame["w"] = np.where(frame.a > 0, 1, 5)
    sampled = frame[np.random.default_rng(0).random(len(frame)) < 1 / frame.w]
    found = fit(sampled, estimator, data={"weights": "w"}, learners=ONCE)
    assert abs(found.estimate - truth["ate"]) < 3 * found.se < 0.4
    assert fit(sampled, estimator, learners=ONCE).estimate > truth["ate"] + 0.8


@pytest.mark.parametrize("estimator", ["regression", "ipw", "boosting", "aipw"])
def test_swapping_the_arms_flips_the_sign(estimator):
    frame, _ = confounded(500, curved=True)
    one, other = (fit(frame, estimator, treated=arm, learners=ONCE) for arm in (1, 0))
    assert other.estimate == pytest.approx(-one.estimate, abs=1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_outcomes_units_do_not_matter(scale):
    frame, _ = confounded(500, curved=True)
    plain = fit(frame, "aipw", learners=ONCE)
    scaled = fit(frame.assign(y=(frame.y + 1e4) * scale), "aipw", learners=ONCE)
    assert scaled.estimate / scale == pytest.approx(plain.estimate, abs=0.05 * plain.se)


def test_predictions_never_see_their_own_row():
    frame, _ = confounded(300)
    frame = frame.astype(float)
    moved = frame.assign(y=frame.y.where(frame.index != 7, 1000.0))
    before, after = (
        fit_nuisances(Task(Sample(f, "t", "y", tuple(X))), Learners(repeats=1))
        for f in (frame, moved)
    )
    assert np.abs(after.outcome.mean - before.outcome.mean)[:, 7].max() < 1.5


def test_folds_keep_clusters_whole_and_spread_a_rare_arm():
    cluster = np.arange(1000) // 10
    frame = pd.DataFrame({"t": 1.0 * (cluster < 10), "y": np.arange(1000.0)})
    folds = assign(Sample(frame, "t", "y", cluster=cluster), 5, np.random.default_rng(0))
    assert (folds.reshape(100, 10).std(axis=1) == 0).all()
    assert np.bincount(folds[cluster < 10]).tolist() == [20] * 5


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ("sklearn.nothing.Here", "cannot be imported"),
        ("os.getcwd", "not a scikit-learn estimator"),
        ("sklearn.linear_model.LogisticRegression", "is a classifier"),
        ({"learner": "sklearn.linear_model.Ridge", "params": {"alfa": 1}}, "alfa"),
    ],
)
def test_a_bad_learner_stops_before_any_fit(learner, message):
    with pytest.raises(whymake.StudyError, match=message):
        fit(confounded(100)[0], "aipw", options={"outcome": learner})


def test_boosting_draws_the_curve_that_made_the_data():
    frame, _ = confounded(4000, curved=True)
    question = {"treatment": "t", "outcome": "y"}
    found = study(frame, question=question, confounders=X, estimators=["boosting"], learners=ONCE)
    curve = found.findings["partial_dependence"].query("variable == 'b'")
    truth = 0.5 * curve["value"] + 1.5 * curve["value"].abs()
    assert np.corrcoef(curve["untreated"], truth)[0, 1] > 0.98
    assert (curve["treated"] - curve["untreated"]).mean() == pytest.approx(2, abs=0.2)


def test_a_race_fits_every_split_and_lists_every_model(monkeypatch):
    monkeypatch.setattr(crossfit, "LARGE_CELLS", 0)
    frame, _ = confounded(2100, curved=True)
    task = Task(Sample(frame.astype(float), "t", "y", tuple(X)))
    spared = fit_nuisances(task, Learners(folds=2))
    errors = frame.y.to_numpy() - np.where(
        frame.t, *spared.outcome.predictions.swapaxes(0, 1)[::-1]
    )
    losses, table = (errors**2).mean(axis=1), spared.outcome.table
    assert len(set(losses)) == 3
    assert losses == pytest.approx(table["loss"].min(), rel=0.1)
    assert len(table) == 5
    assert table["weight"].sum() == pytest.approx(1)
