import numpy as np
import pandas as pd
import pytest
from rdrobust import rdrobust

import whymake
from tests.report.support import report_html, run_of, text_of
from tests.simulate import at_a_cutoff
from tests.support import public, reference, row, study
from whymake.checks.discontinuity.density import density_step
from whymake.data.discontinuity import Running
from whymake.estimators.discontinuity.sides import split


def run(frame, treatment=None, go=study, design=(), **settings):
    design = {"kind": "discontinuity", "running": "x", "cutoff": 0} | dict(design)
    question = {"treatment": treatment, "outcome": "y"}
    return go(frame, question=question, design=design, **settings)


def status(conclusion, check):
    return row(conclusion.findings["checks"], check=check)["status"]


@pytest.mark.self_tested
def test_the_senate_figures():
    frame = public("senate").rename(columns={"margin": "x", "vote": "y"})
    found = run(frame, data={"missing": "drop"}, covariates=["demvoteshlag1", "population"])
    for method in ("conventional", "robust"):
        result = row(found.findings["cutoff_results"], method=method)
        expected = reference("senate", f"rd_{method}")
        assert result[["estimate", "se", "ci_low", "ci_high"]].tolist() == pytest.approx(
            [expected["estimate"], expected["se"], *expected["ci"]], rel=1e-6
        )
    assert result["bandwidth"] == pytest.approx(reference("senate", "bandwidth_h")["estimate"])
    assert result["bias_bandwidth"] == pytest.approx(reference("senate", "bandwidth_b")["estimate"])
    assert (result["control_rows"], result["treated_rows"]) == (360, 323)
    (answer,) = found.answers
    assert (answer.estimate, answer.ci_low) == pytest.approx((7.414131, 4.093699))
    assert (answer.verdict, answer.estimand) == ("above", "local")


@pytest.mark.parametrize("case", ["plain", "heaped", "weighted", "fuzzy"])
def test_it_matches_rdrobust(case):
    frame = at_a_cutoff(fuzzy=case == "fuzzy")
    frame["w"] = np.random.default_rng(0).uniform(0.5, 2, len(frame))
    if case == "heaped":
        frame["x"] = (frame.x * 100).round()
    theirs, ours = {
        "weighted": ({"weights": frame.w}, {"data": {"weights": "w"}}),
        "fuzzy": (
            {"fuzzy": frame.t, "h": 0.3, "b": 0.5},
            {
                "treatment": "t",
                "estimators": {"local_linear": {"bandwidth": 0.3, "bias_bandwidth": 0.5}},
            },
        ),
    }.get(case, ({}, {}))
    peer, found = (
        rdrobust(frame.y, frame.x, **theirs),
        run(frame, **ours).findings["cutoff_results"],
    )
    assert found["estimate"].tolist() == pytest.approx(peer.coef.iloc[[0, 2], 0].tolist(), rel=1e-5)
    assert found["se"].tolist() == pytest.approx(peer.se.iloc[[0, 2], 0].tolist(), rel=1e-5)


def test_mirroring_gives_the_same_answer():
    frame = at_a_cutoff()
    (above,) = run(frame).answers
    (below,) = run(
        frame.assign(x=7 - frame.x), design={"cutoff": 7, "treated_side": "below"}
    ).answers
    assert (below.estimate, below.ci_low) == pytest.approx((above.estimate, above.ci_low))
    assert below.ci_low < 2 < below.ci_high


def test_rows_that_break_the_rule_are_counted_and_make_it_fuzzy():
    frame = at_a_cutoff(20_000, fuzzy=True)
    found = run(frame, "t")
    broken = row(found.findings["checks"], check="assignment")
    assert (broken["status"], broken["value"]) == ("warn", (frame.t != (frame.x >= 0)).sum())
    (answer,) = found.answers
    assert answer.ci_low < 2 < answer.ci_high < 2.6
    assert run(frame, "t", design={"treated_side": "below"}).answers[0].failed == ["assignment"]


def test_copies_in_a_cluster_add_no_precision():
    frame = at_a_cutoff()
    copies = frame.assign(id=frame.index).loc[frame.index.repeat(10)]
    plain, clustered = run(frame), run(copies, data={"cluster": "id"})
    errors = [each.findings["estimates"]["se"].item() for each in (plain, clustered)]
    assert errors[1] == pytest.approx(errors[0], rel=0.15)
    assert status(clustered, "manipulation") != "fail"


@pytest.mark.slow
def test_each_gate_fires_on_its_fault():
    frame, rng = at_a_cutoff(8000), np.random.default_rng(0)
    assert run(frame, covariates=["z"]).answers[0].failed == []
    pushed = frame.x.between(-0.15, 0) & (rng.random(len(frame)) < 0.5)
    faults = {
        "manipulation": frame.assign(x=frame.x.where(~pushed, -frame.x)),
        "covariate_jumps": frame.assign(z=frame.z + frame.t),
        "weak_instrument": frame.assign(t=rng.binomial(1, 0.4 + 0.02 * frame.t)),
    }
    for gate, broken in faults.items():
        treatment = "t" if gate == "weak_instrument" else None
        (answer,) = run(broken, treatment, covariates=["z"]).answers
        assert gate in answer.failed and answer.verdict == "unreliable"


def scored(x, curve, cutoff, noise=0.3):
    """No effect, on a score whose cutoff is moved to 0."""
    y = np.random.default_rng(1).normal(curve(x), noise)
    return pd.DataFrame({"x": x - cutoff, "y": y})


@pytest.mark.parametrize(("cutoff", "widest"), [(15, 0.12), (5, 0.5), (3, 2)])
def test_a_whole_number_score_is_answered(cutoff, widest):
    visits = np.random.default_rng(0).negative_binomial(3, 0.2, 60_000)
    (answer,) = run(scored(visits, np.log1p, cutoff)).answers
    assert answer.ci_low < min(0, answer.estimate) and max(0, answer.estimate) < answer.ci_high
    assert answer.ci_high - answer.ci_low < widest and answer.failed == []


def test_clusters_of_one_score_leave_the_error_whole():
    frame = scored(np.random.default_rng(0).poisson(8, 20_000), np.sqrt, 8)
    plain, clustered = (
        run(frame.assign(same=frame.x), data=data).findings["estimates"]["se"].item()
        for data in ({}, {"cluster": "same"})
    )
    assert clustered > 0.9 * plain


@pytest.mark.parametrize("cutoff", [2_000, 10_000, 200_000])
def test_a_long_tail_neither_biases_the_answer_nor_looks_like_bunching(cutoff):
    income = np.random.default_rng(0).lognormal(10, 1.5, 30_000)
    frame = scored(income, np.log, cutoff)
    found = run(frame)
    robust = row(found.findings["cutoff_results"], method="robust")
    chosen = {"local_linear": robust[["bandwidth", "bias_bandwidth"]].to_dict()}
    noiseless = run(frame.assign(y=np.log(income)), estimators=chosen).findings["cutoff_results"]
    assert abs(row(noiseless, method="robust")["estimate"]) < robust["se"] / 3
    assert found.answers[0].failed == []


def test_bunching_is_found_in_whole_numbers_in_a_long_tail_and_across_an_emptied_gap():
    rng = np.random.default_rng(0)
    visits, income = rng.poisson(12, 20_000) - 12, rng.lognormal(10, 1.5, 20_000) - 10_000
    moves, even = rng.random(20_000) < 0.3, rng.uniform(-1, 1, 2000)
    for x in (
        visits + ((visits == -1) & moves),
        np.where((income > -1500) & moves, abs(income), income),
        np.where(even > -0.1, abs(even), even),
    ):
        assert status(run(scored(x, np.zeros_like, 0)), "manipulation") == "fail"


def test_the_density_test_matches_rddensity():
    """The figures are those of rddensity 3.0, with `h=20` and `massPoints=False`."""
    frame = public("senate").drop_duplicates("margin")
    x, ones = frame["margin"].to_numpy(), np.ones(len(frame))
    step = density_step(split(Running(None, x, x >= 0, ones, ones)), None, 20)
    control, treated, z = 0.0223550249, 0.01851951952, -0.858724
    assert step.size == pytest.approx(2 * (treated - control) / (treated + control), rel=1e-6)
    assert step.z == pytest.approx(z, rel=0.01)


@pytest.mark.self_tested
def test_a_second_jump_is_found_by_the_placebo_cutoffs():
    frame = at_a_cutoff(8000)
    elsewhere = frame.x[frame.x < 0].quantile(1 / 3)
    found = run(frame.assign(y=frame.y + 2 * (frame.x >= elsewhere)))
    assert status(found, "placebo_cutoffs") == "warn"
    assert found.answers[0].unchecked == ["covariate_jumps"]


@pytest.mark.parametrize(
    ("design", "message"),
    [({"cutoff": 5}, "all rows are on one side"), ({"treated_side": "below"}, "the other side")],
)
def test_a_misdeclared_rule_stops(design, message):
    with pytest.raises(whymake.StudyError, match=message):
        run(at_a_cutoff(), "t", design=design)


def test_the_report_states_the_rule_and_both_results():
    text = text_of(report_html(run(at_a_cutoff(fuzzy=True), "t", run_of, covariates=["z"])))
    for words in ("at or above 0", "Conventional", "Robust, bias-corrected", "At the cutoff"):
        assert words in text


@pytest.mark.slow
def test_villages_that_share_a_score_are_not_taken_for_bunching():
    def answer(seed):
        rng = np.random.default_rng(seed)
        village = np.repeat(np.arange(60), np.ceil(rng.lognormal(2.3, 1.2, 60)).astype(int))
        x, luck = rng.normal(size=(2, 60))[:, village]
        frame = pd.DataFrame({"village": village, "x": x, "y": rng.normal(x + luck)})
        return run(frame, data={"cluster": "village"}).answers[0]

    verdicts = [answer(seed).verdict for seed in range(25)]
    assert verdicts.count("unreliable") <= 1
    assert verdicts.count("inconclusive") >= 22


def test_three_scores_a_side_claim_no_test_of_the_bandwidth():
    rng = np.random.default_rng(0)
    x = rng.integers(-3, 3, 600)
    found = run(pd.DataFrame({"x": x, "y": rng.normal(x)}), go=run_of)
    assert status(found, "bandwidth_sensitivity") == "not_evaluated"
    assert "the same curve" in text_of(report_html(found, "discontinuity"))
