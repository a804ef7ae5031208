"""One series: coverage, width and CPU time beside pycausalimpact, on the same draws.

whymake finds the seasons for itself, and its time includes its gates and self-test. CausalImpact
is told the true seasons and their harmonics. It runs with its default local level, whose variance
it fits as its manual advises, and again with a linear trend added to its controls.
"""

import argparse
import time
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from causalimpact import CausalImpact
from statsmodels.tsa.statespace.mlemodel import MLEResults

from benchmarks._rough.one_series import CASES
from benchmarks._shared import gated, percent, repeat, show

WEEK, YEAR_OF_WEEKS = {"period": 7, "harmonics": 3}, {"period": 52.18, "harmonics": 2}
SEASONS = {
    "series_weekly": [YEAR_OF_WEEKS],
    "series_daily": [WEEK, {"period": 365.25, "harmonics": 2}],
    "series_monthly": [{"period": 12, "harmonics": 2}],
    "series_persistent": [YEAR_OF_WEEKS],
    "series_drifting": [YEAR_OF_WEEKS],
    "series_random_walk": [],
    "series_controls": [],
    "series_growing": [{"period": 12, "harmonics": 6}],
}
_FORECAST = MLEResults.get_forecast


def ours(frame, settings, name):
    (found,) = gated(frame, settings)
    answer = found.answers[0]
    return answer.ci_low, answer.ci_high, answer.verdict == "unreliable"


def causal_impact(frame, settings, name):
    data, past = frame[["y", *settings["covariates"]]], int((frame["t"] == 0).sum())
    # It passes `alpha` to a call that used to ignore it, and that statsmodels now refuses.
    lenient = patch.object(
        MLEResults, "get_forecast", lambda self, alpha, **given: _FORECAST(self, **given)
    )
    with lenient, warnings.catch_warnings(action="ignore"):
        spans = [0, past - 1], [past, len(data) - 1]
        found = CausalImpact(data, *spans, nseasons=SEASONS[name], prior_level_sd=None)
    average = found.summary_data["average"]
    return average["abs_effect_lower"], average["abs_effect_upper"], False


def with_trend(frame, settings, name):
    covariates = [*settings["covariates"], "trend"]
    return causal_impact(
        frame.assign(trend=np.arange(len(frame))), {"covariates": covariates}, name
    )


METHODS = {"whymake": ours, "CausalImpact": causal_impact, "CausalImpact, trend": with_trend}


def compare(name, seed):
    frame, settings, truth = CASES[name].draw(np.random.default_rng([seed, *name.encode()]))
    np.random.seed(seed)  # noqa: NPY002 (CausalImpact takes no generator)
    rows = []
    for method, run in METHODS.items():
        start = time.process_time()
        low, high, vetoed = run(frame, {"seed": seed, **settings}, name)
        seconds = time.process_time() - start
        rows.append((name, method, low <= truth <= high, vetoed, high - low, seconds))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SEASONS), help="cases; left out, all")
    parser.add_argument("--draws", type=int, default=100)
    given = parser.parse_args()
    draws = repeat(compare, [(name, seed) for name in given.names for seed in range(given.draws)])
    columns = ["case", "method", "covered", "vetoed", "width", "seconds"]
    table = pd.DataFrame([row for rows in draws for row in rows], columns=columns)
    show(
        ["Case", "Method", "Covered (%)", "Vetoed (%)", "Median width", "Median CPU seconds"],
        (
            (
                f"`{name}`",
                method,
                percent(own["covered"]),
                percent(own["vetoed"]),
                f"{own['width'].median():.3g}",
                f"{own['seconds'].median():.2f}",
            )
            for (name, method), own in table.groupby(["case", "method"], sort=False)
        ),
    )


if __name__ == "__main__":
    main()
