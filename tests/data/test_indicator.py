"""`missing: indicator`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import whymake
from tests.data.support import cohort, notices
from whymake.analysis.api import analyse, inspect
from whymake.analysis.scoring import Scorer
from whymake.data.table import Table
from whymake.spec.errors import StudyError, UnreliableWarning
from whymake.spec.load import validate

INDICATOR = {"missing": "indicator"}


def borrowers(n=1500, seed=0):
    """Those with no credit score are treated more often, and do better. The effect is 2."""
    rng = np.random.default_rng(seed)
    new, z = rng.random(n) < 0.3, rng.normal(size=n)
    plan = rng.choice(["basic", "plus", None], n)
    risk = np.where(new, 1, 0.5 * z) + 0.5 * pd.isna(plan)
    t = (rng.random(n) < 1 / (1 + np.exp(0.5 - risk))).astype(int)
    score = np.where(new, np.nan, 700 + 30 * z)
    y = 2 * t + 3 * risk + rng.normal(size=n)
    return pd.DataFrame({"score": score, "plan": plan, "t": t, "y": y})


def test_a_number_gets_a_flag_and_a_category_a_level():
    frame = borrowers()
    found = cohort(frame, ["score", "plan"], **INDICATOR)
    assert found.covariates == ("score", "score is blank", "plan")
    assert found.frame["score"].equals(frame["score"].fillna(0))
    assert list(found.frame["plan"].cat.categories) == ["basic", "plus", "(blank)"]
    assert f"`score` is blank in {frame['score'].isna().sum()} rows" in notices(found)
    with pytest.raises(StudyError, match="set it to `indicator`"):
        cohort(frame, ["score", "plan"])


@pytest.mark.parametrize("name", ["t", "y"])
def test_the_treatment_and_the_outcome_get_none(name):
    frame = borrowers()
    frame.loc[3, name] = np.nan
    with pytest.raises(StudyError, match=f"(?s)`{name}`: 1.*only for the covariates"):
        cohort(frame, ["score", "plan"], **INDICATOR)


def test_a_covariate_that_only_one_arm_has_is_refused():
    frame = borrowers().assign(score=lambda f: f["y"].abs().where(f["t"] == 1))
    with pytest.raises(StudyError, match="copy of `score is blank`"):
        cohort(frame, ["score"], **INDICATOR)


@pytest.mark.parametrize("estimator", ["regression", "aipw", "ipw", "standardization"])
def test_estimators_adjust_for_the_flag(estimator):
    frame = borrowers()
    found = whymake.estimate(
        frame,
        treatment="t",
        outcome="y",
        confounders=["score", "plan"],
        data=INDICATOR,
        estimator=estimator,
    )
    by_hand = frame.assign(new=frame["score"].isna()).fillna({"score": 0, "plan": "none"})
    reference = smf.ols("y ~ t + score + new + plan", by_hand).fit()
    assert found.n == len(frame)
    assert abs(found.estimate - reference.params["t"]) < reference.bse["t"]


def study(**more):
    question = {"treatment": "t", "outcome": "y"}
    return validate({"data": {"source": "frame", **INDICATOR}, "question": question, **more})


def test_the_graph_is_tested_given_the_flag_too():
    frame = borrowers()
    new = frame["score"].isna()
    frame["calls"] = 3 * new + np.random.default_rng(1).normal(size=len(frame))
    frame["score"] = (frame["score"] - 700) / 30
    graph = "score -> t; score -> y; plan -> t; plan -> y; t -> y; score -> calls"
    found = analyse(Table.of(frame), study(graph=graph, estimators=["regression"]))
    assert set(found.findings["independencies"]["status"]) == {"pass"}
    assert "score is blank" in found.answers[0].adjusted_for


def test_a_graph_that_leaves_out_a_confounder_still_fails():
    frame = borrowers().assign(u=lambda f: 1 * f["plan"].isna())
    graph = "score -> t; score -> y; t -> y; u -> t"
    with pytest.warns(UnreliableWarning):
        found = whymake.estimate(
            frame, treatment="t", outcome="y", graph=graph, data=INDICATOR, estimator="regression"
        )
    assert "graph" in found.failed


def test_a_panel_adjusts_for_the_flag():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"unit": np.repeat(range(60), 8), "week": np.tile(range(8), 60)})
    frame["t"] = ((frame["unit"] < 30) & (frame["week"] >= 4)).astype(int)
    none = rng.random(480) < 0.2 + 0.4 * frame["t"]
    frame["promo"] = np.where(none, np.nan, rng.gamma(2, 1, 480))
    frame["reach"] = np.where(none, np.nan, rng.gamma(2, 1, 480))
    frame["y"] = 2 * frame["t"] - 5 * none + frame["promo"].fillna(0) + rng.normal(size=480)
    found = whymake.estimate(
        frame,
        treatment="t",
        outcome="y",
        design={"kind": "panel", "unit": "unit", "time": "week"},
        covariates=["promo", "reach"],
        data=INDICATOR,
        estimator="fixed_effects",
    )
    formula = "y ~ t + promo + reach + none + C(unit) + C(week)"
    reference = smf.ols(formula, frame.assign(none=none).fillna(0)).fit()
    assert found.estimate == pytest.approx(reference.params["t"])


def test_a_cutoff_tests_the_flag_for_a_jump():
    frame = borrowers().assign(run=np.linspace(-1, 1, 1500), t=lambda f: 1 * (f["run"] > 0))
    design = {"kind": "discontinuity", "running": "run", "cutoff": 0, "treated_side": "above"}
    (found,) = inspect(Table.of(frame), study(design=design, covariates=["score"])).comparisons
    assert list(found.samples["cutoff"][0].covariates) == ["score", "score is blank"]


def test_new_rows_with_blanks_are_scored_as_the_study_s_were():
    frame = borrowers()
    frame["y"] += 3 * frame["t"] * frame["score"].isna() - 2 * frame["t"] * frame["plan"].isna()
    settings = study(
        confounders=["score", "plan"],
        learners={"folds": 2, "repeats": 1},
        heterogeneity={"learners": "s"},
    )
    new = pd.DataFrame({"score": [700, np.nan, 700], "plan": ["plus", "plus", None]})
    scores, said = Scorer.refit(Table.of(frame), settings)(Table.of(new))
    assert scores["effect"].tolist() == pytest.approx([2, 5, 0], abs=0.6)
    assert not said
