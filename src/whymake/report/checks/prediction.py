"""How well the models predict, and from what."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from whymake.report.blocks import Block, Details, Grid, Plot, View, shows
from whymake.report.figures.style import CONTROL, GRID, MUTED, panels
from whymake.report.reading import fixed
from whymake.spec.findings import Findings
from whymake.spec.level import confidence, tails

_MODELS = {"outcome": "Outcome model", "propensity": "Treatment model"}
_MEASURES = {
    "r2": ("R²", "Share of the variance that is predicted"),
    "rmse": ("RMSE", "Root mean squared error"),
    "mae": ("MAE", "Mean absolute error"),
    "auc": ("AUC", "Chance of ranking a yes above a no; 0.5 is guessing"),
    "brier": ("Brier score", "Mean squared error of the predicted chance"),
    "accuracy": ("Accuracy", "Share of rows that are classed rightly"),
    "precision": ("Precision", "Of the rows predicted yes, the share that are"),
    "recall": ("Recall", "Of the rows that are yes, the share predicted so"),
    "f_score": ("F-score", "Harmonic mean of precision and recall"),
}


@shows("fit")
def fit(view: View, scores: pd.DataFrame) -> Iterator[Block]:
    targets = {name: view.findings.where(target=name) for name in sorted(set(scores["target"]))}
    figure, grid = panels(len(targets))
    for axes, (name, found) in zip(grid, targets.items(), strict=True):
        _actual_against_predicted(axes, found)
        axes.set_title(_MODELS[name])
    caption = (
        "Rows are grouped by their prediction. Dots are the groups' actual means with "
        f"{confidence()} intervals, and should lie on the diagonal."
    )
    if any("confusion" not in found for found in targets.values()):
        caption += " The grey band is the spread of single rows."
    caption += " A better outcome model narrows the answer's interval."
    if "propensity" in targets:
        caption += " A treatment model that predicts nearly perfectly is a sign of poor overlap."
    yield Plot(figure, "held_out_fit", caption)
    for name, found in targets.items():
        matrix = [_confusion(found["confusion"], name)] if "confusion" in found else []
        yield Details(f"{_MODELS[name]} in figures", [_scores(found["fit"]), *matrix])


def _scores(scores: pd.DataFrame) -> Grid:
    values = scores.set_index("measure")["value"]
    lines = [(title, values[m], words) for m, (title, words) in _MEASURES.items() if m in values]
    return Grid(pd.DataFrame(lines, columns=["Measure", "Value", "Meaning"]))


def _actual_against_predicted(axes: Axes, found: Findings) -> None:
    bins = found["fit_bins"]
    x, y, rate = bins["predicted"], bins["actual"], "confusion" in found
    if not rate:
        axes.fill_between(x, y - bins["spread"], y + bins["spread"], color=GRID, linewidth=0)
    margins = NormalDist().inv_cdf(tails()[1]) * bins["se"]
    axes.errorbar(x, y, margins, fmt="o", color=CONTROL, markersize=3.5, linewidth=1)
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
    return Grid.of(table, f"Rows, predicted “{yes}” if the chance is over {cut:.1%}.")


@shows("importance")
def importance(view: View, rows: pd.DataFrame) -> Iterator[Block]:
    table = {
        "Variable": "`" + rows["variable"] + "`",
        "Loss of R² when shuffled": fixed(rows["importance"]),
        "Standardised coefficient": fixed(rows["coefficient"]),
    }
    yield Grid.of(
        table,
        "Predictive, not causal. The loss is that of a flexible model on held-out rows, and tops 1 "
        "when the shuffled model does far worse than the mean. A coefficient is in standard "
        "deviations of the outcome per standard deviation of the variable, and a category of "
        f"several levels has none. From {rows['rows'].iloc[0]:,} rows.",
    )
