"""How each method does on simulated outcomes with a known effect."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from whymake.report.blocks import Block, Grid, View
from whymake.report.checks.common import finding, methods, percent, statuses
from whymake.spec.words import number


def calibration(view: View) -> Iterator[Block]:
    if (rows := view.findings["calibration"]).empty:
        yield from finding(view, "calibration")
        return
    scale, runs = view.scale, int(rows["repetitions"].iloc[0])
    errors = zip(rows["bias"] * scale.factor, rows["bias_error"] * scale.factor, strict=True)
    table = {
        "Method": methods(rows),
        "Bias": [f"{number(bias, 2)} ± {number(error, 1)}" for bias, error in errors],
        "Typical error": rows["rmse"] * scale.factor,
        "Interval width": rows["width"] * scale.factor,
        "Coverage": percent(rows["coverage"], 0),
        "Power": percent(rows["power"], 0),
        "Status": statuses(view, rows, "calibration"),
    }
    yield Grid(
        pd.DataFrame(table),
        f"The true effect was {scale.amount(rows['truth'].iloc[0])} in {runs:,} simulated studies. "
        "The bias is the mean error, with the simulation's standard error. "
        f"Coverage is how often the 95% interval held it, give or take "
        f"{100 * np.sqrt(0.95 * 0.05 / runs):.0f} points. Power is how often the interval lay "
        "wholly on the true side of the threshold. The simulation has no hidden confounder.",
    )
