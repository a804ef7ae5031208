"""Far-out values are found where they are codes, and not in a long tail."""

import numpy as np
import pandas as pd
import pytest

from whymake.data.outliers import LIKELY, far_out, notices

RNG = np.random.default_rng(0)
AGES, LIKERT = RNG.integers(18, 90, 500), RNG.integers(1, 6, 500)


def bands(values, *distance):
    return far_out(pd.DataFrame({"x": np.asarray(values, float)}), *distance).get("x", ())


@pytest.mark.parametrize(
    ("ordinary", "codes", "times"),
    [
        (AGES, [999], 20),
        (AGES, [-999, 9998, 9999], 5),
        (AGES, [999], 2000),
        (LIKERT, [97, 98, 99], 10),
        (LIKERT > 2, [99], 10),
        (25 * LIKERT, [998, 999], 200),
        (AGES, range(994, 1000), 1),
        (RNG.normal(size=500), [1e10, 2e10, 3e10], 1),
        (RNG.normal(size=100_000), [-1e10], 1),
    ],
)
def test_codes_and_strays_are_found(ordinary, codes, times):
    values = RNG.permutation(np.r_[ordinary, np.repeat(codes, times), np.nan])
    assert bands(values) == tuple((code, code) for code in codes)


def test_many_strays_share_one_band():
    assert bands(np.r_[AGES, 1e8 + np.arange(11), AGES]) == ((1e8, 1e8 + 10),)


def test_a_near_code_is_only_likely():
    values = np.r_[LIKERT, [8] * 20]
    assert bands(values) == () and bands(values, LIKELY) == ((8, 8),)


@pytest.mark.parametrize("seed", range(10))
def test_long_tails_and_counts_have_none(seed):
    rng = np.random.default_rng(seed)
    spend = rng.lognormal(3, 2, 1000).round()
    columns = [spend, spend * (rng.random(1000) < 0.05), rng.poisson(0.2, 1000), AGES, LIKERT > 2]
    assert [bands(column) for column in columns] == [()] * 5


@pytest.mark.parametrize("levels", [3, 6, 12, 16, 20, 40])
def test_a_groups_own_number_is_never_lumped_and_seldom_flagged(levels):
    rng = np.random.default_rng(0)
    columns = [np.repeat(rng.normal(size=levels), 30) for _ in range(100)]
    assert all(low == high for column in columns for low, high in bands(column, LIKELY))
    assert sum(bool(bands(column)) for column in columns) <= (20 if levels == 3 else 4)


@pytest.mark.parametrize("tiers", [[1, 3, 12], [9.99, 14.99, 49.99], [0.1, 0.3, 0.1 + 0.2]])
def test_a_few_tiers_have_none(tiers):
    assert bands(np.repeat(tiers, 50)) == ()


def test_one_notice_names_the_code_and_all_its_columns():
    frame = pd.DataFrame({"a": np.r_[AGES, [999] * 4], "b": np.r_[LIKERT, [999] * 4], "c": 1.0})
    (notice,) = notices(frame, ["a", "b", "c"])
    assert notice.startswith("In `a` and `b`, 8 cells with 999 lie far")
