"""iv and frontdoor."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from linearmodels.iv import IV2SLS
from scipy import stats

import whymake
from benchmarks._rough.natural import CASES
from tests.report.support import report_html, run_of, text_of
from tests.simulate import INSTRUMENTED, MEDIATED, instrumented, mediated
from tests.support import public, reference, row, study

NAMES = {"treatment": "t", "outcome": "y"}
QUICK = {"estimators": ["iv"], "checks": {"repetitions": 0}}


@pytest.mark.self_tested
def test_cards_figures():
    controls = ["exper", "expersq", "black", "smsa", "south", "smsa66"] + [
        f"reg66{i}" for i in range(2, 10)
    ]
    # Experience is declared exogenous, as Card did.
    edges = [f"{name} -> {child}" for name in controls for child in ("nearc4", "educ", "lwage")]
    graph = "\n".join(["nearc4 -> educ -> lwage", "educ <-> lwage", *edges])
    found = study(
        public("card_iv"), question={"treatment": "educ", "outcome": "lwage"}, graph=graph
    )
    result, expected = (
        row(found.findings["estimates"], estimator="iv"),
        reference("card_iv", "2sls_hc1"),
    )
    assert (result["estimate"], result["se"]) == pytest.approx(
        (expected["estimate"], expected["se"])
    )
    assert found.findings["first_stage"]["on_treatment"].item() == pytest.approx(
        reference("card_iv", "first_stage")["estimate"]
    )
    (answer,) = found.answers
    assert (answer.estimator, answer.estimand, answer.verdict) == ("iv", "local", "above")
    assert sorted(answer.adjusted_for) == sorted(controls)


def test_two_instruments_with_weights_and_clusters_match_linearmodels():
    frame, rng = instrumented(), np.random.default_rng(1)
    frame = frame.assign(z2=frame.z + rng.normal(size=2000), g=np.arange(2000) // 8)
    frame["s"] = rng.uniform(0.5, 2, 2000)
    peer = IV2SLS.from_formula("y ~ 1 + w + [t ~ z + z2]", frame, weights=frame.s).fit(
        cov_type="clustered", clusters=frame.g, debiased=True
    )
    found = whymake.estimate(
        frame,
        **NAMES,
        graph=f"{INSTRUMENTED}\nz -> z2 -> t",
        estimator="iv",
        data={"weights": "s", "cluster": "g"},
    )
    assert found.estimate == pytest.approx(peer.params["t"])
    # With 250 equal clusters, the correction for their leverage is slight.
    assert found.se == pytest.approx(peer.std_errors["t"], rel=0.01)
    assert abs(found.estimate - 2) < 3 * found.se


def test_few_unequal_clusters_get_cr2_errors_and_imbens_and_kolesars_degrees_of_freedom():
    frame, settings, _ = CASES["twelve_sites"].draw(np.random.default_rng(0))
    frame = frame.iloc[:700]
    findings = study(frame, **settings, **QUICK).findings
    found = row(findings["estimates"], estimator="iv")
    z = np.column_stack([np.ones(len(frame)), frame.z])
    weights = np.linalg.pinv(z)
    left, slope = np.eye(len(z)) - z @ weights, weights[1] @ frame.t
    residuals = left @ (frame.y - weights[1] @ frame.y / slope * frame.t)
    members = pd.get_dummies(frame.site).to_numpy()
    corrected = np.zeros(members.shape)
    for j, own in enumerate(members.T):
        sizes, axes = np.linalg.eigh(left[np.ix_(own, own)])
        corrected[own, j] = axes / np.sqrt(sizes) @ axes.T @ weights[1, own]
    assert found["se"] == pytest.approx(np.linalg.norm(residuals @ corrected) / slope)
    pairs = members @ members.T & ~np.eye(len(z), dtype=bool)
    noise = np.eye(len(z)) * residuals.var() + pairs * np.outer(residuals, residuals)[pairs].mean()
    sizes = np.linalg.eigvalsh(corrected.T @ left @ noise @ left @ corrected)
    margin = stats.t.ppf(0.975, sizes.sum() ** 2 / (sizes @ sizes)) * found["se"]
    wald = row(findings["iv_intervals"], method="Wald")
    assert wald["ci_high"] - found["estimate"] == pytest.approx(margin)


def examined(name, seed=0, **changes):
    frame, settings, _ = CASES[name].draw(np.random.default_rng(seed), **changes)
    found = study(frame, **settings, **QUICK)
    status = row(found.findings["checks"], check="overidentification")["status"]
    return frame, found.answers[0], status


def test_many_examiners_match_a_leave_out_mean_and_lose_their_bias():
    draws = [examined("many_examiners", seed, count=60, rows=1800) for seed in range(12)]
    frame, answer, _ = draws[0]
    t, y = frame.t - frame.t.mean(), frame.y - frame.y.mean()
    cases = t.groupby(frame.z)
    others = (cases.transform("sum") - t) / cases.transform("size") - (t.sum() - t) / len(t)
    assert answer.estimate == pytest.approx(others @ y / (others @ t))
    rates = [frame.groupby("z").t.transform("mean") for frame, *_ in draws]
    two_stage = [r.cov(f.y) / r.cov(f.t) for r, (f, *_) in zip(rates, draws, strict=True)]
    errors = np.mean([[a.estimate for _, a, _ in draws], two_stage], axis=1) - 1
    assert abs(errors[0]) < abs(errors[1]) / 2


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("examiners", {"count": 8, "varying": 3}, "pass"),
        ("examiners_in_courts", {}, "pass"),
        ("meddling_examiners", {}, "warn"),
        ("two_nudges", {}, "warn"),
    ],
)
def test_instruments_may_show_different_effects(name, changes, expected):
    _, answer, status = examined(name, **changes)
    truth = 1.5 if name == "two_nudges" else 1
    assert (status, answer.failed) == (expected, [])
    assert abs(answer.estimate - truth) < 0.75 * (answer.ci_high - answer.ci_low) < 2


def test_the_anderson_rubin_interval_ends_where_its_test_rejects():
    frame = instrumented(strength=0.3)
    found = whymake.estimate(frame, **NAMES, graph=INSTRUMENTED, estimator="iv")
    assert found.interval == "Anderson–Rubin"
    for end in (found.ci_low, found.ci_high):
        test = smf.ols(f"I(y - {end} * t) ~ z + w", frame).fit(cov_type="HC2", use_t=True)
        assert test.pvalues["z"] == pytest.approx(0.05, abs=2e-4)


def test_a_useless_instrument_is_unreliable_and_its_interval_endless():
    (answer,) = study(instrumented(strength=0), question=NAMES, graph=INSTRUMENTED).answers
    assert (answer.verdict, answer.failed) == ("unreliable", ["weak_instrument"])
    assert answer.ci_low is None and answer.ci_high is None


def test_an_instrument_that_bypasses_the_treatment_is_unreliable():
    frame = instrumented(5000)
    frame["z2"] = np.random.default_rng(1).normal(size=5000)
    frame["y"] += frame.z2
    found = study(frame, question=NAMES, graph=f"{INSTRUMENTED}\nz2 -> t")
    assert "overidentification" in found.answers[0].failed


def test_without_an_instrument_iv_says_why():
    found = study(
        instrumented(), question=NAMES, graph="w -> t -> y\nw -> y", estimators=["regression", "iv"]
    )
    result = row(found.findings["estimates"], estimator="iv")
    assert result["status"] == "not_applicable" and "no instrument" in result["note"]


def test_an_open_path_with_no_way_round_gives_no_number():
    with pytest.raises(whymake.StudyError, match=r"not identified.*t ↔ y"):
        study(instrumented(), question=NAMES, graph="t -> y\nt <-> y")


def test_the_front_door_matches_pearls_formula_and_its_bootstrap():
    frame = mediated(1500)
    frame["m"] = (frame.m > 0.5).astype(int)

    def formula(rows):
        p = rows.t.mean()
        means = rows.groupby(["m", "t"]).y.mean()
        through = (1 - p) * (means[1, 0] - means[0, 0]) + p * (means[1, 1] - means[0, 1])
        return through * rows.groupby("t").m.mean().diff()[1]

    found = whymake.estimate(frame, **NAMES, graph=MEDIATED, estimator="frontdoor")
    again = [formula(frame.sample(frac=1, replace=True, random_state=i)) for i in range(600)]
    assert found.estimate == pytest.approx(formula(frame))
    assert found.se == pytest.approx(pd.Series(again).std(), rel=0.1)


@pytest.mark.parametrize("curved", [False, True])
def test_the_front_door_recovers_the_truth(curved):
    found = study(mediated(8000, curved=curved), question=NAMES, graph=MEDIATED)
    result = row(found.findings["estimates"], status="ok")
    assert result["estimator"] == found.answers[0].estimator == "frontdoor"
    assert abs(result["estimate"] - 2) < 3 * result["se"] < 0.4
    assert ("spline" in result["note"]) == curved


def test_a_mediator_that_the_treatment_fixes_is_unreliable():
    frame = mediated()
    found = study(frame.assign(m=frame.t ^ (frame.index < 10)), question=NAMES, graph=MEDIATED)
    assert found.answers[0].failed == ["mediator_overlap"]


@pytest.mark.parametrize(
    ("frame", "graph", "words"),
    [(instrumented, INSTRUMENTED, "the instrument changes"), (mediated, MEDIATED, "each mediator")],
)
def test_the_report_explains_the_route(frame, graph, words):
    assert words in text_of(report_html(run_of(frame(), question=NAMES, graph=graph)))


def test_instruments_that_move_different_stretches_of_a_dose_are_not_vetoed():
    rng = np.random.default_rng(0)
    (a, b, low), need = rng.integers(2, size=(3, 3000)), rng.normal(size=3000)
    t = np.where(low, 1 + a, 9 + 4 * b) * np.exp(need / 10)
    frame = pd.DataFrame({"a": a, "b": b, "t": t, "y": rng.normal(10 * np.log(t) + need / 3)})
    found = study(frame, question=NAMES, graph="a, b -> t -> y\nt <-> y", **QUICK)
    assert row(found.findings["checks"], check="overidentification")["status"] == "warn"


def test_few_clusters_are_not_spent_on_splines_of_their_traits():
    def note(seed):
        frame, settings, _ = CASES["instrument_by_cluster"].draw(rng := np.random.default_rng(seed))
        frame[["a", "b"]] = rng.normal(size=(20, 2))[frame["site"]]
        settings = settings | {"graph": settings["graph"] + "\na, b -> z, y"}
        return row(study(frame, **settings, **QUICK).findings["estimates"])["note"]

    assert not any("splines" in note(seed) for seed in range(6))
