import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from tests.checks.support import CHECKS, copied, only, reweighted, task_of, trial_of
from tests.simulate import X, confounded
from tests.support import row
from whymake.checks.arms.balance import balance
from whymake.checks.arms.weights import effective_sample_size


def unweighted(frame, covariates=X, **options):
    task = task_of(frame, covariates, shared=False, **options)
    return balance(reweighted(task, task.sample.w), CHECKS)


def test_proportions_and_constants_match_a_hand_calculation():
    flag = np.r_[np.arange(100) < 60, np.arange(100) < 40]
    frame = pd.DataFrame({"t": np.arange(200) < 100, "flag": flag, "same": 0.1, "y": range(200)})
    table = unweighted(frame, ["flag", "same"])["balance"]
    assert row(table, term="flag")["before"] == pytest.approx(0.2 / np.sqrt(0.24))
    assert row(table, term="same")[["before", "after"]].tolist() == [0, 0]


def test_the_denominator_is_unweighted_before_and_after():
    frame, _ = confounded()
    trial = trial_of(task_of(frame, X, shared=False), "ipw", propensity="logistic")
    found = row(balance(trial, CHECKS)["balance"], term="a")
    arms = [frame["t"] == arm for arm in (0, 1)]
    control, treated = (frame["a"][arm] for arm in arms)
    means = [np.average(frame["a"][arm], weights=trial.fit.weights[arm]) for arm in arms]
    spread = np.sqrt((control.var() + treated.var()) / 2)
    assert found["before"] == pytest.approx((treated.mean() - control.mean()) / spread)
    assert found["after"] == pytest.approx((means[1] - means[0]) / spread)
    assert found["variance_ratio_before"] == pytest.approx(treated.var() / control.var())
    assert found["ks_before"] == pytest.approx(ks_2samp(control, treated).statistic)


def test_imbalance_fails():
    frame, _ = confounded()
    assert only(unweighted(frame)).status == "fail"


def test_a_difference_must_be_both_large_and_beyond_chance():
    small = only(unweighted(confounded(60, strength=0)[0]))
    assert (small.status, small.value > 0.1) == ("warn", True)
    slight = unweighted(confounded(100_000, strength=0.1)[0])
    found = row(slight["balance"], term="a")
    assert found["chance"] < found["after"] < 0.1
    assert only(slight).status == "pass"
    assert "of the rows" in only(slight).message


def test_chance_counts_clusters():
    frame, _ = confounded(200, strength=0)
    many, cluster = copied(frame)
    once, tenfold = unweighted(frame)["balance"], unweighted(many, cluster=cluster)["balance"]
    assert tenfold["chance"].iloc[0] == pytest.approx(once["chance"].iloc[0], rel=0.1)


@pytest.mark.parametrize(("term", "words"), [("a * a", "spread of `a`"), ("a * b", "`a` and `b`")])
def test_a_missing_term_shows_though_the_means_agree(term, words):
    frame, _ = confounded(2000)
    frame["t"] = np.random.default_rng(1).logistic(size=2000) < frame.eval(f"0.8 * {term} - 0.5")
    task = task_of(frame, X)
    check = only(balance(trial_of(task, "ipw", propensity="logistic"), CHECKS))
    assert check.status == "fail"
    assert words in check.message
    assert only(balance(trial_of(task, "regression"), CHECKS)).status == "warn"
    assert only(balance(trial_of(task, "aipw"), CHECKS)).status != "fail"


def test_the_table_does_not_grow_with_a_categorys_levels():
    frame, _ = confounded(3000)
    frame["shop"] = (frame.index % 500).astype(str)
    assert len(unweighted(frame, [*X, "shop"])["balance"]) <= 35


def test_many_small_levels_are_tested_together():
    rng = np.random.default_rng(1)
    shop = np.repeat(np.arange(60), 30)
    t = rng.random(1800) < rng.uniform(0.15, 0.85, 60)[shop]
    frame = pd.DataFrame({"shop": shop.astype(str), "t": t, "y": rng.normal(size=1800)})
    check = only(unweighted(frame, ["shop"], cluster=shop))
    assert (check.status, "the mix of `shop`" in check.message) == ("fail", True)
    assert only(unweighted(frame.assign(t=rng.permutation(t)), ["shop"])).status != "fail"
    task = task_of(frame, ["shop"])
    assert only(balance(trial_of(task, "regression"), CHECKS)).status == "pass"
    assert only(balance(trial_of(task, "aipw"), CHECKS)).status != "fail"


def test_effective_size_is_kishs_and_fails_when_one_row_dominates():
    task = task_of(confounded()[0], X, shared=False)
    treated = int(task.sample.t.sum())
    weights = np.ones(1000)
    assert only(effective_sample_size(reweighted(task, weights), CHECKS)).status == "pass"
    weights[task.sample.t.argmax()] = 300
    check = only(effective_sample_size(reweighted(task, weights), CHECKS))
    assert check.status == "fail"
    assert check.value == pytest.approx((treated + 299) ** 2 / (treated - 1 + 300**2))


def test_a_small_table_with_even_weights_only_warns():
    task = task_of(confounded(24)[0], X, shared=False)
    assert only(effective_sample_size(reweighted(task, np.ones(24)), CHECKS)).status == "warn"
