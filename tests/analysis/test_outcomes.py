"""Lifts, ratios of totals and caps, from the settings to the answer."""

import numpy as np
import pandas as pd
import pytest
import tea_tasting as tt
from scipy.special import expit

import whymake
from tests.simulate import at_a_cutoff
from tests.steps import fitted, step
from whymake.analysis.api import frame_settings
from whymake.estimators.base import Means
from whymake.estimators.inference.ratios import lift
from whymake.report.headline import headline, ruling
from whymake.spec.errors import StudyError, UnreliableWarning
from whymake.stats.intervals import fieller, wald

LIFT = {"scale": "relative"}
VALUE = {"numerator": "revenue", "denominator": "orders"}
LEAN = {"checks": {"self_test": False}, "learners": {"folds": 2, "repeats": 1}}


def users(seed=1, n=4000):
    frame = tt.make_users_data(rng=seed, n_users=n, covariates=True, return_type="pandas")
    return frame.rename(columns={"variant": "t"}).drop(columns="user")


def shop(n=3000, seed=0):
    """The keen are treated more, order more and pay more. Treatment adds orders, and 2 to each."""
    rng = np.random.default_rng(seed)
    keen = 1.0 * (rng.random(n) < 0.5)
    t = 1 * (rng.random(n) < expit(2 * keen - 1))
    orders = rng.poisson((1 + 2 * keen) * (1 + t))
    revenue = rng.gamma(4 * orders, (10 + 10 * keen + 2 * t) / 4)
    return pd.DataFrame({"t": t, "keen": keen, "orders": orders, "revenue": revenue})


def answer(frame, definition, name="y", estimator="regression", **settings):
    given = {"confounders": [], **LEAN, **settings, "outcomes": {name: definition}}
    return whymake.estimate(frame, treatment="t", outcome=name, estimator=estimator, **given)


@pytest.mark.parametrize("estimator", ["lin", "regression", "aipw"])
@pytest.mark.parametrize("adjusted", [False, True])
@pytest.mark.parametrize("ratio", [False, True])
def test_lifts_agree_with_tea_tasting(estimator, adjusted, ratio):
    frame, columns = users(), ["revenue", "orders"][: 1 + ratio]
    earlier = [f"{name}_covariate" for name in columns] * adjusted
    peer = (tt.RatioOfMeans if ratio else tt.Mean)(*columns, *earlier).analyze(frame, 0, 1, "t")
    found = answer(frame, LIFT | (VALUE if ratio else {}), "revenue", estimator, covariates=earlier)
    width = peer.rel_effect_size_ci_upper - peer.rel_effect_size_ci_lower
    close = width / 10 if adjusted else 1e-9
    assert found.estimate == pytest.approx(peer.rel_effect_size, abs=close)
    assert 0.95 < (found.ci_high - found.ci_low) / width < 1.01
    assert not found.failed  # Rows with no orders are all alike, and no copies.
    assert found.baseline == pytest.approx(peer.control, rel=0.01) and found.scale == "relative"


@pytest.mark.parametrize("seed", [2, 12])
def test_the_default_is_as_precise_as_cuped_on_a_skewed_covariate(seed):
    frame = users(seed)
    peer = tt.Mean("revenue", "revenue_covariate").analyze(frame, 0, 1, "t")
    found = answer(frame, {}, "revenue", "lin", covariates=["revenue_covariate"])
    ends = [peer.effect_size_ci_lower, peer.effect_size_ci_upper]
    assert [found.ci_low, found.ci_high] == pytest.approx(ends, abs=found.se / 100)


def test_a_skewed_covariate_helps_as_much_as_in_cuped():
    rng = np.random.default_rng(0)
    size, t = rng.lognormal(0, 1.6, 4000), rng.integers(2, size=4000)
    before, after = size * rng.lognormal(0, 0.3, (2, 4000))
    frame = pd.DataFrame({"t": t, "before": before, "y": after})
    peer = tt.Mean("y", "before").analyze(frame, 0, 1, "t")
    row, _ = fitted("aipw", frame, confounders=[], covariates=["before"])
    assert row.ci_high - row.ci_low < peer.effect_size_ci_upper - peer.effect_size_ci_lower


@pytest.mark.parametrize(
    ("estimator", "estimand"), [("ipw", "att"), ("standardization", "atc"), ("aipw", "ate")]
)
def test_a_confounded_ratio_is_that_of_standardised_totals(estimator, estimand):
    frame = shop()
    whom = frame[frame.t.isin({"ate": (0, 1), "att": (1,), "atc": (0,)}[estimand])]
    cells = frame.groupby(["t", "keen"]).mean()
    totals = cells.mul(whom.keen.value_counts(), axis=0, level="keen").groupby("t").sum()
    expected = np.diff(totals.revenue / totals.orders)[0]
    given = {"confounders": ["keen"], "question": {"estimand": estimand}, "outcomes": {"y": VALUE}}
    options = {"propensity": "logistic"} if estimator == "ipw" else None
    row, _ = fitted(estimator, frame, options, **given)
    assert row.estimate == pytest.approx(expected, abs=row.se / 5 if estimator == "aipw" else 1e-5)
    assert row.ci_low < 2 < row.ci_high


def test_a_ratio_of_clustered_rows_is_that_of_their_totals():
    frame = shop(600).assign(user=lambda f: 2 * (f.index // 6) + f.t)
    summed = frame.groupby(["user", "t"], as_index=False).sum()
    rows, _ = fitted(
        "naive", frame, data={"cluster": "user"}, confounders=[], outcomes={"y": VALUE}
    )
    whole, _ = fitted("naive", summed, confounders=[], outcomes={"y": VALUE})
    assert rows.estimate == pytest.approx(whole.estimate)
    assert rows.se == pytest.approx(whole.se, rel=0.02)


def test_the_baselines_error_is_in_a_lifts_interval():
    means = Means(np.array([1.0, 3.0]), np.diag([0.2, 0.1]) ** 2)
    effect = wald(2.0, np.hypot(0.2, 0.1), n=100, estimand="ate", interval="")
    found = lift(effect, means)
    assert [found.ci_low + 1, found.ci_high + 1] == pytest.approx(
        fieller(means.values, means.covariance, np.inf)
    )
    assert found.ci_high - found.ci_low > 2 * (effect.ci_high - effect.ci_low)


@pytest.mark.parametrize("mean", [-1.0, 0.1])
def test_a_baseline_near_or_below_zero_gives_no_answer(mean):
    t = np.arange(2000) % 2
    frame = pd.DataFrame({"t": t, "y": mean + t + np.resize([-1, -1, 1, 1], 2000)})
    frame["y"] += np.random.default_rng(0).normal(0, 0.01, 2000)
    with pytest.warns(UnreliableWarning, match="outcomes.y.scale: absolute"):
        assert answer(frame, LIFT).failed == ["baseline"]


def test_one_row_may_not_be_an_arms_denominator():
    frame = shop(400)
    frame.loc[0, ["orders", "revenue"]] = frame[["orders", "revenue"]].sum().to_numpy().round()
    with pytest.warns(UnreliableWarning):
        assert "denominator" in answer(frame, VALUE).failed


def test_a_copy_of_the_numerator_leaks():
    frame = shop(600).assign(copy=lambda f: f.revenue.round(1))
    with pytest.warns(UnreliableWarning):
        assert "leakage" in answer(frame, VALUE, covariates=["copy"]).failed


def test_a_cap_is_over_all_arms_and_says_what_it_cut():
    frame = shop(900).assign(t=lambda f: np.where(f.index % 3, f.t, 2))
    frame.loc[frame.t == 2, "revenue"] *= 1.5
    capped = frame.revenue.clip(upper=frame.revenue.quantile(0.9))
    found = answer(frame, {"cap": "90%"}, "revenue", control=0, treated=1)
    assert found.estimate == pytest.approx(np.diff(capped.groupby(frame.t).mean())[0])
    share = 100 * (1 - capped.sum() / frame.revenue.sum())
    assert f"lowers 90 rows of 900 and cuts {share:.2g}% of its total" in " ".join(found.notices)
    assert "capped" in found.note


def test_a_whole_study_is_on_the_answers_scale():
    frame = shop(1200).assign(late=lambda f: f.index % 2)
    run = whymake.run(
        frame,
        question={"treatment": "t", "outcome": ["revenue", "value"], "threshold": "1%"},
        graph="keen -> t; keen -> revenue; keen -> value; t -> revenue; t -> value; late -> t",
        outcomes={"revenue": LIFT, "value": LIFT | VALUE},
        estimators=["aipw", "naive"],
        checks={"repetitions": 2, "self_test": False},
        learners=LEAN["learners"],
        heterogeneity={"by": ["keen"], "learners": ["s"]},
    )
    assert not run.checks.message.str.startswith("The check broke").any()
    assert [(a.scale, a.verdict, a.unchecked) for a in run.answers] == 2 * [
        ("relative", "above", ["self_test"])
    ]
    value = run.answers[1]
    assert value.ci_low < 2 / 17.5 < value.ci_high and "threshold of 1%" in ruling(value)[1]
    assert f"by an estimated {100 * value.estimate:.1f}%" in headline(value, run.settings)
    own = run.findings.where(outcome="value", estimator="aipw")
    assert own["differences"].estimate.item() == pytest.approx(value.estimate * value.baseline)
    assert own["specifications"].estimate.between(value.ci_low, value.ci_high).all()
    assert own["refuters"].expected.max() == pytest.approx(value.estimate, abs=0.02)
    ratios = frame.groupby(["keen", "t"]).sum().eval("revenue / orders").unstack()
    lifts = (ratios[1] / ratios[0] - 1).tolist()
    assert own["subgroups"].estimate.tolist() == pytest.approx(lifts, abs=0.005)
    assert set(run.effects.outcome) == {"revenue"}


@pytest.mark.parametrize(("typed", "read"), [("2%", 0.02), ("−0.7 %", -0.007), (0.02, 0.02)])
def test_a_threshold_may_be_a_percentage(typed, read):
    question = {"treatment": "t", "outcome": "y", "threshold": {"y": typed}}
    settings = frame_settings({"question": question, "confounders": [], "outcomes": {"y": LIFT}})
    assert settings.question.threshold == {"y": read}


@pytest.mark.parametrize(
    ("definition", "settings", "words"),
    [
        ({}, {"question": {"threshold": "2%"}}, "outcomes.y.scale: relative"),
        (LIFT, {"question": {"threshold": -2}}, "means -200%"),
        ({"numerator": "revenue"}, {}, "needs both"),
        (VALUE | {"denominator": "order"}, {}, "Did you mean `orders`"),
        (VALUE | {"denominator": "refunds"}, {}, "cannot be negative"),
        (VALUE | {"denominator": "clicks"}, {}, "`clicks` is 0 in every row of one arm"),
        (VALUE, {"data": {"where": "orders > 0"}}, "the treatment can affect"),
        (VALUE, {"confounders": ["revenue"]}, "is the numerator"),
        ({"cap": 0.9}, {}, "would erase every larger value.*raise it to 0.999"),
    ],
)
def test_what_cannot_be_meant_is_refused(definition, settings, words):
    frame = shop(200).assign(refunds=lambda f: 1 - f.orders, clicks=lambda f: f.t * f.orders)
    frame["y"] = frame.revenue * (frame.index < 10)
    with pytest.raises(StudyError, match=words):
        step("validate", frame, outcomes={"y": definition}, **{"confounders": []} | settings)


def test_designs_and_routes_that_give_no_baseline_say_so():
    design = {"kind": "discontinuity", "running": "x", "cutoff": 0}
    with pytest.raises(StudyError, match=r"cannot take `outcomes.y.scale: relative`"):
        whymake.estimate(at_a_cutoff(), outcome="y", design=design, outcomes={"y": LIFT})
    graph = "keen -> t -> y; u -> t; u -> y; u [unmeasured]"
    with pytest.raises(StudyError, match="`iv`: It gives no mean outcome for each arm"):
        step("validate", shop(200), graph=graph, outcomes={"y": VALUE})
