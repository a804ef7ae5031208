"""The tables that are timed."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit


def large(rows, columns=20):
    """Bends, steps and products in both the treatment and the outcome. The true ATE is 1."""
    rng = np.random.default_rng(2)
    x = rng.normal(size=(columns, rows))
    score = 0.5 * x[0] + 0.4 * (x[1] > 0.3) - 0.3 * x[2] * x[3] + 0.3 * np.cos(2 * x[4]) - 0.4
    t = rng.binomial(1, expit(score))
    mean = x[0] + np.sqrt(np.abs(x[1])) + 0.5 * x[2] * x[3] + np.tanh(x[4] + x[5])
    mean += (x[6] > 0) * np.sin(x[7]) + 0.2 * x[8:].sum(axis=0) + t * (1 + 0.5 * x[0])
    frame = pd.DataFrame(x.T, columns=[f"x{i}" for i in range(columns)], copy=False)
    frame["t"], frame["y"] = t, rng.normal(mean)
    return frame


def outcomes(rows, count, *, randomised):
    """Numbers, yes/no answers and mostly-zero amounts in turn, and their names."""
    frame, rng = large(rows, 10).drop(columns="y"), np.random.default_rng(4)
    x, made = frame.drop(columns="t").to_numpy(), {}
    if randomised:
        frame["t"] = rng.integers(2, size=rows)
    for i in range(count):
        y = rng.normal(x @ rng.normal(size=10) / 2 + np.abs(x[:, i % 10]) + 0.2 * frame["t"])
        made[f"y{i}"] = (y, 1 * (y > 1), np.exp(y / 3) * (rng.random(rows) < 0.3))[i % 3]
    return frame.assign(**made), list(made)


def levels(rows=40_000, count=4_000):
    """Three categories, whose levels raise both the treatment and the outcome. The ATE is 1."""
    return _levels_world(rows, count)[0]


def levels_noise():
    """The error of a doubly robust estimate there that knows both true models."""
    frame, mean, chance = _levels_world(40_000, 4_000)
    return np.mean((frame["t"] - chance) / (chance * (1 - chance)) * (frame["y"] - mean))


def _levels_world(rows, count):
    rng = np.random.default_rng(3)
    x, codes = rng.normal(size=(5, rows)), rng.integers(count, size=(3, rows))
    traits = np.take_along_axis(rng.normal(size=(3, count)), codes, axis=1).sum(axis=0)
    chance = expit(0.5 * x[0] + 0.4 * (x[1] > 0.3) + 0.3 * traits - 0.2)
    t = rng.binomial(1, chance)
    mean = x[0] + np.sqrt(np.abs(x[1])) + 0.5 * x[2] * x[3] + 0.5 * traits + t * (1 + 0.5 * x[0])
    frame = pd.DataFrame(x.T, columns=[f"x{i}" for i in range(len(x))])
    for name, own in zip(("shop", "product", "town"), codes, strict=True):
        frame[name] = pd.Categorical([f"{name} {code}" for code in own])
    return frame.assign(t=t, y=rng.normal(mean)), mean, chance


def acic():
    """causallib's ten ACIC 2016 instances, each with its rows' true effects."""
    for x, world in _acic_worlds():
        frame = x.assign(t=world["z"], y=world["y1"].where(world["z"] == 1, world["y0"]))
        yield frame, (world["mu1"] - world["mu0"]).to_numpy()


def acic_floors():
    """Each instance's interval width, given the true untreated means and equal control weights.

    Neither estimating those means nor weighting the controls can lower the variance.
    """
    for _, world in _acic_worlds():
        gains = (world["y1"].where(world["z"] == 1, world["y0"]) - world["mu0"]).groupby(world["z"])
        yield 2 * 1.96 * np.sqrt((gains.var() / gains.size()).sum())


def _acic_worlds():
    folder = Path(find_spec("causallib").origin).parent / "datasets/data/acic_challenge_2016"
    x = pd.read_csv(folder / "x.csv")
    return ((x, pd.read_csv(folder / f"zymu_{instance}.csv")) for instance in range(1, 11))
