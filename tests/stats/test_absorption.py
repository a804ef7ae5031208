import numpy as np
import pandas as pd
import pytest

from whymake.stats.absorption import Levels
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import independent

ROWS = 1200


def categories(shape, rng):
    fine, other = rng.integers(150, size=(2, ROWS))
    return {"one": [fine], "crossed": [fine, other], "nested": [fine, fine // 2]}[shape]


@pytest.mark.parametrize("cluster", ["none", "level", "across"])
@pytest.mark.parametrize("shape", ["one", "crossed", "nested"])
def test_absorbing_levels_matches_a_column_for_each(shape, cluster):
    rng = np.random.default_rng(0)
    codes = [pd.factorize(each)[0] for each in categories(shape, rng)]
    groups = {"none": None, "level": codes[0], "across": np.arange(ROWS) % 200}[cluster]
    trait, w = sum(rng.normal(size=150)[each] for each in codes), rng.uniform(0.5, 1.5, ROWS)
    x = rng.normal(size=(ROWS, 2)) + trait[:, None]
    y = x.sum(axis=1) + trait + rng.normal(size=ROWS) * (1 + abs(x[:, 1]) / 2)
    dummies = np.hstack([np.eye(each.max() + 1)[each] for each in codes])
    dense = LeastSquares(np.hstack([x, dummies[:, independent(dummies)]]), y, w, groups)
    levels = Levels(codes, w)
    model = levels.regression(levels.left(x), y, groups)
    found, expected = (each.infer(np.eye(each.x.shape[1])[0], "") for each in (model, dense))
    assert found.estimate == pytest.approx(expected.estimate, rel=1e-7)
    assert model.residuals == pytest.approx(dense.residuals, abs=1e-6)
    assert model.residual_dof == pytest.approx(dense.residual_dof, rel=0.02)
    exact = shape == "one" and cluster == "none"
    assert found.se == pytest.approx(expected.se, rel=1e-3 if exact else 0.03)


def test_a_column_that_the_levels_determine_leaves_nothing():
    rng = np.random.default_rng(0)
    codes = categories("crossed", rng)
    column = 1e6 + sum(rng.normal(size=150)[each] for each in codes)
    assert not Levels(codes, np.ones(ROWS)).left(column).any()


def test_held_out_effects_find_signal_and_no_noise():
    rng = np.random.default_rng(0)
    codes, folds = categories("crossed", rng), np.arange(ROWS) % 5
    trait, noise = rng.normal(size=150)[codes[0]], rng.normal(size=ROWS)
    found = Levels(codes, np.ones(ROWS)).held_out(trait + noise - trait.mean(), folds).sum(axis=0)
    assert np.corrcoef(found, trait)[0, 1] > 0.85
    assert abs(np.corrcoef(found, noise)[0, 1]) < 0.1
