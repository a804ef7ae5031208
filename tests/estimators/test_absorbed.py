import numpy as np
import pytest

import whymake
from benchmarks._peers.tables import levels
from benchmarks._rough.absorbed import CASES

QUESTION = {"treatment": "t", "outcome": "y", "learners": {"folds": 2, "repeats": 1}}


def estimate(frame, **more):
    confounders = list(frame.columns.drop(["t", "y"]))
    return whymake.estimate(
        frame, confounders=confounders, checks={"self_test": False}, **QUESTION, **more
    )


def test_confounding_through_absorbed_levels_is_removed():
    frame = levels(3000, 300)
    frame["y"] += 3 * frame.groupby("shop", observed=True)["t"].transform("mean")
    found = estimate(frame)
    assert found.verdict != "unreliable"
    assert abs(found.estimate - 1) < 3 * found.se < 0.2
    assert estimate(frame.select_dtypes("number")).estimate > 1.5


def test_a_dose_that_follows_the_levels_passes_its_self_test():
    frame, rng = levels(2000, 200), np.random.default_rng(0)
    trait = rng.normal(size=200)[frame["shop"].cat.codes]
    frame["t"] = rng.normal(trait)
    frame["y"] = rng.normal(frame["t"] + 5 * trait)
    confounders = ["x0", "shop", "product", "town"]
    found = whymake.estimate(frame, confounders=confounders, estimator="regression", **QUESTION)
    assert found.verdict != "unreliable"
    assert abs(found.estimate - 1) < 3 * found.se < found.ci_high - found.ci_low < 0.15


def test_levels_that_determine_the_treatment_give_no_answer():
    frame = levels(1200, 300)
    halves = [frame[name].cat.codes % 2 for name in ("shop", "town")]
    frame["t"] = np.add(*halves) + 0.0
    with pytest.raises(whymake.StudyError, match="determine `t`"):
        estimate(frame, estimator="aipw", data={"numeric": ["t"]})


@pytest.mark.parametrize("case", ["sellers_of_one_listing", "small_sellers_gain_more"])
def test_levels_of_very_unequal_size_leave_no_bias(case):
    errors = []
    for seed in range(3):
        frame, _, truth = CASES[case].draw(np.random.default_rng(seed))
        found = estimate(frame)
        assert found.verdict != "unreliable"
        assert any("only one arm" in warning for warning in found.warnings)
        errors.append((found.estimate - truth) / found.se)
    assert abs(np.mean(errors)) < 2 / np.sqrt(len(errors))
