import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from tests.simulate import X, confounded
from tests.steps import fitted
from tests.support import public, reference
from whymake.stats.neighbours import nearest, nearest_unused

PLAIN = {"distance": "mahalanobis", "bias_correction": False}
POINTS = arrays(float, st.tuples(st.integers(1, 15), st.just(2)), elements=st.integers(-2, 2))


def neighbours(distance, k):
    """From the full matrix, a row of shares for each unit."""
    within = distance <= np.sort(distance, axis=1)[:, :k][:, -1:] + 1e-8
    return within / within.sum(axis=1, keepdims=True)


def abadie_imbens(frame, k, estimand):
    """The estimate and error of Abadie and Imbens (2006), with ties, written out in full."""
    x, t, y = frame[X].to_numpy(float), frame["t"].to_numpy(), frame["y"].to_numpy()
    distance = cdist(x, x, "mahalanobis", VI=np.linalg.inv(np.cov(x.T)))
    same = t[:, None] == t
    wanted = {"ate": t >= 0, "att": t == 1, "atc": t == 0}[estimand]
    shares = neighbours(np.where(same, np.inf, distance), k)[wanted]
    effects = (2 * t[wanted] - 1) * (y[wanted] - shares @ y)
    noise = [y[row > 0].var(ddof=1) for row in neighbours(np.where(same, distance, np.inf), 3)]
    uses, squares = shares.sum(axis=0), (shares**2).sum(axis=0)
    added = (uses**2 + 2 * wanted * uses - squares) @ noise
    return effects.mean(), np.sqrt(effects.var(ddof=1) / len(effects) + added / len(effects) ** 2)


@pytest.mark.parametrize("estimand", ["ate", "att", "atc"])
@pytest.mark.parametrize(("k", "tied"), [(1, False), (3, True)])
def test_estimate_and_error_follow_the_formulas(estimand, k, tied):
    frame, _ = confounded(300, varying=True)
    if tied:
        frame[X] = frame[X].round()
    options = PLAIN | {"neighbours": k}
    found, _ = fitted("matching", frame, options, question={"estimand": estimand}, confounders=X)
    assert [found["estimate"], found["se"]] == pytest.approx(abadie_imbens(frame, k, estimand))


def test_the_estimate_is_causallibs_when_nothing_ties():
    from causallib.estimation import Matching

    frame, _ = confounded(200)
    model = Matching(with_replacement=True, n_neighbors=2, metric="euclidean")
    given = frame[["a"]], frame["t"], frame["y"]
    outcomes = model.fit(*given).estimate_individual_outcome(*given)
    found, _ = fitted("matching", frame, PLAIN | {"neighbours": 2}, confounders=["a"])
    # causallib takes the median of the neighbours, which for two is their mean.
    assert found["estimate"] == pytest.approx((outcomes[1] - outcomes[0]).mean())


@pytest.mark.parametrize("copies", [1, 9])
@given(POINTS, POINTS, st.integers(1, 4), st.sampled_from([1.0, np.inf]))
def test_the_search_finds_what_the_full_matrix_does(copies, units, donors, k, reach):
    units, donors, reach = np.tile(units, copies), np.tile(donors, copies), reach * copies**0.5
    distance = cdist(units, donors)
    within = (neighbours(distance, k) > 0) & (distance <= reach)
    shares = within / np.maximum(within.sum(axis=1, keepdims=True), 1)
    matches, values = nearest(units, donors, k, reach), np.arange(len(donors)) ** 2.0
    assert matches.mean(values) == pytest.approx(shares @ values)
    assert matches.uses(2) == pytest.approx((shares**2).sum(axis=0))


@given(POINTS, POINTS)
def test_without_replacement_each_unit_takes_the_nearest_that_is_left(units, donors):
    links = nearest_unused(units, donors, 1, np.inf, np.random.default_rng(0)).links.toarray()
    assert links.sum() == min(len(units), len(donors))
    distance = cdist(units, donors)
    for unit, donor in zip(*links.nonzero(), strict=True):
        assert distance[unit, donor] == pytest.approx(distance[unit].min())
        distance[:, donor] = np.inf


def test_exact_ties_give_the_stratified_effect_whatever_the_order_of_rows():
    frame, _ = confounded(400)
    frame["a"] = frame["a"].round().clip(-1, 1)
    strata, _ = fitted("stratification", frame, {"by": ["a", "c"]}, confounders=["a", "c"])
    for rows in (frame, frame.sample(frac=1, random_state=1)):
        found, _ = fitted("matching", rows, {"propensity": "logistic"}, confounders=["a", "c"])
        assert found["estimate"] == pytest.approx(strata["estimate"])
        assert found["se"] == pytest.approx(strata["se"], rel=0.03)


def test_bias_correction_is_exact_for_a_linear_outcome():
    frame, _ = confounded(300, strength=2)
    frame["y"] = 2 * frame["t"] + 5 * frame["a"] - 3 * frame["b"]
    corrected, _ = fitted("matching", frame, {"distance": "mahalanobis"}, confounders=X)
    assert corrected["estimate"] == pytest.approx(2)
    assert fitted("matching", frame, PLAIN, confounders=X)[0]["estimate"] > 2.3


def test_a_caliper_counts_the_unmatched_and_renames_the_estimand():
    frame, _ = confounded(300, strength=3)
    options, question = PLAIN | {"caliper": 0.02}, {"estimand": "att"}
    found, tables = fitted("matching", frame, options, question=question, confounders=["a"])
    a = (frame[["a"]] / frame["a"].std()).to_numpy()
    far = (cdist(a[frame["t"] == 1], a[frame["t"] == 0]).min(axis=1) > 0.02).sum()
    assert tables["matches"]["unmatched"].tolist() == [far]
    assert (found["estimand"], *tables["checks"]["status"]) == ("att_trimmed", "warn")


def test_without_replacement_needs_one_target_arm():
    frame, truth = confounded(900)
    frame = frame[(frame["t"] == 0) | (frame.index % 4 == 0)]
    options = {"replace": False, "propensity": "logistic"}
    assert fitted("matching", frame, options, confounders=X)[0]["status"] == "not_applicable"
    found, tables = fitted("matching", frame, options, question={"estimand": "att"}, confounders=X)
    assert abs(found["estimate"] - truth["att"]) < 3 * found["se"]
    assert tables["matches"]["most_uses"].tolist() == [1]


def test_a_forest_matches_on_a_curved_propensity():
    frame, truth = confounded(1500, curved=True)
    found, _ = fitted("matching", frame, {"propensity": "forest"}, confounders=X)
    assert abs(found["estimate"] - truth["ate"]) < 3 * found["se"]
    assert "forest" in found["note"]


def test_many_ties_take_little_memory():
    points = np.random.default_rng(0).integers(0, 3, (200_000, 1)).astype(float)
    tracemalloc.start()
    sizes = nearest(points[::2], points[1::2], 1).sizes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes.min() > 30_000
    assert peak < 30e6


@pytest.mark.parametrize("estimator", ["matching", "aipw"])
@pytest.mark.self_tested
def test_survey_controls_cover_the_experimental_effect(estimator):
    frame = public("nsw_cps")
    question = {"treatment": "treat", "outcome": "re78", "estimand": "att"}
    covariates = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]
    found, _ = fitted(estimator, frame, question=question, confounders=covariates, learners={})
    assert found["ci_low"] < reference("nsw", "difference_in_means")["estimate"] < found["ci_high"]
    assert found["se"] < 1200
    assert found["estimand"] == "att"


def test_separated_arms_are_not_matched():
    frame, _ = confounded(200)
    frame["t"] = frame["a"] + frame["b"] > 0
    found, _ = fitted("matching", frame, {"propensity": "logistic"}, confounders=X)
    assert found["status"] == "not_applicable"
