"""From a table as it was saved to an estimate."""

import numpy as np
import pytest

from tests.data.support import customers, opened
from tests.support import row
from whymake.analysis.api import analyse, estimate, inspect
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.load import validate

NAMES = {"t": "class", "y": "Net income (€)", "income": "2nd_visit", "visits": "C", "region": "a:b"}


def effect(frame, estimator="regression", **settings):
    confounders = ["income", "visits", "region"]
    return estimate(
        frame, treatment="t", outcome="y", confounders=confounders, estimator=estimator, **settings
    )


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_odd_names_in_any_format_change_no_number(tmp_path, ending):
    path, odd = tmp_path / f"a.{ending}", customers().rename(columns=NAMES)
    {"csv": odd.to_csv, "parquet": odd.to_parquet, "xlsx": odd.to_excel}[ending](path, index=False)
    treatment, outcome, *confounders = NAMES.values()
    settings = {
        "data": {"source": path.name},
        "question": {"treatment": treatment, "outcome": outcome},
        "confounders": confounders,
        "estimators": ["regression"],
    }
    found = analyse(opened(path), validate(settings)).findings
    result, plain = row(found["estimates"], outcome=outcome), effect(customers())
    assert (result["estimate"], result["se"]) == (plain.estimate, plain.se)
    assert set(found["data_trends"]["variable"]) == set(confounders)


def test_swapping_the_treated_value_flips_the_sign():
    frame = customers()
    worded = frame.assign(t=frame["t"].map({0: "no", 1: "yes"}))
    assert effect(worded, treated="yes") == effect(frame)
    assert effect(worded, treated="no").estimate == pytest.approx(-effect(frame).estimate)


@pytest.mark.parametrize("codes", [(1, 2, 3, 4), (7, 9, 2, 5), tuple("wxyz")])
@pytest.mark.slow
def test_four_unordered_arms_survive_relabelling(codes):
    frame, arm = customers(2000), np.arange(2000) % 4
    frame["y"] += np.array([0, 5, 1, 3])[arm] - 2 * frame["t"]
    frame["t"] = np.array(codes)[arm]
    for code, truth in zip(codes[1:], (5, 1, 3), strict=True):
        found = effect(frame, control=codes[0], treated=code, data={"categorical": ["t"]})
        assert found.estimate == pytest.approx(truth, abs=3 * found.se)


def test_blanks_in_the_outcome_and_a_confounder_are_imputed_and_pooled():
    frame = customers(400)
    frame.loc[:59, "income"] = frame.loc[50:79, "y"] = None
    found = effect(frame, data={"missing": "impute", "imputations": 4})
    assert (found.n, "4 imputations" in found.interval) == (370, True)
    assert found.estimate == pytest.approx(2, abs=3 * found.se)


def test_a_check_says_what_will_be_imputed_or_cannot_be():
    def checked(values):
        frame = customers().assign(x=customers()["income"][:values])
        data, question = (
            {"source": "frame", "missing": "impute"},
            {"treatment": "t", "outcome": "y"},
        )
        settings = validate({"data": data, "question": question, "confounders": "x"})
        return inspect(Table.of(frame), settings).findings

    assert row(checked(100)["imputed"], variable="x")["rows"] == 20
    with pytest.raises(StudyError, match="only 8 values"):
        checked(8)
