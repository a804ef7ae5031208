import numpy as np
import pytest

from whymake.stats.subsampling import stratified, stratified_folds, systematic


@pytest.mark.parametrize(("n", "kept"), [(0, 0), (100, 100), (101, 51), (1000, 100)])
def test_a_systematic_sample_stays_within_its_limit(n, kept):
    assert len(np.arange(n)[systematic(n, 100)]) == kept


def test_a_stratum_gives_its_quota_or_all_that_it_has():
    strata = np.repeat([0, 2], [50_000, 40])
    drawn, chance = stratified(strata, 2000, np.random.default_rng(0))
    assert np.bincount(strata[drawn]) == pytest.approx([2000, 0, 40], rel=0.07)
    assert drawn[strata == 2].all()
    assert np.sum(1 / chance[drawn]) == pytest.approx(len(strata), rel=0.07)


def test_a_quota_counts_rows_and_not_units():
    sizes = np.full(20_000, 5)
    drawn, _ = stratified(0 * sizes, 10_000, np.random.default_rng(0), sizes)
    assert sizes[drawn].sum() == pytest.approx(10_000, rel=0.07)


def test_folds_share_every_stratum_evenly():
    rng = np.random.default_rng(0)
    strata = rng.choice(3, 1000, p=[0.9, 0.09, 0.01])
    folds = stratified_folds(strata, 5, rng)
    assert all(np.ptp(np.bincount(folds[strata == s], minlength=5)) <= 1 for s in range(3))
