from dataclasses import replace

import numpy as np
import pandas as pd
import pyfixest as pf
import pytest
import statsmodels.formula.api as smf
from linearmodels import RandomEffects
from pytest import approx
from scipy import stats
from scipy.linalg import toeplitz
from statsmodels.tsa.arima_process import arma_acf

from benchmarks._rough.panels import persistent, study
from benchmarks.panel import COMMON, ONE, STAGGERED, World, simulate
from tests.panels import fit, run
from tests.support import public, reference, row
from whymake.data.examples import single_market, store_rollout
from whymake.estimators.panel.over_time import GapModel
from whymake.spec.assets import asset
from whymake.spec.load import read_settings


def standard(name, *columns):
    return public(name).rename(columns=dict(zip(columns, ["unit", "time", "d", "y"], strict=True)))


def agrees(found, name, check):
    expected = reference(name, check)
    assert found["estimate"] == approx(expected["estimate"], rel=1e-6)
    assert expected["se"] is None or found["se"] == approx(expected["se"], rel=1e-6)


@pytest.fixture(scope="module")
def messy():
    """Gaps, weights, regions, and a number and a category that vary over time."""
    frame = replace(COMMON, gaps=0.1, region=4).draw(0)[0]
    rng = np.random.default_rng(0)
    kind = rng.choice(list("abc"), len(frame))
    y = frame["y"] + frame["other"] + (kind == "b")
    return frame.assign(y=y, kind=kind, w=rng.uniform(0.5, 2, len(frame)), g=frame["unit"] < 40)


def test_card_and_krueger():
    frame = standard("card_krueger", "store", "post", "treated", "fte")
    estimates = run(frame, data={"missing": "drop"}).findings["estimates"]
    pooled = row(estimates, estimator="did")
    agrees(pooled, "card_krueger", "did_clustered")
    assert pooled["n"] == 794
    assert [pooled["ci_low"], pooled["ci_high"]] == approx([0.1851, 5.3221], abs=1e-4)
    assert row(estimates, estimator="fixed_effects")["estimate"] == approx(2.75)


def test_minimum_wages_by_county():
    found = run(standard("mpdta", "countyreal", "year", "treated", "lemp"))
    estimates, averages = found.findings["estimates"], found.findings["averages"]
    assert found.answers[0].estimator == "staggered_did"
    agrees(row(estimates, estimator="staggered_did"), "mpdta", "cs_simple")
    agrees(row(estimates, estimator="fixed_effects"), "mpdta", "twfe")
    agrees(row(averages, average="cohort"), "mpdta", "cs_group")
    agrees(row(averages, average="event"), "mpdta", "cs_dynamic")


def test_proposition_99():
    found = run(standard("prop99", "state", "year", "treated", "packs_per_capita")).findings
    for name in ("did", "synthetic_control"):
        agrees(row(found["estimates"], estimator=name), "prop99", name)
    # The reference's solver stops just short of the optimum.
    expected = reference("prop99", "synthetic_did")["estimate"]
    assert row(found["estimates"], estimator="synthetic_did")["estimate"] == approx(
        expected, abs=0.005
    )
    weights = found.where(estimator="synthetic_control")["donor_weights"]
    assert list(weights["donor"][:3]) == ["Utah", "Montana", "Nevada"]
    assert list(weights["weight"]) == approx([0.394, 0.232, 0.205, 0.109, 0.045, 0.015], abs=1e-3)
    assert found["estimates"].query("status == 'ok'")["interval"].str.contains("placebos").all()


@pytest.mark.parametrize("cluster", ["unit", "region"])
def test_regressions_match_statsmodels_and_pyfixest(messy, cluster):
    data = {"weights": "w", "cluster": cluster}
    estimates = run(messy, data=data, covariates=["other", "kind"]).findings["estimates"]
    pooled = smf.wls("y ~ d + g + C(time) + other + kind", messy, weights=messy["w"]).fit(
        cov_type="cluster", cov_kwds={"groups": messy[cluster]}
    )
    mine = row(estimates, estimator="did")
    assert [mine["estimate"], mine["se"]] == approx([pooled.params["d"], pooled.bse["d"]])
    for name, formula, rows in [
        ("fixed_effects", "y ~ d + other + C(kind) | unit + time", messy),
        ("pre_post", "y ~ d | unit", messy[messy["g"]]),
    ]:
        theirs, mine = (
            pf.feols(formula, rows, {"CRV1": cluster}, weights="w"),
            row(estimates, estimator=name),
        )
        assert [mine["estimate"], mine["se"]] == approx([theirs.coef()["d"], theirs.se()["d"]])
    assert "weights" in row(estimates, estimator="synthetic_did")["note"]


def test_random_effects_match_linearmodels(messy):
    model = RandomEffects.from_formula(
        "y ~ 1 + d + other + kind + C(t)", messy.assign(t=messy["time"]).set_index(["unit", "time"])
    )
    theirs = model.fit(cov_type="clustered", cluster_entity=True, group_debias=True)
    mine = fit(messy, "random_effects", covariates=["other", "kind"])
    assert mine["estimate"] == approx(theirs.params["d"], rel=1e-5)
    assert mine["se"] == approx(theirs.std_errors["d"], rel=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("comparison", ["never_treated", "not_yet_treated"])
@pytest.mark.parametrize(("covariates", "rel"), [([], 1e-6), (["large"], 1e-6), (["size"], 2e-3)])
def test_staggered_did_matches_diff_diff(comparison, covariates, rel):
    """It does not scale the propensity weights to sum to one. For a yes/no covariate, they do."""
    from diff_diff import CallawaySantAnna

    frame = replace(STAGGERED, sizes=0.2).draw(0)[0]
    frame["large"] = (frame["size"] > 0).astype(float)
    first = frame["time"].where(frame["d"] == 1).groupby(frame["unit"]).transform("min")
    theirs = CallawaySantAnna(control_group=comparison).fit(
        frame.assign(first=first.fillna(0)), "y", "unit", "time", "first", covariates or None
    )
    mine = fit(frame, "staggered_did", design={"comparison": comparison}, covariates=covariates)
    assert [mine["estimate"], mine["se"]] == approx([theirs.overall_att, theirs.overall_se], rel)


@pytest.mark.filterwarnings("ignore")
def test_synthetic_did_with_many_treated_matches_diff_diff():
    from diff_diff import SyntheticDiD

    frame = replace(COMMON, factors=0.5).draw(0)[0]
    theirs = SyntheticDiD(variance_method="jackknife").fit(
        frame.assign(g=(frame["unit"] < 40).astype(int)), "y", "g", "unit", "time", [8, 9, 10, 11]
    )
    mine = fit(frame, "synthetic_did")
    assert [mine["estimate"], mine["se"]] == approx([theirs.att, theirs.se], rel=0.01)


def test_imputation_matches_gardners_two_stages(messy):
    theirs = pf.did2s(messy, "y", "~ other + C(kind) | unit + time", "~ d", "d", "unit")
    mine = fit(messy, "imputation_did", covariates=["other", "kind"])
    assert mine["estimate"] == approx(theirs.coef()["d"], rel=1e-5)
    correction = np.sqrt(100 / 99 * (len(messy) - 1) / (len(messy) - 16))  # It makes none.
    assert mine["se"] == approx(theirs.se()["d"] * correction, rel=1e-4)


@pytest.mark.parametrize("name", ["imputation_did", "staggered_did"])
@pytest.mark.parametrize("world", [COMMON, STAGGERED])
def test_every_treated_row_counts_alike_whatever_the_gaps(world, name):
    frame = replace(world, gaps=0.25).draw(0)[0]
    effect = frame["d"] * frame["time"] * np.where(frame["unit"] % 2, frame["size"], 3)
    frame = frame.assign(y=frame["unit"] + np.sin(frame["time"]) + effect)
    counted = (frame["d"] == 1) & (frame.groupby("unit")["d"].transform("min") == 0)
    assert fit(frame, name)["estimate"] == approx(effect[counted].mean(), rel=1e-5)


@pytest.mark.parametrize("rho", [0, 0.5, 0.8])
def test_a_long_past_gives_the_margin_of_the_true_autoregression(rho):
    contrast = np.repeat([-1 / 300, 1 / 10], [300, 10])
    covariance = toeplitz(arma_acf([1, -rho], [1], 310))
    exact = stats.norm.ppf(0.975) * np.sqrt(contrast @ covariance @ contrast)
    gaps = persistent(np.random.default_rng(0), rho, (9, 300))
    found = [GapModel.of(gap).margin(contrast).size for gap in gaps]
    assert np.median(found) == approx(exact, rel=0.15)


def test_a_short_past_and_few_donors_give_students_interval():
    frame = World(2, {1: 1}, 12).draw(0)[0]
    frame["y"] -= frame["y"].mean()
    change = frame.pivot(index="unit", columns="time", values="y").diff(axis=1)[1]
    expected = stats.ttest_ind(change[:1], change[1:]).confidence_interval()
    result = fit(frame, "did")
    assert [result["ci_low"], result["ci_high"]] == approx(list(expected), abs=0.02)


def test_a_common_percentage_is_no_effect_on_the_largest_market():
    size, time = np.array([[900], [300], [200], [50]]), np.arange(24)
    on = (size == 900) & (time >= 18)
    frame, _, truth = study(size * (1 + time / 20 + np.sin(time) / 4), on, 10.0)
    assert fit(frame, "synthetic_did")["estimate"] == approx(truth)


@pytest.mark.parametrize("name", ["did", "synthetic_did"])
@pytest.mark.parametrize("drift", [-0.6, 0.6])
def test_the_interval_reaches_to_where_a_drift_would_put_the_effect(name, drift):
    frame, truth = replace(ONE, factors=0, drift=drift).draw(0)
    result = fit(frame, name)
    below, above = result["estimate"] - result["ci_low"], result["ci_high"] - result["estimate"]
    assert (below - above) * np.sign(drift) > 3
    assert result["ci_low"] < truth < result["ci_high"]
    assert "drift before adoption" in result["note"]


def test_whole_weights_act_like_copies_in_one_cluster():
    frame = replace(STAGGERED, sizes=0.2).draw(0)[0]
    twice = frame["unit"] % 3 == 0
    copies = frame[twice].assign(unit=frame["unit"] + 1000)
    more = {"covariates": ["size"]}
    weighted = fit(frame.assign(w=1 + twice), "staggered_did", data={"weights": "w"}, **more)
    copied = fit(pd.concat([frame, copies]), "staggered_did", data={"cluster": "region"}, **more)
    assert [weighted["estimate"], weighted["se"]] == approx([copied["estimate"], copied["se"]])


@pytest.mark.parametrize("name", ["fixed_effects", "staggered_did", "synthetic_did"])
def test_a_covariate_that_changes_at_adoption_is_allowed_for(name):
    frame, truth = COMMON.draw(0)
    price = frame["other"] + 0.5 * frame["d"]
    frame = frame.assign(price=price, y=frame["y"] + 6 * price)
    result = fit(frame, name, covariates=["price"])
    assert abs(result["estimate"] - truth) < 3 * result["se"] < 1


@pytest.mark.parametrize("third", [[], ["area_week"]])
def test_a_date_only_covariate_is_reported_as_absorbed(third):
    frame = COMMON.draw(0)[0]
    area = frame["unit"] % 3
    frame = frame.assign(
        holiday=np.sin(frame["time"]),
        weather=np.cos(frame["time"] * (1 + area)),
        area_week=area.astype(str) + "/w" + frame["time"].astype(str),
    )
    found = run(
        frame, estimators=["fixed_effects"], covariates=["holiday", "size", "weather", *third]
    )
    result = row(found.findings["estimates"])
    assert "absorbed by the fixed effects: `holiday`" in result["note"]
    assert "`size`" in result["note"]
    assert ("`weather`" in result["note"]) == bool(third)
    assert "holiday" not in found.answers[0].adjusted_for
    theirs = pf.feols(f"y ~ d {'| area_week +' if third else '+ weather |'} unit + time", frame)
    assert result["estimate"] == approx(theirs.coef()["d"])


def test_a_covariate_that_encodes_the_treatment_gives_no_number():
    frame = COMMON.draw(0)[0]
    result = fit(frame.assign(copy=3 * frame["d"]), "fixed_effects", covariates=["copy"])
    assert result["status"] == "not_applicable"


def test_few_clusters_get_welchs_interval():
    frame = World(2, {1: 7}, 20).draw(0)[0]
    change = frame.pivot(index="unit", columns="time", values="y").diff(axis=1)[1]
    # With equal variances in the two arms, the weights alone settle Welch's formula.
    arms = [stats.zscore(part, ddof=1) for part in (change[:7], change[7:])]
    frame["y"] = frame["time"] * frame["unit"].map(pd.Series(np.concatenate(arms)))
    expected = stats.ttest_ind(*arms, equal_var=False).confidence_interval()
    result = fit(frame, "staggered_did")
    assert [result["ci_low"], result["ci_high"]] == approx(list(expected), rel=0.03)


def test_placebos_match_the_ranks_worked_out_by_hand():
    frame = World(2, {1: 1}, 39).draw(0)[0]
    change = frame.pivot(index="unit", columns="time", values="y").diff(axis=1)[1][1:]
    placebos = sorted(abs(change[unit] - change.drop(unit).mean()) for unit in change.index)
    result = fit(frame, "did")
    assert result["ci_high"] - result["estimate"] == approx(placebos[37])


@pytest.mark.parametrize("name", ["did", "synthetic_did"])
@pytest.mark.slow
def test_one_noisy_treated_unit_is_still_covered(name):
    _, found = simulate(replace(ONE, noise=3, factors=0, untreated=19), {"primary": name}, 80)
    assert ((found["low"] < 0) & (found["high"] > 0)).mean() > 0.87


@pytest.mark.parametrize("world", [World(8, {5: 1}, 1), World(10, {5: 30}, 1)])
def test_one_control_and_a_short_past_give_no_interval(world):
    found = run(world.draw(0)[0])
    estimates = found.findings["estimates"].query("status == 'ok' and estimator != 'pre_post'")
    assert (estimates["ci_low"] == -np.inf).all()
    assert estimates["note"].str.contains("too few donors|a single unit").all()
    assert found.answers[0].ci_low is None
    assert "few_treated" in found.answers[0].failed


@pytest.mark.filterwarnings("ignore")
def test_synthetic_did_with_more_periods_than_donors_matches_diff_diff():
    from diff_diff import SyntheticDiD

    frame = World(104, {78: 1}, 30, factors=1.0).draw(0)[0]
    theirs = SyntheticDiD(n_bootstrap=2).fit(
        frame.assign(g=(frame["unit"] < 1).astype(int)), "y", "g", "unit", "time", [*range(78, 104)]
    )
    assert fit(frame, "synthetic_did")["estimate"] == approx(theirs.att, abs=0.02)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_outcomes_unit_does_not_matter(scale):
    frame, numbers = ONE.draw(0)[0], ["estimate", "ci_low", "ci_high"]
    plain, scaled = (run(frame.assign(y=frame["y"] * k)).findings for k in (1, scale))
    pd.testing.assert_frame_equal(scaled["estimates"][numbers] / scale, plain["estimates"][numbers])
    assert list(scaled["checks"]["status"]) == list(plain["checks"]["status"])


@pytest.mark.parametrize(
    ("name", "example", "primary"),
    [
        ("store-rollout", store_rollout, "staggered_did"),
        ("single-market", single_market, "synthetic_did"),
    ],
)
def test_the_examples_find_their_effects(name, example, primary):
    path = asset(f"examples/{name}/params.yaml")
    (answer,) = run(example.table(), **read_settings(path).model_dump(exclude_unset=True)).answers
    assert (answer.estimator, answer.verdict) == (primary, "above")
    assert answer.ci_low < example.EFFECT < answer.ci_high
    assert f"true effect is {example.EFFECT:.0f}" in path.read_text()
