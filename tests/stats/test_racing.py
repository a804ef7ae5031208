import numpy as np
import pandas as pd
import pytest

from whymake.data.sample import Sample
from whymake.data.screening import screened
from whymake.estimators.nuisance import crossfit

ROWS = 5000


def raced(monkeypatch, cores, later_error):
    """`lucky` is exact on the first fold. Gives the fit, and how often `poor` was fitted."""
    monkeypatch.setattr(crossfit, "cores_for", lambda cells: cores)
    rng, folds, fits = np.random.default_rng(0), np.arange(ROWS) % 5, []
    z = np.column_stack([folds, rng.normal(size=(ROWS, 40))])
    frame = pd.DataFrame({"t": rng.integers(2, size=ROWS) * 1.0, "y": rng.normal(z[:, 1])})
    sample = Sample(frame, "t", "y")

    def poor(data, offset):
        fits.append(1)
        return lambda z, t: 0.3 * z[:, 1] + 0 * t

    def lucky(data, offset):
        return lambda z, t: z[:, 1] + later_error * (z[:, 0] > 0) + 0 * t

    data = crossfit.training(sample, z, sample.y, arms=True)
    fit = crossfit.cross_fit(sample, data, {"poor": (poor,), "lucky": (lucky,)}, folds[None], rng)
    return fit, len(fits)


def test_a_loser_is_fitted_once_on_any_number_of_cores(monkeypatch):
    (one, fits), (two, _) = (raced(monkeypatch, cores, 0) for cores in (1, 2))
    assert fits == 1
    assert list(one.table["weight"]) == [0, 1]
    assert list(one.table["loss"]) == pytest.approx([1.49, 1], rel=0.1)
    assert np.array_equal(one.predictions, two.predictions)


def test_losers_return_if_the_winner_breaks_down(monkeypatch):
    fit, fits = raced(monkeypatch, 1, 5)
    assert fits == 5
    assert fit.table["weight"][0] > 0.9


def test_screening_keeps_bends_levels_and_what_it_is_told_to():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(1000, 20))).add_prefix("x")
    x["kind"], x["noise"] = (pd.Categorical(rng.integers(k, size=1000)) for k in (3, 200))
    t, y = 1.0 * (rng.normal(x["x3"]) > 0), rng.normal(x["x7"] ** 2 + x["kind"].cat.codes)
    sample = Sample(x.assign(t=t, y=y), "t", "y", tuple(x))
    assert screened(sample, 3, ["x0"]).covariates == ("x0", "x3", "x7", "kind")
