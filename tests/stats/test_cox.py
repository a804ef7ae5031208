import numpy as np
import pytest
from lifelines import CoxPHFitter

from tests.durations import follow_up
from whymake.stats.cox import Cox


@pytest.mark.parametrize("ties", [False, True])
def test_coefficients_and_robust_errors_match_lifelines(ties):
    frame = follow_up(300, ties=ties)[["time", "event", "t", "x", "z"]]
    theirs = CoxPHFitter().fit(frame, "time", "event", strata=["t"], robust=not ties)
    x, event = frame[["x", "z"]].to_numpy(), frame["event"].to_numpy(bool)
    cox = Cox.of(frame["time"].to_numpy(), event, np.ones(300), frame["t"].to_numpy())
    slopes = cox.fit(x)
    assert slopes == pytest.approx(theirs.params_.to_numpy(), abs=1e-5)
    if ties:  # Its robust errors pass over ties.
        errors = np.sqrt(np.diag(np.linalg.inv(cox.information(x, x @ slopes))))
    else:
        errors = np.linalg.norm(cox.influence(x, x @ slopes), axis=0) / 300
    assert errors == pytest.approx(theirs.standard_errors_.to_numpy(), rel=1e-4)


def test_the_ridge_keeps_a_signal_and_drops_noise():
    frame = follow_up(2000)
    cox = Cox.of(frame["time"].to_numpy(), frame["event"].to_numpy(bool), np.ones(2000))
    assert cox.ridge(frame[["x"]].to_numpy(), -0.5 * frame["t"].to_numpy()) == pytest.approx(
        0.8, abs=0.1
    )
    noise = np.random.default_rng(0).normal(size=(2000, 20))
    assert np.abs(cox.ridge(noise, np.zeros(2000))).max() < 0.02
