"""Heavy tails, counts, zeros and steps."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from scipy.special import expit

from benchmarks._rough.scenarios import CASES
from tests.support import row
from tests.whatif.support import ADD_ONE, agrees, ask, change, margin
from whymake.data.table import Table
from whymake.spec.load import validate
from whymake.stats.families import LOG, LOGIT, CountFamily, Gamma, Gaussian
from whymake.whatif.basis import LINEAR, Predictors
from whymake.whatif.mechanisms import CountModel
from whymake.whatif.problem import Problem
from whymake.whatif.regressions import CountRegression, Glm
from whymake.whatif.selection import select_models
from whymake.whatif.variables import Variable

LOG_LINK = sm.families.links.Log()


def line(x):
    return Predictors([Variable("x", x)], x[:, None]).basis(LINEAR)


@pytest.mark.parametrize(
    ("case", "node", "mechanism"),
    [
        ("heavy_tails", "y", "log scale"),
        ("elasticity", "m", "log scale"),
        ("added_tail", "x", "additive noise"),
        ("profits", "y", "scaled noise"),
        ("mostly_zero", "y", "zero or"),
        ("counts", "y", "count"),
        ("first_event", "m", "count"),
        ("rating", "m", "classifier"),
        ("step", "y", "steps"),
        ("tiers", "y", "steps and interactions"),
    ],
)
def test_rough_worlds(case, node, mechanism):
    frame, settings, truth = CASES[f"whatif_{case}"].draw(np.random.default_rng(0))
    findings = ask(frame, settings["scenarios"]["s"], settings["graph"])
    found, chosen = change(findings), row(findings["mechanisms"], variable=node)
    assert abs(found["change"] - truth) < 1.5 * margin(found)
    assert found["verdict"] == ("above" if truth > 0 else "below")
    assert mechanism in chosen["mechanism"] + chosen["shape"]


@pytest.mark.parametrize("family", ["gamma", "negative binomial", "binomial"])
def test_regressions_match_statsmodels(family):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=500), rng.uniform(1, 3, 500)
    y = rng.binomial(10, expit(x)) + 1.0 * (family == "gamma")
    basis, rows = line(x), sm.add_constant(x)
    ours, theirs = {
        "gamma": (Glm(basis, weights, Gamma()), sm.families.Gamma(LOG_LINK)),
        "negative binomial": (
            CountRegression(basis, weights, CountFamily(LOG, 0.4, 5)),
            sm.families.NegativeBinomial(alpha=0.4),
        ),
        "binomial": (
            CountRegression(basis, weights, CountFamily(LOGIT, -0.1, 10)),
            sm.families.Binomial(),
        ),
    }[family]
    ours.fit(basis.inputs, y[:, None])
    means, trials = ours.predict(basis.inputs)[:, 0], 10 if family == "binomial" else 1
    expected = trials * sm.GLM(y / trials, rows, theirs, var_weights=weights).fit().mu
    assert means == approx(expected, rel=2e-3)


def test_a_counts_change_and_error_match_poisson_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y = rng.poisson(np.exp(1 + 0.6 * x))
    fit, step = sm.Poisson(y, sm.add_constant(x)).fit(disp=0), 0.5
    factor = np.exp(step * fit.params[1])
    # The slope's error, the mean's, and that of the events that are added.
    variance = (y.mean() * factor * step * fit.bse[1]) ** 2
    variance += ((factor - 1) ** 2 + factor - 1) * y.mean() / len(y)
    frame = pd.DataFrame({"x": x, "y": y})
    found = change(ask(frame, {"x": {"add": step}}, "x -> y", resamples=200))
    assert found["change"] == approx(y.mean() * (factor - 1), abs=np.sqrt(variance))
    assert 0.85 < margin(found) / (1.96 * np.sqrt(variance)) < 1.5


def test_held_out_errors_are_those_of_refits():
    rng = np.random.default_rng(0)
    x, y, folds = rng.normal(size=200), rng.normal(size=(200, 1)), np.arange(200) % 5
    fit = Glm(line(x), rng.uniform(1, 3, 200), Gaussian(rng.uniform(1, 3, 200)))
    fit.fit(fit.basis.inputs, y)
    assert fit.held_out(folds) == approx(fit.refitted_losses(folds))
    rate = CountRegression(line(x), fit.weights, CountFamily(LOG, 0.1))
    rate.fit(rate.basis.inputs, 1.0 * rng.poisson(np.exp(x))[:, None])
    assert rate.held_out(folds) == approx(rate.refitted_losses(folds), rel=0.01, abs=0.01)


@pytest.mark.parametrize("shift", [-1, 1])
@pytest.mark.parametrize("family", ["poisson", "many", "negative binomial", "binomial"])
def test_a_moved_count_keeps_its_distribution(family, shift):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    law, link, alpha = {
        "poisson": (lambda x: stats.poisson(np.exp(x / 2)), LOG, 1e-4),
        "many": (lambda x: stats.poisson(40 * np.exp(x / 2)), LOG, 1e-4),
        "negative binomial": (lambda x: stats.nbinom(1, 1 / (1 + np.exp(1 + x / 2))), LOG, 1.0),
        "binomial": (lambda x: stats.binom(8, expit(x)), LOGIT, -1 / 8),
    }[family]
    y, basis = 1.0 * law(x).rvs(random_state=rng)[:, None], line(x)
    rate = CountRegression(basis, np.ones(len(x)), CountFamily(link, alpha, 8))
    model = CountModel(rate, 0.0, alpha, rng=rng)
    model.fit(basis.inputs, y)
    noise = model.estimate_noise(y, basis.inputs)
    assert (model.evaluate(basis.inputs, noise).reshape(-1, len(x)) == y.T).all()
    moved = model.evaluate(basis.inputs + shift, noise)
    for count in np.quantile(moved, [0.1, 0.5, 0.9]):
        assert np.mean(moved <= count) == approx(law(x + shift).cdf(count).mean(), abs=0.012)


@pytest.mark.parametrize("passed_on", [False, True])
@pytest.mark.parametrize("kind", ["amount", "mostly zero", "count", "rating", "share"])
def test_values_keep_to_their_range(kind, passed_on):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 800))
    m, top = {
        "amount": (np.exp(x + noise), np.inf),
        "mostly zero": (np.maximum(x + noise - 1, 0), np.inf),
        "count": (rng.poisson(np.exp(x)), np.inf),
        "rating": (np.rint(3 + x + noise).clip(0, 5), 5),
        "share": (expit(x + noise), 1),
    }[kind]
    given = {"data": {"source": "frame"}, "graph": "x -> m" + " -> y" * passed_on}
    settings = validate(given | {"scenarios": {"s": ADD_ONE}})
    table = Table.of(pd.DataFrame({"x": x, "m": m, "y": m + noise}))
    problem = Problem.of(table, settings, settings.scenarios, settings.model)
    (choice,) = select_models(problem, {problem.structure.equation("m")}).values()
    noise = choice.model.estimate_noise(choice.node.values[:, None], choice.inputs)
    for shift in (-3, 3):
        moved = choice.model.evaluate(choice.inputs + shift, noise)
        assert 0 <= moved.min() <= moved.max() <= top
        assert np.sign(moved.mean() - m.mean()) == np.sign(shift)
        assert (moved % 1 == 0).all() == (kind in ("count", "rating"))


def test_a_value_set_where_the_threshold_may_lie_is_uncertain():
    x = np.r_[np.linspace(0, 4, 300), np.linspace(6, 10, 300)]
    frame = pd.DataFrame({"x": x, "y": 2 * (x > 5) + np.random.default_rng(0).normal(0, 0.3, 600)})
    found = change(ask(frame, {"x": {"set": 5}}, "x -> y"))
    assert found["ci_low"] < -1 < 1 < found["ci_high"]
    assert agrees(change(ask(frame, {"x": {"set": 6.1}}, "x -> y")), 1)


@pytest.mark.parametrize("cause", ["a set shape", "a ripple"])
def test_a_shape_that_does_not_fit_is_vetoed(cause):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 3000)
    y, shapes = {
        "a set shape": (2.0 * (x > 5), {"y": "linear"}),
        "a ripple": (np.cos(20 * (x - 5.5)), {}),
    }[cause]
    frame = pd.DataFrame({"x": x, "y": y + rng.normal(0, 0.2, 3000)})
    findings = ask(frame, {"x": {"set": 5.5}}, "x -> y", mechanisms=shapes)
    assert tuple(change(findings)[["verdict", "failed"]]) == ("unreliable", "scenario_fit")
    assert "higher" in row(findings["checks"], check="scenario_fit")["message"]


def test_a_count_carries_forward_through_its_lag():
    def series(shift):
        rng, y = np.random.default_rng(0), np.zeros(600)
        x, luck = rng.normal(size=600) + shift, rng.random(600)
        for day in range(1, 600):
            y[day] = stats.poisson.ppf(luck[day], 0.4 * y[day - 1] + 2 * np.exp(0.4 * x[day]))
        return pd.DataFrame({"day": range(600), "x": x, "y": y})

    lags = {"time": "day", "lags": {"before": {"column": "y"}}}
    findings = ask(series(0), {"x": {"add": -0.5}}, "x, before -> y", **lags)
    truth, found = (series(-0.5)["y"] - series(0)["y"]).mean(), change(findings)
    assert abs(found["change"] - truth) < 1.5 * margin(found) < abs(truth)
