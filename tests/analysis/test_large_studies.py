"""What spares a study of many rows, or of many outcomes, must leave its answers alone."""

import numpy as np
import pytest

from tests.simulate import X, confounded
from tests.steps import fitted, step


def test_outcomes_on_the_same_rows_share_the_propensity_that_each_would_have_alone():
    frame = confounded(400)[0]
    frame = frame.assign(yes=1 * (frame["y"] > frame["y"].median()), gappy=frame["y"].shift(50))

    def propensities(*outcomes):
        given = {"question": {"outcome": list(outcomes)}, "data": {"missing": "drop"}}
        return [each.propensity for each in step("share", frame, confounders=X, **given).values()]

    first, second, gappy = propensities("y", "yes", "gappy")
    assert first is second and len(gappy.mean) == 350
    assert np.array_equal(second.predictions, propensities("yes")[0].predictions)


def test_models_learnt_from_a_part_of_the_rows_give_much_the_same_answer(monkeypatch):
    frame = confounded(6000, curved=True)[0]
    whole = fitted("aipw", frame, confounders=X)[0]
    monkeypatch.setattr("whymake.estimators.nuisance.crossfit._AMPLE_ROWS", 1500)
    monkeypatch.setattr("whymake.estimators.nuisance.crossfit._AMPLE_PER_COLUMN", 1)
    part = fitted("aipw", frame, confounders=X)[0]
    assert part["n"] == 6000 and 0 < abs(part["estimate"] - whole["estimate"]) < whole["se"]
    assert part["se"] == pytest.approx(whole["se"], rel=0.1)
