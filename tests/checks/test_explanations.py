import numpy as np
import pytest
import statsmodels.formula.api as smf
from sklearn import metrics

from tests.checks.support import CHECKS, task_of
from tests.simulate import X, confounded
from tests.support import public, row, study
from whymake.checks.explanations.effect import counterfactuals, naive_gap
from whymake.checks.explanations.prediction import held_out_fit, importance
from whymake.estimators.regression import normal_equations


def test_the_parts_add_up_to_the_gap_between_two_regressions():
    frame, _ = confounded()
    frame["kind"] = np.where(frame["a"] > 1, "high", np.where(frame["c"], "one", "none"))
    weights = 1 + frame["c"].to_numpy()
    task = task_of(frame, ["a", "b", "kind"], shared=False, weights=weights)
    naive, *parts, adjusted = naive_gap(task, CHECKS)["naive_gap"]["amount"]
    for found, terms in ((naive, "t"), (adjusted, "t + a + b + kind")):
        assert found == pytest.approx(
            smf.wls(f"y ~ {terms}", frame, weights=weights).fit().params["t"]
        )
    assert len(parts) == 3
    assert sum(parts) == pytest.approx(naive - adjusted)


def test_counterfactual_means_give_each_estimand():
    frame, truth = confounded(4000, varying=True)
    table = counterfactuals(task_of(frame, X), CHECKS)["counterfactuals"]
    mean = table.set_index(["group", "state"])["mean"]
    assert mean["all", "observed"] == pytest.approx(frame["y"].mean())
    effects = {
        "ate": mean["all", "treated"] - mean["all", "control"],
        "att": mean["treated", "observed"] - mean["treated", "control"],
        "atc": mean["control", "treated"] - mean["control", "observed"],
    }
    assert effects == pytest.approx({name: truth[name] for name in effects}, abs=0.18)


@pytest.mark.parametrize("binary", [False, True])
def test_held_out_scores_match_scikit_learns(binary):
    frame, _ = confounded(binary=binary)
    task = task_of(frame, X, weights=1 + frame["c"].to_numpy())
    found = held_out_fit(task, CHECKS).where(target="outcome")
    predicted = np.choose(frame["t"], task.shared.outcome.mean)

    def score(function, values=predicted):
        return function(frame["y"], values, sample_weight=task.sample.w)

    if binary:
        called = predicted > np.average(frame["y"], weights=task.sample.w)
        expected = {
            "accuracy": score(metrics.accuracy_score, called),
            "precision": score(metrics.precision_score, called),
            "recall": score(metrics.recall_score, called),
            "f_score": score(metrics.f1_score, called),
            "auc": score(metrics.roc_auc_score),
            "brier": score(metrics.brier_score_loss),
        }
        cells = score(metrics.confusion_matrix, called).ravel()
        assert found["confusion"]["rows"].to_numpy() == pytest.approx(cells)
    else:
        expected = {
            "r2": score(metrics.r2_score),
            "rmse": score(metrics.root_mean_squared_error),
            "mae": score(metrics.mean_absolute_error),
        }
    assert dict(found["fit"][["measure", "value"]].to_numpy()) == pytest.approx(expected)


def test_importance_sees_a_curve_that_a_coefficient_misses():
    frame, _ = confounded(2000, strength=0)
    frame["y"] += 2 * frame["b"] ** 2 - 0.5 * frame["b"] - frame["c"]
    table = importance(task_of(frame, X), CHECKS)["importance"]
    assert table["variable"].tolist()[::3] == ["b", "c"]
    assert abs(row(table, variable="c")["importance"]) < 0.01
    slopes = smf.ols("y ~ t + a + b + c", frame / frame.std()).fit().params
    assert table["coefficient"].tolist() == pytest.approx(slopes[table["variable"]].tolist())


def test_sums_of_products_give_the_regression_despite_large_means_and_redundant_columns():
    frame, _ = confounded(150_000)
    weights = 1 + frame["c"].to_numpy()
    expected = smf.wls("y ~ t + a + b + c", frame, weights=weights).fit()
    awkward = frame.assign(a=frame["a"] + 1e8, same=0.1, again=frame["c"])
    model = normal_equations(
        task_of(awkward, [*X, "same", "again"], shared=False, weights=weights).sample
    )
    assert model.owners == ("t", *X)
    assert model.coefficients == pytest.approx(expected.params[1:].to_numpy())
    assert np.diag(model.classical_covariance) == pytest.approx(expected.bse[1:].to_numpy() ** 2)


def test_the_partial_dependence_shows_the_corrected_effect_not_the_confounded_one():
    found = study(
        public("nhefs"),
        data={"missing": "drop"},
        question={"treatment": "qsmk", "outcome": "wt82_71"},
        confounders=["sex", "race", "age", "smokeintensity", "smokeyrs", "wt71"],
        estimators=["boosting"],
        checks={"repetitions": 0},
    )
    curves = found.findings["partial_dependence"]
    gap = (curves["treated"] - curves["untreated"]).mean()
    assert gap == pytest.approx(found.answers[0].estimate, abs=0.1) and gap > 3
