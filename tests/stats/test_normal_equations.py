import numpy as np
import pytest

from whymake.stats.normal_equations import full_rank, independent, inverse, solve, whitener
from whymake.stats.products import centred_gram

UNITS = np.array([1e-9, 1.0, 1e9])


def test_coefficients_are_numpys_whatever_the_columns_units():
    rng = np.random.default_rng(0)
    x, y, w = rng.normal(size=(9000, 3)), rng.normal(size=(9000, 2)), rng.uniform(0.1, 3, 9000)
    expected = np.linalg.lstsq(x * np.sqrt(w)[:, None], y * np.sqrt(w)[:, None])[0]
    assert solve(x * UNITS, y, w) * UNITS[:, None] == pytest.approx(expected)
    assert solve(x * UNITS, y[:, 0], w) * UNITS == pytest.approx(expected[:, 0])


def test_copies_share_a_coefficient_and_zeros_get_none():
    a = np.random.default_rng(0).normal(size=50)
    assert solve(np.column_stack([a, a, 0 * a]), 4 * a) == pytest.approx([2, 2, 0])


@pytest.mark.parametrize(("noise", "rank"), [(1e-3, 3), (1e-7, 2)])
def test_every_route_agrees_on_the_rank(noise, rank):
    x = np.random.default_rng(0).normal(size=(200, 3))
    x[:, 2] = x[:, 0] - x[:, 1] + noise * x[:, 2]
    x *= UNITS
    root = whitener(x.T @ x)
    assert len(independent(x)) == len(full_rank(x.T @ x)) == root.shape[1] == rank
    assert (x @ root).T @ (x @ root) == pytest.approx(np.eye(rank), abs=1e-6)


def test_without_rescaling_a_tiny_column_is_rounding():
    products = np.diag([1.0, 1e-20])
    assert inverse(products, rescale=False) == pytest.approx(np.diag([1.0, 0.0]))
    assert full_rank(products, rescale=False).tolist() == [0]


def test_centred_products_lose_nothing_to_a_large_mean():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(3, 400_000)) * [[1], [1], [0]], rng.uniform(0.1, 3, 400_000)
    shifted = x + 1e8 + 0.1
    found = centred_gram(lambda rows: shifted[:, rows], len(w), w)
    assert found / w.sum() == pytest.approx(np.cov(x, aweights=w, ddof=0), abs=1e-8)
    assert not found[2].any()
