from dataclasses import replace

import numpy as np
import pytest

from tests.checks.support import CHECKS, copied, only, task_of, trial_of
from tests.simulate import X, confounded
from whymake.checks.refuters import alterations
from whymake.checks.refuters import check as refuters
from whymake.estimators import ipw, regression
from whymake.spec.errors import NotApplicable
from whymake.spec.settings.checks import Checks

REFUTERS = {
    name: each for name, each in vars(refuters).items() if isinstance(each, refuters.Refuter)
}
FEW = Checks(repetitions=8)


@pytest.fixture(scope="module")
def task():
    return task_of(confounded(600)[0], X)


@pytest.mark.parametrize("estimator", ["regression", "ipw", "aipw"])
@pytest.mark.parametrize("name", REFUTERS)
def test_a_sound_estimator_passes_and_the_reader_sees_why(task, estimator, name):
    found = REFUTERS[name](trial_of(task, estimator), FEW)
    (row,), check = found["refuters"].itertuples(), only(found)
    assert check.status == "pass"
    assert (check.value, check.limit) == (abs(row.observed - row.expected), row.limit)
    assert row.spread > 0
    assert all(words in check.message for words in ("should", "refits", "allowed"))


def stuck(task, monkeypatch, unaltered, altered):
    """A trial whose refits always give the same number."""
    trial = trial_of(task, "regression")

    def refit(sample):
        return unaltered if sample is task.sample else altered, trial.fit.estimate.se

    monkeypatch.setattr(regression, "refitter", lambda *_: refit)
    return trial


def test_identical_repetitions_are_judged_by_their_gap(task, monkeypatch):
    same = stuck(task, monkeypatch, 2.0, 2.0)
    check = only(REFUTERS["data_subset"](same, FEW))
    assert (check.status, check.value) == ("pass", 0)
    assert "should not move" in check.message
    assert only(REFUTERS["placebo_treatment"](same, FEW)).status == "warn"
    assert REFUTERS["permuted_outcome"](same, FEW)["refuters"]["p_effect"].item() == 1
    assert only(REFUTERS["data_subset"](stuck(task, monkeypatch, 2.0, 3.0), FEW)).status == "warn"


@pytest.mark.parametrize("name", REFUTERS)
@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (regression, {}),
        (regression, {"terms": "a * b"}),
        (ipw, {"propensity": "logistic"}),
        (ipw, {"terms": "a * b"}),
    ],
)
def test_a_shortcut_gives_what_a_whole_fit_gives(estimator, options, name):
    frame, _ = confounded(300, curved=True)
    frame = frame.assign(y=frame["y"] + 1e6, c=np.where(frame.index, frame["c"], 2).astype(str))
    task = task_of(frame, X, shared=False, weights=1.0 + frame.index.to_numpy() % 3)
    trial = trial_of(task, estimator.__name__.rpartition(".")[2], **options)
    altered = REFUTERS[name].alter(task.sample)(task.rng())
    whole = estimator.estimate(replace(task, sample=altered), trial.options).estimate
    quick = estimator.refitter(replace(task, quick=True), trial.options)(altered)
    assert quick == pytest.approx((whole.estimate, whole.se), rel=1e-6)


def test_the_random_covariate_enters_the_model(task):
    sample = task.sample.with_column("random", 1.0)
    wider = alterations.with_random_covariate(sample)(task.rng())
    terms = trial_of(replace(task, sample=wider), "regression").fit.findings["coefficients"]
    assert terms["term"].tolist() == ["t", *X, "random_"]


def test_the_permuted_outcome_keeps_the_confounding(task):
    assert only(REFUTERS["permuted_outcome"](trial_of(task, "naive"), FEW)).status == "warn"


@pytest.mark.parametrize("estimator", ["naive", "regression"])
def test_the_permutation_p_value_is_uniform_under_confounding(estimator):
    def p_value(seed, effect):
        frame, _ = confounded(150, seed)
        task = task_of(frame.assign(y=frame["y"] + (effect - 2) * frame["t"]), X, shared=False)
        found = REFUTERS["permuted_outcome"](trial_of(task, estimator), Checks(repetitions=9))
        return found["refuters"]["p_effect"].item()

    null = np.array([p_value(seed, 0) for seed in range(40)])
    assert null.mean() == pytest.approx(0.55, abs=3 * 0.29 / np.sqrt(40))
    assert (null <= 0.1).mean() < 0.1 + 3 * 0.3 / np.sqrt(40)
    assert p_value(0, 2) == 0.1


def test_clusters_stay_whole_and_keep_their_weights():
    frame, cluster = copied(confounded(200, binary=True)[0], 5)
    sample = task_of(frame, X, shared=False, cluster=cluster, weights=cluster + 1.0).sample
    rng = np.random.default_rng(0)
    placebo = alterations.shuffled_treatment(sample)(rng)
    assert not np.ptp(placebo.t.reshape(-1, 5), axis=1).any()
    assert placebo.t.sum() == sample.t.sum()
    assert (placebo.t != sample.t).mean() > 0.3
    assert not np.ptp(alterations.effectless_outcome(sample)(rng).y.reshape(-1, 5), axis=1).any()
    for part in (alterations.random_subset(sample)(rng), sample.take(sample.draw_rows(600, rng))):
        assert len(part) < 900
        assert set(np.bincount(part.groups)) == {5}
        assert (part.weights == part.cluster + 1).all()


def test_thinning_keeps_a_rare_arm_and_can_restore_its_share():
    frame, _ = confounded(50_000)
    sample = task_of(frame.assign(t=frame.index < 80), X, shared=False).sample
    few = sample.subsample(2000, np.random.default_rng(0))
    assert few.t.sum() == 80
    assert np.average(few.t, weights=few.w) == pytest.approx(80 / 50_000)


def test_caps_are_stated(task):
    trial = trial_of(task, "aipw")
    assert "of the 600 rows" in only(REFUTERS["data_subset"](trial, Checks(rows=300))).message
    assert REFUTERS["data_subset"](trial, CHECKS)["refuters"]["refits"].iloc[0] < 50
    with pytest.raises(NotApplicable, match="too slow"):
        REFUTERS["data_subset"](replace(trial, estimator="bayes"), CHECKS)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("ours", "theirs", "options"),
    [
        ("placebo_treatment", "placebo_treatment_refuter", {"placebo_type": "permute"}),
        ("random_common_cause", "random_common_cause", {}),
        ("data_subset", "data_subset_refuter", {"subset_fraction": 0.8}),
    ],
)
def test_refuters_agree_with_dowhys(task, ours, theirs, options):
    from dowhy import CausalModel

    model = CausalModel(task.sample.frame.astype({"t": bool}), "t", "y", common_causes=X)
    estimand = model.identify_effect(proceed_when_unidentifiable=True)
    fit = model.estimate_effect(estimand, method_name="backdoor.linear_regression")
    state = np.random.RandomState(0)
    reference = model.refute_estimate(
        estimand, fit, theirs, num_simulations=30, random_state=state, **options
    )
    found = REFUTERS[ours](trial_of(task, "regression"), Checks(repetitions=30))["refuters"].iloc[0]
    error = found["spread"] * np.sqrt(2 / 30)
    assert found["observed"] == pytest.approx(reference.new_effect, abs=3.5 * error)
    assert found["expected"] == pytest.approx(0 if ours == "placebo_treatment" else fit.value)
