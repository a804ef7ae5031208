import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

from whymake.stats.families import Bernoulli, CountFamily, Gamma, Gaussian, Multinomial
from whymake.stats.glm import fit_glm


@pytest.mark.parametrize(
    ("ours", "theirs", "outcome"),
    [
        (Gaussian(), sm.families.Gaussian(), lambda counts: counts - 2.0),
        (Bernoulli(), sm.families.Binomial(), lambda counts: 1.0 * (counts > 2)),
        (CountFamily(), sm.families.Poisson(), lambda counts: counts),
        (CountFamily(alpha=0.5), sm.families.NegativeBinomial(alpha=0.5), lambda counts: counts),
        (Gamma(), sm.families.Gamma(sm.families.links.Log()), lambda counts: counts + 0.5),
    ],
)
def test_a_weighted_fit_with_an_offset_matches_statsmodels(ours, theirs, outcome):
    rng = np.random.default_rng(0)
    x, offset = sm.add_constant(rng.normal(size=(400, 2))), rng.normal(0, 0.3, 400)
    y, weights = outcome(rng.poisson(np.exp(x @ [1, 1.2, 0] + offset))), rng.uniform(1, 3, 400)
    expected = sm.GLM(y, x, theirs, offset=offset, var_weights=weights).fit(tol=1e-12)
    found = fit_glm(x, y, weights, ours, offset=offset)
    assert found == approx(expected.params, abs=1e-6)
    assert 2 * weights @ ours.loss(y, offset + x @ found) == approx(expected.deviance)


def test_a_multinomial_fit_matches_statsmodels():
    rng = np.random.default_rng(0)
    x = sm.add_constant(rng.normal(size=(400, 2)))
    codes = np.digitize(x @ [0, 1, -1] + rng.logistic(size=400), [-1, 0, 1])
    found = fit_glm(x, codes, np.ones(400), Multinomial(), start=np.zeros((3, 3)))
    assert approx(sm.MNLogit(codes, x).fit(disp=0).params, abs=1e-6) == found.T
