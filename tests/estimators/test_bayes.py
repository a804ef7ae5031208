import tracemalloc

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import whymake
from tests.simulate import X, confounded
from tests.support import row, study
from whymake.estimators import bayes as estimator
from whymake.estimators.bayes.diagnostics import diagnose
from whymake.estimators.bayes.model import Draws, Regressors
from whymake.spec.settings.adjustment import Bayes

NAMES = {"treatment": "t", "outcome": "y"}


def test_the_posterior_matches_quadrature_under_a_prior_that_matters():
    frame, _ = confounded(40)
    priors = {
        "t": {"dist": "Normal", "mu": 0, "sigma": 0.5},
        "a": {"dist": "Normal", "mu": 0, "sigma": 2},
        "Intercept": {"dist": "Normal", "mu": 0, "sigma": 10},
        "sigma": {"dist": "Exponential", "lam": 0.5},
    }
    found = study(
        frame,
        question=NAMES | {"threshold": 1},
        confounders=["a"],
        estimators={"bayes": {"priors": priors, "draws": 5000}},
    ).findings
    # Given sigma the posterior is normal, so one sum over sigma gives it exactly.
    x = sm.add_constant((frame[["t", "a"]] - frame[["t", "a"]].mean()).to_numpy())
    prior, sigmas = np.diag([100, 0.25, 4]), np.linspace(0.4, 4, 300)
    mass = stats.expon(scale=2).pdf(sigmas) * [
        stats.multivariate_normal(cov=x @ prior @ x.T + s**2 * np.eye(40)).pdf(frame.y)
        for s in sigmas
    ]
    mass /= mass.sum()
    spreads = np.array([np.linalg.inv(np.linalg.inv(prior) + x.T @ x / s**2) for s in sigmas])
    means, variances = (spreads @ x.T @ frame.y.to_numpy())[:, 1] / sigmas**2, spreads[:, 1, 1]
    mean = mass @ means
    result = row(found["estimates"], estimator="bayes")
    assert result["estimate"] == pytest.approx(mean, abs=0.015)
    assert result["se"] == pytest.approx(np.sqrt(mass @ (variances + means**2) - mean**2), rel=0.03)
    assert found["exceedance"]["probability"].item() == pytest.approx(
        mass @ stats.norm(means, np.sqrt(variances)).sf(1), abs=0.02
    )
    assert row(found["checks"], check="convergence")["status"] == "pass"
    bands = found["predictive"].query("kind == 'posterior'")
    assert bands["observed"].between(bands["low"], bands["high"]).mean() > 0.8


@pytest.mark.parametrize(("n", "approximate"), [(600, False), (20_000, True)])
def test_a_yes_no_outcome_agrees_with_maximum_likelihood_and_the_truth(n, approximate):
    frame, truth = confounded(n, binary=True)
    bayes, likelihood = (
        whymake.estimate(frame, **NAMES, confounders=X, estimator=name, options={"link": "logit"})
        for name in ("bayes", "regression")
    )
    assert ("taken as normal" in bayes.note) == approximate
    assert bayes.estimate == pytest.approx(likelihood.estimate, abs=0.15 * likelihood.se)
    assert bayes.se == pytest.approx(likelihood.se, rel=0.08)
    assert abs(bayes.estimate - truth["ate"]) < 3 * bayes.se


def test_a_long_chain_is_averaged_in_little_memory(monkeypatch):
    average, peaks = estimator._risk_difference, []

    def traced(*args):
        tracemalloc.start()
        try:
            return average(*args)
        finally:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    monkeypatch.setattr(estimator, "_risk_difference", traced)
    frame, options = confounded(20_000, binary=True)[0], {"draws": 10_000, "chains": 2}
    whymake.estimate(frame, **NAMES, confounders=X, estimator="bayes", options=options)
    assert max(peaks) < 10_000 * 2000 * 8


def test_chains_that_disagree_fail_the_gate():
    draws = np.random.default_rng(0).normal(size=(4, 500, 2)) + np.arange(4)[:, None, None]
    regressors = Regressors(np.ones((1, 2)), ("Intercept", "t"), ("Intercept", "t"))
    found = diagnose(draws[..., 1], Draws(draws, None, {}), regressors, Bayes())
    assert row(found["checks"], check="convergence")["status"] == "fail"


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"aa": {"dist": "HalfNormal", "sigma": 1}}, "Did you mean `a`"),
        ({"sigma": {"dist": "Normal", "mu": 0, "sigma": 1}}, "must be positive"),
        ({"a": {"dist": "Normal", "mu": 0, "sd": 1}}, "Normal takes `mu, sigma`"),
        ({"a": {"dist": "Gamma", "mu": -1, "sigma": 1}}, "must be above 0"),
    ],
)
def test_bad_priors_stop_before_sampling(priors, message):
    with pytest.raises(whymake.StudyError, match=message):
        whymake.estimate(
            confounded(50)[0], **NAMES, confounders=X, estimator="bayes", options={"priors": priors}
        )


def test_a_compiled_model_is_reused_with_each_tables_own_data():
    for seed, scale in enumerate((1, 1000)):
        frame = confounded(300 + seed, seed)[0].assign(y=lambda rows, by=scale: rows.y * by)
        bayes, plain = (
            whymake.estimate(frame, **NAMES, confounders=X, estimator=name)
            for name in ("bayes", "regression")
        )
        assert bayes.estimate == pytest.approx(plain.estimate, abs=0.1 * plain.se)
        assert bayes.se == pytest.approx(plain.se, rel=0.1)


def test_draws_keep_within_the_bounds_of_their_priors():
    frame, _ = confounded(200)
    priors = {"t": {"dist": "Uniform", "lower": -3, "upper": -2}}
    bounded = whymake.estimate(
        frame, **NAMES, confounders=X, estimator="bayes", options={"priors": priors}
    )
    # The data favour a positive effect, so the posterior piles up against the upper bound.
    assert -2.5 < bounded.ci_low < bounded.ci_high < -2
