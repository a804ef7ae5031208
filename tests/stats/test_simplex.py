import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pytest import approx

from whymake.stats.simplex import simplex_weights


@given(st.integers(0, 999), st.integers(2, 30), st.integers(2, 300), st.sampled_from([0, 0.1, 30]))
@example(56, 2, 260, 0)
def test_blends_meet_the_conditions_of_an_optimum(seed, rows, columns, ridge):
    rng = np.random.default_rng(seed)
    candidates, target = rng.normal(size=(rows, columns)), rng.normal(size=rows) * (seed % 3)
    weights = simplex_weights(candidates, target, ridge)
    gradient = candidates.T @ (candidates @ weights - target) + ridge * weights
    assert weights.min() >= 0
    assert weights.sum() == approx(1)
    assert gradient @ weights - gradient.min() < 1e-6


@pytest.mark.parametrize("ridge", [0, 1e-12, 1e-7, 1e-5, 1e-3])
@pytest.mark.parametrize(("rows", "columns"), [(30, 80), (8, 600), (100, 70)])
def test_blends_of_alike_columns_are_optimal_under_a_slight_ridge(rows, columns, ridge):
    for seed, noise in enumerate([1, 1, 1e-2, 1e-2, 1e-4]):
        rng = np.random.default_rng(seed)
        paths = rng.normal(size=(rows, 2)) @ rng.normal(size=(2, columns + 1))
        paths += noise * rng.normal(size=paths.shape)
        candidates, target = paths[:, 1:], 3 * paths[:, 0]
        weights = simplex_weights(candidates, target, ridge)
        gradient = candidates.T @ (candidates @ weights - target) + ridge * weights
        assert weights.sum() == approx(1)
        assert gradient @ weights - gradient.min() < 1e-6
