import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from dowhy import gcm
from pytest import approx

from benchmarks.scenarios import once
from tests.support import row, study
from tests.whatif.support import ADD_ONE, GRAPH, agrees, ask, chain, change, levels, margin
from whymake.graph.read import read_graph
from whymake.spec.errors import StudyError
from whymake.spec.tables import TABLES
from whymake.whatif.basis import LINEAR, Predictors
from whymake.whatif.mechanisms import GumbelMaxModel
from whymake.whatif.regressions import Classifier
from whymake.whatif.variables import Variable

LINES = {"m": "linear", "y": "linear"}


def test_counterfactual_matches_dowhy():
    frame = chain()
    model = gcm.InvertibleStructuralCausalModel(read_graph(GRAPH).graph)
    model.set_causal_mechanism("z", gcm.EmpiricalDistribution())
    for node in "xmy":
        model.set_causal_mechanism(node, gcm.AdditiveNoiseModel(gcm.ml.create_linear_regressor()))
    gcm.fit(model, frame)
    theirs = gcm.counterfactual_samples(model, {"x": lambda x: 0.8 * x}, frame).mean()
    findings = ask(frame, {"x": {"multiply": 0.8}}, mechanisms=LINES)
    assert list(findings["scenarios"]) == list(TABLES["scenarios"].columns)
    for node in "my":
        found = change(findings, node)
        assert found["predicted"] == approx(theirs[node], rel=1e-8)
        assert found["total"] == approx(1500 * (theirs[node] - frame[node].mean()))
        assert found["percent"] == approx(100 * (theirs[node] / frame[node].mean() - 1))


@pytest.mark.parametrize("design", ["plain", "weights", "cluster"])
def test_estimate_and_error_match_least_squares(design):
    frame = chain(600).assign(w=lambda f: np.exp(f["z"] / 2), id=range(600))
    data = {"plain": {}, "weights": {"weights": "w"}, "cluster": {"cluster": "id"}}[design]
    weights = frame["w"] if design == "weights" else 1
    fit = smf.wls("y ~ x + z", frame, weights=weights).fit(cov_type="HC1")
    table = pd.concat([frame] * 5) if design == "cluster" else frame
    given = {"graph": "z -> x, y; x -> y", "mechanisms": {"y": "linear"}, "resamples": 300}
    found = change(ask(table, data=data, **given))
    assert found["change"] == approx(fit.params["x"])
    assert margin(found) == approx(1.96 * fit.bse["x"], rel=0.15)


def test_classifier_matches_statsmodels():
    frame = levels(800)
    x, codes = Variable.of(frame["x"]), pd.factorize(frame["plan"], sort=True)[0]
    basis = Predictors([x], x.values[:, None]).basis(LINEAR)
    ours = Classifier(basis, np.ones(800), levels=3)
    ours.fit(basis.inputs, codes[:, None])
    theirs = smf.mnlogit("code ~ x", frame.assign(code=codes)).fit(disp=0).predict()
    assert ours.predict(basis.inputs) == approx(theirs, abs=1e-3)

    mechanism = GumbelMaxModel(ours, rng=np.random.default_rng(0), draws=50)
    noise = mechanism.estimate_noise(codes[:, None], basis.inputs)
    assert (mechanism.evaluate(basis.inputs, noise).reshape(50, -1) == codes).all()
    moved = mechanism.evaluate(basis.inputs + 1, noise).reshape(50, -1)
    assert set(moved.flat) == {0, 1, 2}
    assert (moved[:, codes == 1] == 1).all(), "gold gains most, so nobody leaves it"
    shares = np.bincount(moved.astype(int).flat) / moved.size
    assert shares == approx(ours.predict(basis.inputs + 1).mean(axis=0), abs=0.02)


def test_levels_are_kept_and_given_as_probabilities():
    before, after = levels(), levels(shift=0.5)
    findings = ask(before, {"x": {"add": 0.5}}, "x -> m, plan -> y")
    assert list(findings["mechanisms"]["type"]) == ["numeric", "yes/no", "categorical", "numeric"]
    assert agrees(change(findings), (after["y"] - before["y"]).mean())
    assert change(findings, "m")["observed"] == approx((before["m"] == "yes").mean())
    assert agrees(
        change(findings, "m"), (after["m"] == "yes").mean() - (before["m"] == "yes").mean()
    )
    shares = [change(findings, f"plan = {name}") for name in ("basic", "gold", "trial")]
    assert sum(share["predicted"] for share in shares) == approx(1)
    paths = findings["scenario_paths"]
    assert paths["change"].sum() == approx(change(findings)["change"])


def test_a_level_is_set_for_a_subset():
    frame = levels()
    scenario = {"plan": {"set": "Gold"}, "where": 'plan == "trial"'}
    found = change(ask(frame, scenario, "x -> m, plan -> y"))
    assert found["rows_changed"] == approx((frame["plan"] == "trial").sum())
    assert agrees(found, 3 * (frame["plan"] == "trial").mean())


@pytest.mark.parametrize("generator", ["curved", "interacting", "daily"])
@pytest.mark.slow
def test_nonlinear_worlds(generator):
    for _, found in once(generator, 0).iterrows():
        assert agrees(found, found["truth"])
        assert found["change"] == approx(found["truth"], rel=0.1)


def test_several_changes_and_their_paths():
    frame = chain()
    both = ask(frame, {"x": {"add": 1}, "m": {"add": 1}}, mechanisms=LINES)
    assert agrees(change(both), 2.5)
    paths = both["scenario_paths"].set_index("path")["change"].to_dict()
    assert paths == approx({"x → y": 1, "m → y": 0.5, "x → m → y": 1}, abs=0.15)
    held = ask(frame, {"x": {"add": 1}, "m": {"set": frame["m"].mean()}}, mechanisms=LINES)
    assert change(held)["change"] == approx(paths["x → y"])


def test_sweep_and_net_benefit():
    scenario = {"x": {"add": 1, "sweep": [0, 9]}, "cost": 1000, "cost_per_row": 2}
    findings = ask(chain(), scenario, values={"y": 3, "x": -3}, mechanisms=LINES)
    found = change(findings)
    curve = findings["scenario_sweeps"].query("kind == 'counterfactual'")
    assert list(curve["change"]) == approx([0, found["change"], 9 * found["change"]])
    assert list(curve["beyond"].iloc[[0, -1]]) == [False, True]
    benefit = row(findings["scenario_benefits"], kind="counterfactual")
    assert benefit["net"] == approx(3 * found["total"] - 4500 - 4000)
    assert margin(benefit) == approx(4500 * margin(found))
    even = {"x": {"add": 1}, "cost": found["total"]}
    toss = ask(chain(), even, values={"y": 1}, mechanisms=LINES)["scenario_benefits"]
    assert list(toss["chance"]) == approx([0.5, 0.5])


def test_shape_is_chosen_on_held_out_rows_unless_set():
    frame = chain().assign(y=lambda f: f["y"] + (f["x"] - 5) ** 2, paid=lambda f: f["x"] * f["m"])
    graph = f"{GRAPH}; x, m -> paid"
    chosen = ask(frame, graph=graph)
    table = chosen["mechanisms"].set_index("variable")
    assert table.loc["y", "shape"].startswith("nonlinear")
    assert table.loc["y", "fit"] > table.loc["y", "linear_fit"] + 0.1
    assert table.loc["paid", "mechanism"] == "deterministic"
    assert agrees(change(chosen), 3 + 2 * (frame["x"] - 5).mean())
    forced = ask(frame, graph=graph, mechanisms={"y": "linear", "m": "nonlinear"})
    assert row(forced["mechanisms"], variable="y")["shape"] == "linear"
    assert row(forced["mechanisms"], variable="m")["shape"].startswith("nonlinear")
    assert row(forced["checks"], check="noise_independence", outcome="y")["status"] == "warn"


def test_noise_that_spreads_with_a_cause_is_modelled():
    frame = chain()
    frame["m"] = 2 * frame["x"] + (frame["m"] - 2 * frame["x"]) * np.exp(frame["x"] / 3)
    findings = ask(frame)
    assert row(findings["checks"], outcome="m")["status"] == "pass"
    assert row(findings["mechanisms"], variable="m")["mechanism"] == "scaled noise"
    assert row(findings["mechanisms"], variable="x")["mechanism"] == "additive noise"


@pytest.mark.parametrize("mediator", ["amount", "count", "spread alone"])
def test_a_curve_sees_the_spread_that_a_mediator_would_have(mediator):
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(1, 5, 4000), rng.normal(size=4000)
    rate, lower = np.exp(0.5 * x - 1.5), np.exp(0.4 * x - 1.5)
    m, curve, truth = {
        "amount": (x * np.exp(0.6 * noise), np.log, np.log(0.8)),
        "count": (rng.poisson(rate), np.sign, np.mean(np.exp(-rate) - np.exp(-lower))),
        "spread alone": (x * noise, np.square, (0.8**2 - 1) * np.mean(x**2)),
    }[mediator]
    frame = pd.DataFrame({"x": x, "m": m, "y": curve(m) + rng.normal(0, 0.2, 4000)})
    assert agrees(change(ask(frame, {"x": {"multiply": 0.8}}, "x -> m -> y")), truth)


def test_an_effect_varies_with_one_of_many_confounders():
    rng = np.random.default_rng(0)
    z = pd.DataFrame(rng.normal(size=(4000, 20))).add_prefix("z")
    x, effect = 1.2 * z["z0"] + rng.logistic(size=4000) > 1.5, 2 + 2 * z["z0"]
    frame = z.assign(x=x, y=x * effect + z.sum(axis=1) + rng.normal(size=4000))
    graph = "x -> y; " + "; ".join(f"{name} -> x, y" for name in z)
    assert agrees(change(ask(frame, {"x": {"set": True}}, graph)), np.mean(~x * effect))


@pytest.mark.parametrize("level", [0, 1])
def test_a_rare_level_is_as_uncertain_as_its_few_rows(level):
    frame = chain().assign(x=lambda f: 1 * (f.index < 6))
    found = change(ask(frame, {"x": {"set": level}}, "x -> y", resamples=400))
    moved = np.mean(frame["x"] != level)
    assert margin(found) == approx(moved * 2.571 * frame["y"][:6].sem(), rel=0.12)
    with pytest.raises(StudyError, match="`x` is `1` in only 2 of the rows"):
        ask(frame[4:], {"x": {"set": level}}, "x -> y")


def test_leaving_the_data_is_flagged_and_then_vetoed():
    def message(frame, amount, status):
        findings = ask(frame, {"x": {"add": amount}})
        ruling = ("unreliable", "scenario_range") if status == "fail" else ("above", "")
        assert tuple(change(findings)[["verdict", "failed"]]) == ruling
        return row(findings["checks"], check="scenario_range", status=status)["message"]

    assert "stays within" in message(chain(), 0.2, "pass")
    assert "outside what was seen" in message(chain(), 2, "warn")
    assert "outside what was seen" in message(chain(), 9, "fail")
    tied = chain().assign(x=lambda f: f["z"] + 0.01 * f["x"])
    assert "`x` has a value hardly seen with such `z`" in message(tied, 0.1, "fail")


@pytest.mark.parametrize("noise", [0.02, 0])
def test_collinear_parents_blur_the_paths_but_not_the_total(noise):
    frame = chain()
    rest = frame["y"] - 0.5 * frame["m"]
    frame["m"] = 2 * frame["x"] + noise * (frame["m"] - 2 * frame["x"])
    frame["y"] = rest + 0.5 * frame["m"]
    findings = ask(frame, mechanisms=LINES)
    assert agrees(change(findings), 2)
    assert "cannot be told apart" in row(findings["checks"], check="collinear_parents")["message"]
    if not noise:
        assert findings["scenario_paths"]["change"].isna().all()
        with pytest.raises(StudyError, match="determine one another"):
            ask(frame, {"m": {"add": 1}})


def test_a_large_table_is_sampled_and_totals_cover_all_of_it():
    findings = ask(frame := chain(5000), rows=1000)
    found = change(findings)
    assert found["observed"] == approx(frame["y"].mean())
    assert found["total"] == approx(5000 * found["change"])
    assert agrees(found, 2)
    assert "1,000 random rows of 5,000" in " ".join(findings["notices"]["message"])


def test_numbers_depend_on_neither_names_nor_other_scenarios():
    frame, figures = levels(500), ["change", "ci_low", "ci_high"]
    plain = ask(frame, graph="x -> m, plan -> y")["scenarios"]
    names = {"x": "cost", "m": "<b>", "plan": "$a:b$", "y": "Net income (€)"}
    odd = study(
        frame.rename(columns=names),
        graph='cost -> "<b>", $a:b$ -> Net income (€)',
        scenarios={"first": {"<b>": {"set": True}}, "s": {"cost": ADD_ONE["x"]}},
        model={"resamples": 40},
    ).findings.where(scenario="s")["scenarios"]
    assert (odd[figures].to_numpy() == plain[figures].to_numpy()).all()


def test_a_filter_can_leave_a_variable_constant():
    frame = levels().assign(y=lambda f: f["y"] + f["x"])
    graph, data = "x -> plan, y; plan, m -> y", {"where": 'plan == "gold"'}
    findings = ask(frame, {"m": {"set": "no"}}, graph, data)
    assert row(findings["mechanisms"], variable="plan")["type"] == "constant"
    assert agrees(change(findings), -3 * (frame.query("plan == 'gold'")["m"] == "yes").mean())


def test_a_rule_is_deterministic():
    frame = chain().assign(m=lambda f: f["x"] > 5, y=lambda f: f["m"] + f["z"] / 9)
    findings = ask(frame, graph="x -> m -> y; z -> x, y")
    assert row(findings["mechanisms"], variable="m")["mechanism"] == "deterministic"
    assert change(findings)["change"] == approx(frame["x"].between(4, 5).mean(), abs=0.01)
