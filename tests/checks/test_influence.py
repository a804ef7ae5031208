from dataclasses import replace

import numpy as np
import pytest

from tests.checks.support import task_of, trial_of
from tests.simulate import X, confounded, instrumented, mediated
from whymake.checks.influence import contributions
from whymake.estimators.inference.widening import widened


def assert_they_give_the_error(fitted):
    parts, result = contributions(fitted), fitted.fit.estimate
    assert np.linalg.norm(parts) == pytest.approx(result.se, rel=0.15)
    assert abs(parts.sum()) < 0.1 * result.se


@pytest.mark.parametrize("estimator", ["aipw", "regression", "standardization", "ipw", "matching"])
def test_contributions_give_the_standard_error(estimator):
    fitted = trial_of(task_of(confounded(1500)[0], X), estimator)
    assert_they_give_the_error(fitted)
    assert_they_give_the_error(replace(fitted, fit=widened(fitted.fit, fitted.task.sample)))


def test_contributions_of_an_instrument_and_a_front_door():
    task = task_of(instrumented(), ["w"], shared=False, instruments=("z",))
    assert_they_give_the_error(trial_of(task, "iv"))
    task = task_of(mediated(), [], shared=False, mediators=("m",))
    assert_they_give_the_error(trial_of(task, "frontdoor"))
