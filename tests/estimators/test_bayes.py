import tracemalloc

import arviz
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import whymake
from tests.simulate import X, confounded
from tests.support import row, study
from whymake.estimators import bayes as estimator
from whymake.estimators.bayes import sampler
from whymake.estimators.bayes.diagnostics import diagnose, draws_table
from whymake.spec.posterior import write_posterior
from whymake.spec.settings.adjustment import Bayes

NAMES = {"treatment": "t", "outcome": "y"}


def test_the_posterior_matches_quadrature_under_a_prior_that_matters():
    frame, _ = confounded(40)
    priors = {
        "t": {"dist": "Normal", "mu": 0, "sigma": 0.5},
        "a": {"dist": "StudentT", "nu": 1e6, "mu": 0, "sigma": 2},  # Normal, in a block of its own.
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


@pytest.mark.slow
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
    found = diagnose({"effect": draws[..., 1], "Intercept": draws[..., 0]}, {}, 0, Bayes())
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


def test_a_very_vague_prior_and_a_very_tight_one_can_stand_together():
    frame, _ = confounded(300)
    sigmas = {"t": 1e9, "a": 1e-6}
    priors = {name: {"dist": "Normal", "mu": 0, "sigma": sigma} for name, sigma in sigmas.items()}
    found = study(
        frame, question=NAMES, confounders=["a"], estimators={"bayes": {"priors": priors}}
    )
    plain = sm.OLS(frame.y, sm.add_constant(frame.t)).fit()
    result = row(found.findings["estimates"], estimator="bayes")
    assert result["estimate"] == pytest.approx(plain.params.t, abs=0.1 * plain.bse.t)
    assert row(found.findings["checks"], check="convergence")["status"] == "pass"


@pytest.mark.slow
def test_a_machine_with_no_compiler_gets_the_same_posterior(monkeypatch):
    flags = sampler.flags() | {"cxx": ""}
    monkeypatch.setattr(sampler, "flags", lambda: flags)
    monkeypatch.setattr(sampler, "_compiled", {})
    bayes, plain = (
        whymake.estimate(confounded(300)[0], **NAMES, confounders=X, estimator=name)
        for name in ("bayes", "regression")
    )
    assert bayes.estimate == pytest.approx(plain.estimate, abs=0.1 * plain.se)
    assert bayes.se == pytest.approx(plain.se, rel=0.1)


def opened(findings, path):
    write_posterior(findings, path)
    return arviz.from_netcdf(path)


def test_arviz_opens_the_valid_fit_under_any_column_names(tmp_path):
    rng = np.random.default_rng(0)
    slopes = {"km/h": 30, "km_h": -2, "net pay é": 0.5, "chain": 4, "sigma": 1}
    frame = pd.DataFrame(rng.normal(size=(400, 5)), columns=list(slopes))
    frame["t"] = rng.binomial(1, 0.5, 400)
    frame["y"] = 100 + 2 * frame.t + frame[list(slopes)] @ pd.Series(slopes) + rng.normal(size=400)
    frame["collider"] = frame.t + frame.y + rng.normal(size=400)
    graph = [f'"{name}" -> {node}' for name in slopes for node in "ty"]
    graph += ["t -> y", "t -> collider", "y -> collider"]
    found = study(frame, question=NAMES, graph=graph, estimators=["bayes"]).findings
    valid, wrong = (row(found["estimates"], adjustment=each) for each in ("valid", "everything"))
    assert abs(valid["estimate"] - wrong["estimate"]) > 1

    data = opened(found, tmp_path / "posterior.nc")
    effect = data.posterior["effect"]
    assert dict(effect.sizes) == {"chain": 4, "draw": 1000}
    assert effect.mean().item() == pytest.approx(valid["estimate"])
    assert effect.quantile(0.025).item() == pytest.approx(valid["ci_low"])
    means = {name: each.mean().item() for name, each in data.posterior.data_vars.items()}
    truth = {"effect": 2, "t": 2, "sigma": 1, "Intercept": frame.y.mean(), "km_h_": 30, "km_h": -2}
    truth |= {"net pay é": 0.5, "chain_": 4, "sigma (coefficient)": 1}
    assert means == pytest.approx(truth, abs=0.3)
    assert data.posterior["km_h_"].attrs["long_name"] == "km/h"
    assert arviz.rhat(data)["effect"].item() == pytest.approx(
        row(found["posterior"], adjustment="valid", parameter="effect")["r_hat"]
    )
    assert len(arviz.summary(data)) == len(truth)
    assert data.sample_stats["diverging"].dtype == bool
    assert data.sample_stats["energy"].shape == (4, 1000)


@pytest.mark.slow
def test_the_file_holds_each_outcome_and_mixes_the_imputations(tmp_path):
    frame, _ = confounded(300)
    frame = frame.assign(cost=-10 * frame.y, a=frame.a.mask(frame.index % 3 > 0))
    question, data = {"treatment": "t", "outcome": ["y", "cost"]}, {"missing": "impute"}
    options = {"bayes": {"draws": 500, "tune": 300}}
    found = study(frame, question=question, confounders=X, data=data, estimators=options).findings
    effects = opened(found, tmp_path / "posterior.nc").posterior["effect"]
    for each in found["estimates"].itertuples():
        effect = effects.sel(comparison=f"{each.outcome}: {each.contrast}")
        assert effect.mean().item() == pytest.approx(each.estimate, abs=0.1 * each.se)
        # Every fifth draw is one imputation's, so Rubin's rules can be applied to the file.
        fits = effect.to_numpy().reshape(-1, 5)
        variance = fits.var(axis=0).mean() + (1 + 1 / 5) * fits.mean(axis=0).var(ddof=1)
        assert np.sqrt(variance) == pytest.approx(each.se, rel=0.05)


def test_a_prior_is_shown_beside_its_own_column_and_nothing_is_logged(caplog):
    frame = confounded(200)[0].rename(columns={"a": "effect"})
    bayes = {"priors": {"effect": {"dist": "Normal", "mu": 0, "sigma": 0.5}}}
    found = study(frame, question=NAMES, confounders=["effect"], estimators={"bayes": bayes})
    priors = found.findings["posterior"].set_index("parameter")["prior"]
    assert (priors["effect"], priors["effect (coefficient)"]) == ("", "Normal(mu=0, sigma=0.5)")
    assert not [record for record in caplog.records if record.name.startswith("pymc")]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.self_tested
@pytest.mark.slow
def test_the_self_test_is_made_under_the_default_link(binary):
    frame, _ = confounded(400, binary=binary)
    found = study(frame, question=NAMES, confounders=X, estimators=["bayes"]).findings
    assert row(found["checks"], check="self_test")["status"] == "pass"


def test_there_is_no_file_without_bayes(tmp_path):
    found = study(confounded(100)[0], question=NAMES, confounders=X, estimators=["naive"]).findings
    write_posterior(found, tmp_path / "posterior.nc")
    assert not list(tmp_path.iterdir())


def test_only_the_first_coefficients_of_a_wide_model_are_stored():
    chains = dict.fromkeys(["effect", *map(str, range(1000))], np.zeros((4, 1000)))
    assert list(draws_table(chains)["parameter"].unique()) == list(chains)[:125]
