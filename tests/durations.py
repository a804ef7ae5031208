"""Simulated times to an event, and short ways to ask about them."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import whymake
from whymake.spec.errors import UnreliableWarning

HORIZON = 1.5


def follow_up(n=600, seed=0, *, ties=False, competing=0.0, selective=0.0, lost=0.4, rate=0.5):
    """`x` drives the treatment and the event and, if `selective`, censoring among the treated."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    t = (rng.random(n) < expit(0.5 * x)).astype(int)
    rates = [rate * np.exp(0.8 * x - 0.5 * t), competing * np.exp(z / 2), np.exp(selective * x * t)]
    times = rng.exponential(size=(3, n)) / (np.array(rates) * [[1], [1], [lost]] + 1e-12)
    if ties:
        times = np.floor(times * 4) / 4  # Some are at 0, and some on the horizon.
    ending = times.argmin(axis=0)
    ends = {"event": 1 * (ending == 0), "other": 1 * (ending == 1)}
    return pd.DataFrame({"x": x, "z": z, "t": t, "time": times.min(axis=0), **ends})


def true_risks(x, weights=None):
    hazards = (HORIZON * 0.5 * np.exp(0.8 * x - 0.5 * t) for t in (0, 1))
    return [np.average(-np.expm1(-hazard), weights=weights) for hazard in hazards]


def defined(**outcome):
    return {"y": {"time": "time", "event": "event", "horizon": HORIZON} | outcome}


def ask(frame, estimator="naive", confounders=(), outcome=None, **given):
    given = {"checks": {"self_test": False}, "learners": {"repeats": 1, "folds": 3}} | given
    with warnings.catch_warnings(action="ignore", category=UnreliableWarning):
        return whymake.estimate(
            frame,
            **{"treatment": "t", "outcome": "y", "outcomes": defined(**outcome or {})} | given,
            confounders=confounders,
            estimator=estimator,
        )


def study(frame, outcome=None, question=None, **given):
    usual = {
        "question": {"treatment": "t", "outcome": "y", **(question or {})},
        "outcomes": defined(**outcome or {}),
        "confounders": ["x"],
        "estimators": ["aipw"],
        "learners": {"repeats": 1, "folds": 2},
        "checks": {"self_test": False, "repetitions": 0},
    }
    return whymake.run(frame, **usual | given)
