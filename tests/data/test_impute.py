import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

from tests.data.support import cohort, customers, notices
from whymake.data.imputation import chain, impute
from whymake.spec.errors import StudyError


def world(rng, n, gap="x", curve=0.0, dose=False, binary=False):
    """No effect, strong confounding, and blanks that depend on the treatment and the outcome."""
    z = rng.normal(size=n)
    x, g = z / 2 + rng.normal(size=n), np.digitize(z + rng.normal(size=n), [-0.6, 0.6])
    push = 0.8 * x + (g == 1) - 0.4 + 0.3 * curve * (x**2 - 1)
    t = push + rng.normal(size=n) if dose else rng.random(n) < expit(push)
    y = 1.5 * x + z + 2 * (g == 1) + curve * x**2 + rng.normal(size=n)
    y = (y > 0.6) * 1.0 if binary else y
    whole = pd.DataFrame({"t": t, "x": x, "z": z, "g": np.array(list("abc"))[g], "y": y})
    blank = rng.random(n) < expit(-1.6 + (y - y.mean()) / y.std() + 0.5 * (t > 0))
    return whole, whole.assign(**{gap: whole[gap].mask(blank)})


def effect(frame):
    """Least squares' estimate and its variance."""
    columns = [frame["t"].astype(float), frame["x"], frame["x"] ** 2, frame["z"]]
    x = np.column_stack([*columns, *(frame["g"] == level for level in "abc")]).astype(float)
    fit, squares, *_ = np.linalg.lstsq(x, frame["y"])
    return fit[0], squares[0] / (len(x) - 7) * np.linalg.inv(x.T @ x)[0, 0]


def completed(frame, rng, m=5, covariates=("x", "z", "g"), **settings):
    return impute(cohort(frame, covariates, missing="impute", **settings), m, rng)


@pytest.mark.parametrize(
    "kind", [{}, {"curve": 1.0}, {"gap": "g"}, {"dose": True}, {"binary": True}], ids=str
)
def test_imputation_recovers_the_whole_tables_answer(kind):
    rng = np.random.default_rng(0)
    whole, gappy = world(rng, 8000, **kind)
    target, variance = effect(whole)
    pooled = np.mean([effect(each.frame)[0] for each in completed(gappy, rng)])
    assert pooled == pytest.approx(target, abs=2 * variance**0.5)
    filled = gappy.fillna({"x": gappy["x"].mean(), "g": "b"})
    assert abs(effect(filled)[0] - target) > 2 * variance**0.5


@pytest.mark.slow
def test_rubins_intervals_cover():
    scores = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        fits = np.array([effect(each.frame) for each in completed(world(rng, 400)[1], rng)])
        variance = fits[:, 1].mean() + 1.2 * fits[:, 0].var(ddof=1)
        scores.append(fits[:, 0].mean() / variance**0.5)
    assert np.mean(np.abs(scores) < 2) >= 0.89
    assert np.std(scores) == pytest.approx(1, abs=0.2)


def test_only_blank_covariates_change_and_the_seed_decides_how():
    frame = customers(300)
    frame.loc[:29, "income"] = frame.loc[20:59, "visits"] = frame.loc[50:79, "region"] = None
    frame.loc[70:99, "y"] = None
    given = cohort(frame, missing="impute")
    before = given.frame.copy()
    first, second = impute(given, 2, np.random.default_rng(0))
    pd.testing.assert_frame_equal(given.frame, before)
    pd.testing.assert_frame_equal(first.frame.mask(before.isna()), before)
    assert first.frame.isna().sum().to_dict() == dict.fromkeys(before, 0) | {"y": 30}
    assert first.frame["income"].min() > 0
    assert (first.frame["visits"] % 1 == 0).all()
    assert not first.frame.equals(second.frame)
    assert impute(given, 2, np.random.default_rng(0))[1].frame.equals(second.frame)
    assert "80 of 300 rows (30 in `income`, 40 in `visits`, 30 in `region`)" in notices(first)


def test_an_auxiliary_column_is_still_explained_by_the_covariates():
    rng = np.random.default_rng(0)
    whole, gappy = world(rng, 3000)
    gappy["aside"] = (whole["x"] + rng.normal(size=3000) / 2).mask(whole.index < 30)
    given = cohort(gappy, ["x", "z", "g"], extra=["aside"], missing="impute")

    def leftover(*auxiliary):
        frame = impute(given, 1, rng, auxiliary)[0].frame.dropna()
        assert len(frame) == 2970
        return sm.OLS(frame["aside"], sm.add_constant(frame[["y", "x", "z"]])).fit().tvalues["y"]

    assert abs(leftover("aside")) < 3 < leftover()


def test_a_complete_cohort_is_left_alone():
    given = cohort(customers(), missing="impute")
    assert impute(given, 20, np.random.default_rng(0)) == [given]


def test_cluster_mates_are_used():
    rng = np.random.default_rng(0)
    shop = np.arange(600) // 10
    whole = customers(600).assign(shop=shop, size=rng.normal(size=60)[shop])
    whole["near"] = 5 * rng.normal(size=60)[shop] + rng.normal(size=600)
    gappy = whole.assign(size=whole["size"][::2], near=whole["near"].mask(rng.random(600) < 0.2))
    frame = completed(gappy, rng, 2, ["size", "near"], cluster="shop")[0].frame
    assert frame["size"].equals(whole["size"])
    assert (frame["near"] - whole["near"])[gappy["near"].isna()].std() < 2


def test_large_tables_are_fitted_on_a_part_and_filled_in_batches(monkeypatch):
    monkeypatch.setattr(chain, "FITTED_ROWS", 2000)
    monkeypatch.setattr(chain, "CELLS", 100_000)
    rng = np.random.default_rng(0)
    whole, gappy = world(rng, 6000)
    gappy["w"] = rng.uniform(1, 3, 6000)
    filled = completed(gappy, rng, 2, weights="w")[1].frame
    blank = gappy["x"].isna()
    assert filled["x"][blank].mean() == pytest.approx(whole["x"][blank].mean(), abs=0.1)


def test_too_little_to_learn_from():
    frame = customers()
    with pytest.raises(StudyError, match="only 8 values"):
        completed(frame.assign(x=frame["income"][:8]), np.random.default_rng(0), 2, ["x"])
