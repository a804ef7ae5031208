import random
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import whymake
from tests.simulate import confounded
from tests.steps import step
from whymake.estimators.own.returned import Returned
from whymake.spec.errors import StudyError, UnreliableWarning
from whymake.spec.load import validate

FRAME, TRUTH = confounded(400, seed=1)
X = ["a", "b", "c"]
QUICK = {"learners": {"folds": 2, "repeats": 1}}


def ols(data, treatment, outcome, covariates):
    x = np.column_stack([data[[treatment, *covariates]], np.ones(len(data))])
    y = data[outcome].to_numpy()
    loadings = np.linalg.pinv(x)
    residuals = y - x @ (loadings @ y)
    return loadings[0] @ y, np.linalg.norm(loadings[0] * residuals)


def point(data, treatment, outcome, covariates):
    return ols(data, treatment, outcome, covariates)[0]


def altered(data, treatment, outcome, covariates, shift=0.0, factor=1.0, stretch=1.0):
    estimate, se = ols(data, treatment, outcome, covariates)
    return factor * estimate + shift, stretch * se


def row(function, frame=FRAME, **settings):
    settings = {"confounders": X, "estimators": {"mine": function, "naive": {}}} | settings
    return step("estimate-mine", frame, **settings).findings["estimates"].iloc[0]


def answer(function, frame=FRAME, **settings):
    settings = {"confounders": X, **QUICK} | settings
    with warnings.catch_warnings(action="ignore", category=UnreliableWarning):
        return whymake.estimate(frame, treatment="t", outcome="y", estimator=function, **settings)


def test_a_sound_function_gives_the_answer_with_its_own_numbers():
    result = answer(ols)
    assert (result.estimate, result.se) == pytest.approx(ols(FRAME, "t", "y", X))
    assert (result.estimator, result.verdict) == ("ols", "above")
    assert "self_test" not in result.unchecked


@pytest.mark.parametrize(
    ("options", "confounders", "cause"),
    [
        ({"shift": 1.0}, X, "too high"),
        ({"stretch": 0.1}, X, "times as wide"),
        ({"factor": 0.3, "stretch": 1.0}, [], "too low"),
    ],
)
def test_the_self_test_vetoes_a_biased_or_overconfident_function(options, confounders, cause):
    result = answer(altered, options=options, confounders=confounders)
    assert result.failed == ["self_test"] and cause in result.reasons[0]


def test_a_function_that_ignores_the_covariates_has_its_interval_corrected():
    def unadjusted(data, treatment, outcome):
        return ols(data, treatment, outcome, [])

    estimate, se = unadjusted(FRAME, "t", "y")
    result = answer(unadjusted)
    assert result.ci_low < TRUTH["ate"] < estimate - 2 * se and "too high" in result.warnings[0]


def test_a_study_with_good_and_bad_functions(tmp_path, capsys):
    def rude(data, treatment, outcome, covariates):
        print("hello")
        found = ols(data, treatment, outcome, covariates)
        data[outcome].to_numpy()[:] = np.random.normal(size=len(data))  # noqa: NPY002
        covariates.clear()
        return found

    def broken(data):
        return data["nothing"]

    estimators = {
        "rude": rude,
        "broken": broken,
        "blank": lambda data: (np.nan, 1),
        "quits": lambda data: sys.exit(1),
        "narrow": {"function": altered, "stretch": 0.5},
        "regression": {},
    }
    states = random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    run = whymake.run(
        FRAME,
        question={"treatment": "t", "outcome": "y"},
        confounders=X,
        estimators=estimators,
        checks={"repetitions": 5},
        analyses={"again": {"primary": "rude"}, "other": {"estimators": {"new": ols}}},
        **QUICK,
    )
    assert random.getstate() == states[0]
    assert (np.random.get_state()[1] == states[1]).all()  # noqa: NPY002
    assert capsys.readouterr().out == "hello\n" * 2  # Once in each analysis, and in no refit.
    rows = run.estimates.set_index("estimator")
    assert run.answers[0].estimator == "regression"
    assert rows["estimate"][["rude", "narrow"]].tolist() == pytest.approx(
        [rows["estimate"]["regression"]] * 2
    )
    assert set(rows.index[rows["status"] == "failed"]) == {"broken", "blank", "quits"}
    line = broken.__code__.co_firstlineno + 1
    assert f"KeyError: 'nothing' (test_own_estimator.py, line {line})" in rows["note"]["broken"]
    assert "returned nan for `estimate`" in rows["note"]["blank"]
    checks = run.checks.set_index(["estimator", "check"])["status"]
    assert checks["rude", "placebo_treatment"] == checks["rude", "data_subset"] == "pass"
    assert checks["narrow", "self_test"] == "warn"
    widths = rows["ci_high"] - rows["ci_low"]
    assert widths["narrow"] == pytest.approx(4 * rows["se"]["regression"], rel=0.25)
    assert "narrow" in run._repr_html_()
    with pytest.raises(StudyError, match="could not find it"):
        run.save(tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_an_estimate_alone_is_bootstrapped():
    found = row(point)
    assert found["interval"] == "bootstrap"
    assert found["se"] == pytest.approx(ols(FRAME, "t", "y", X)[1], rel=0.15)


def test_clusters_are_handed_over_or_resampled():
    frame = pd.concat([FRAME.head(60).assign(g=range(60))] * 5, ignore_index=True)

    def clustered(data, treatment, outcome, covariates, clusters):
        x = sm.add_constant(data[[treatment, *covariates]])
        return sm.OLS(data[outcome], x).fit(cov_type="cluster", cov_kwds={"groups": clusters})

    taken, ignored = (row(f, frame, data={"cluster": "g"}) for f in (clustered, ols))
    assert taken["se"] > 2 * ols(frame, "t", "y", X)[1]
    assert ignored["se"] == pytest.approx(taken["se"], rel=0.2)
    assert "cluster bootstrap" in ignored["interval"] and "no `clusters`" in ignored["note"]


@pytest.mark.parametrize(
    ("settings", "argument"),
    [({"data": {"weights": "w"}}, "weights"), ({"question": {"estimand": "att"}}, "estimand")],
)
def test_it_does_not_answer_as_if_it_took_what_it_does_not(settings, argument):
    frame = FRAME.assign(w=1.0 + FRAME["c"])
    found = row(lambda data, **anything: (1, 1), frame, **settings)
    assert found["status"] == "not_applicable" and f"no argument `{argument}`" in found["note"]

    def asks(data, estimand, weights=None):
        return (estimand == "att") + (0 if weights is None else weights.max() / weights.min()), 1

    assert row(asks, frame, **settings)["estimate"] == (2 if argument == "weights" else 1)


def test_an_interval_is_stretched_to_the_studys_level():
    at_90 = {"question": {"level": 0.9}}
    assert row(lambda data: (0, -1.96, 1.96), **at_90)["ci_high"] == pytest.approx(1.645, abs=1e-3)
    assert row(lambda data, level: (0, -level, level), **at_90)["ci_high"] == 0.9


@pytest.mark.parametrize(
    "value",
    [
        (1, 0.5),
        np.array([1, 0.5]),
        {"estimate": 1, "std_error": 0.5, "p": 0.3},
        pd.DataFrame({"estimate": [1], "se": [0.5]}),
        (np.array([1.0]), (0.02, 1.98)),
        {"estimate": 1, "ci": [0.02, 1.98]},
        [1, 0.02, 1.98],
    ],
)
def test_what_it_may_return(value):
    found = Returned.of(value, "t", 0.95)
    assert (found.estimate, found.se) == pytest.approx((1, 0.5), rel=1e-3)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "nothing"),
        ("1.0", "a `str`, with no `estimate`"),
        (np.zeros(400), "400 values"),
        ({"beta": 1}, "`beta`, with no `estimate`"),
        ((1, 0), "standard error of 0"),
        ((2, 0.1, 0.04), "must lie around it"),
        ({"estimate": 1, "ci_low": 0}, "without the other end"),
    ],
)
def test_what_it_may_not_return(value, message):
    with pytest.raises(ValueError, match=message):
        Returned.of(value, "t", 0.95)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("no_such_module.estimate", "There is no no_such_module.py"),
        ("statistics.estimate", "is an installed module"),
        ("my_module.py", "such as `my_module.estimate`"),
        ("subprocess.run", "is not a function of a frame"),
        (lambda data, treatmnt: 1, "Did you mean `treatment`"),
        (lambda treatment, outcome: 1, "must take the frame first"),
        ({"function": altered, "params": {"shif": 1}}, "takes no `shif`. Did you mean `shift`"),
    ],
)
def test_a_function_that_cannot_be_called_stops_the_study_before_any_fit(options, message):
    with pytest.raises(StudyError, match=f"In `estimators.mine`.*{message}"):
        step("validate", FRAME, confounders=X, estimators={"mine": options, "naive": {}})


@pytest.mark.parametrize(
    ("estimators", "message"),
    [
        ({"mine": {}}, "or give it a `function` of your own"),
        ({"ipw": {"function": "a.b"}}, "give yours another name"),
        ({"../up": "a.b"}, "cannot name an estimator"),
    ],
)
def test_bad_settings(estimators, message):
    study = {"data": {"source": "a.csv"}, "question": {"treatment": "t", "outcome": "y"}}
    with pytest.raises(StudyError, match=message):
        validate(study | {"confounders": [], "estimators": estimators})
