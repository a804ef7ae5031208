import numpy as np
import statsmodels.api as sm
from pytest import approx

from whymake.stats.penalised import linear_ridge, multinomial_ridge


def test_without_a_penalty_they_match_statsmodels():
    rng = np.random.default_rng(0)
    x, w = sm.add_constant(rng.normal(size=(500, 3))), rng.exponential(size=500)
    y = x @ [0, 1, -1, 0] + rng.logistic(size=500)
    assert linear_ridge(x, y, w, np.zeros(4))[0] == approx(sm.WLS(y, x, w).fit().params)
    codes = np.digitize(y, [-1, 1])
    found = multinomial_ridge(x, codes, 3, np.ones(500), np.zeros(4))
    assert found[:, 1:] - found[:, :1] == approx(sm.MNLogit(codes, x).fit(disp=0).params, abs=0.01)
