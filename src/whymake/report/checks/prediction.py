"""How well the models predict, and from what."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from whymake.report.blocks import Block, Details, Grid, Plot, View
from whymake.report.checks.common import fixed
from whymake.report.figures.style import CONTROL, GRID, MUTED, panels
from whymake.spec.results import Findings

_MODELS = {"outcome": "Outcome model", "propensity": "Treatment model"}
_MEASURES = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f_score": "F-score",
    "auc": "AUC",
    "brier": "Brier score",
}


def fit(view: View) -> Iterator[Block]:
    if (scores := view.findings["fit"]).empty:
        return
    table = scores.pivot(index="target", columns="measure", values="value")
    table = table[[name for name in _MEASURES if name in table]].rename(columns=_MEASURES)
    yield Grid(
        table.rename(index=_MODELS).rename_axis(index="Model", columns=None).reset_index(),
        "A better outcome model narrows the interval. A treatment model need not predict well: "
        "one that predicts nearly perfectly is a sign of poor overlap.",
    )
    targets = {name: view.findings.where(target=name) for name in table.index}
    figure, grid = panels(len(targets))
    for axes, (name, found) in zip(grid, targets.items(), strict=True):
        _actual_against_predicted(axes, found)
        axes.set_title(_MODELS[name])
    caption = (
        "Rows are grouped by their prediction. Dots are the groups' actual means with 95% "
        "intervals, and should lie on the diagonal. A grey band is the spread of single rows."
    )
    yield Plot(figure, "held_out_fit", caption)
    matrices = [_confusion(f["confusion"], n) for n, f in targets.items() if "confusion" in f]
    if matrices:
        yield Details("Confusion matrices", matrices)


def _actual_against_predicted(axes: Axes, found: Findings) -> None:
    bins = found["fit_bins"]
    x, y, rate = bins["predicted"], bins["actual"], "confusion" in found
    if not rate:
        axes.fill_between(x, y - bins["spread"], y + bins["spread"], color=GRID, linewidth=0)
    axes.errorbar(x, y, 1.96 * bins["se"], fmt="o", color=CONTROL, markersize=3.5, linewidth=1)
    axes.axline((x.mean(), x.mean()), slope=1, color=MUTED, linewidth=0.8)
    axes.set(xlabel="Predicted" + " chance" * rate, ylabel="Actual" + " share" * rate)


def _confusion(cells: pd.DataFrame, target: str) -> Grid:
    counts = cells["rows"].to_numpy().reshape(2, 2).round().astype(int)
    counts = np.vstack([counts, counts.sum(axis=0)])
    no, yes = ("no", "yes") if target == "outcome" else ("control", "treated")
    table = {
        "Actual": [no, yes, "All"],
        f"Predicted {no}": counts[:, 0],
        f"Predicted {yes}": counts[:, 1],
        "All": counts.sum(axis=1),
    }
    cut = cells["cut"].iloc[0]
    return Grid(pd.DataFrame(table), f"{_MODELS[target]}, predicting “{yes}” above {cut:.1%}.")


def importance(view: View) -> Iterator[Block]:
    if (rows := view.findings["importance"]).empty:
        return
    table = {
        "Variable": "`" + rows["variable"] + "`",
        "Loss of R² when shuffled": fixed(rows["importance"]),
        "Standardised coefficient": fixed(rows["coefficient"]),
    }
    yield Grid(
        pd.DataFrame(table),
        "Predictive, not causal. The loss is that of a flexible model on held-out rows. A "
        "coefficient is in standard deviations of the outcome per standard deviation of the "
        f"variable, and a category of several levels has none. From {rows['rows'].iloc[0]:,} rows.",
    )
