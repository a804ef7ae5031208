import numpy as np
import pytest

from whymake.stats.products import crossed, gram, times


@pytest.mark.parametrize("levels", [3, 400])
def test_products_in_blocks_or_sparse_equal_the_plain_ones(levels):
    rng, n = np.random.default_rng(0), 5000
    dummies = rng.integers(levels, size=(n, 1)) == np.arange(levels)
    x = np.hstack([rng.normal(size=(n, 2)), dummies, np.ones((n, 1))]).astype(np.float32, "F")
    exact, weights, vector = x.astype(float), rng.random(n), rng.normal(size=levels + 3)
    np.testing.assert_allclose(gram(x, weights), exact.T * weights @ exact, atol=1e-9)
    np.testing.assert_allclose(times(x, vector), exact @ vector, atol=1e-9)
    np.testing.assert_allclose(crossed(x, weights), weights @ exact, atol=1e-9)
