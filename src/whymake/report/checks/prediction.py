"""How well the models predict, and from what."""

from collections.abc import Iterator
from math import isfinite, nan
from statistics import NormalDist

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from whymake.report.blocks import Block, Details, Grid, Plot, Text, View, shows
from whymake.report.figures.style import CONTROL, GRID, MUTED, panels
from whymake.report.reading import fixed
from whymake.report.wording import opening
from whymake.spec.findings import Findings
from whymake.spec.level import confidence, tails

_MODELS = {"outcome": "Outcome model", "propensity": "Treatment model"}
_MEANINGS = {
    "outcome": "A better one narrows the answer's interval.",
    "propensity": "Near perfect, it would be a sign of poor overlap.",
}
_MEASURES = {
    "r2": ("R²", "Share of the variance that is predicted"),
    "rmse": ("RMSE", "Root mean squared error"),
    "mae": ("MAE", "Mean absolute error"),
    "auc": ("AUC", "Chance of ranking a yes above a no; 0.5 is guessing"),
    "brier": ("Brier score", "Mean squared error of the predicted chance"),
    "accuracy": ("Accuracy", "Share classed rightly"),
    "precision": ("Precision", "Of those predicted yes, the share that are"),
    "recall": ("Recall", "Of those that are yes, the share predicted so"),
    "f_score": ("F-score", "Harmonic mean of precision and recall"),
}


@shows("fit")
def fit(view: View, scores: pd.DataFrame) -> Iterator[Block]:
    targets = {name: view.findings.where(target=name) for name in sorted(set(scores["target"]))}
    if told := [said for name, found in targets.items() if (said := _told(name, found["fit"]))]:
        key = ["An AUC of 0.5 is guessing, and 1 is perfect."] * ("AUC" in "".join(told))
        yield Text(" ".join([f"These scores are on held-out {view.noun.plural}.", *told, *key]))
    if view.settings.report.full:
        yield from _in_full(view, targets)


def _told(target: str, scores: pd.DataFrame) -> str:
    values = scores.set_index("measure")["value"]
    model = f"The {_MODELS[target].lower()}"
    if isfinite(auc := values.get("auc", nan)):
        said = f"{model} has an AUC of {auc:.2f}."
    elif isfinite(r2 := values.get("r2", nan)):
        said = f"{model} explains {max(r2, 0):.0%} of the variance (R²)."
    else:
        return ""
    return f"{said} {_MEANINGS[target]}"


def _in_full(view: View, targets: dict[str, Findings]) -> Iterator[Block]:
    figure, grid = panels(len(targets))
    for axes, (name, found) in zip(grid, targets.items(), strict=True):
        _actual_against_predicted(axes, found)
        axes.set_title(_MODELS[name])
    caption = (
        f"{opening(view.noun.plural)} are grouped by their prediction. Dots are their means with "
        f"{confidence()} intervals, and should lie on the diagonal."
    )
    if any("confusion" not in found for found in targets.values()):
        caption += f" The grey band is the spread of single {view.noun.plural}."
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
    return Grid.of(table, f"Counts, predicted “{yes}” if the chance is over {cut:.1%}.")


@shows("importance")
def importance(view: View, rows: pd.DataFrame) -> Iterator[Block]:
    if not view.settings.report.full:
        return
    table = {
        "Variable": "`" + rows["variable"] + "`",
        "Loss of R² when shuffled": fixed(rows["importance"]),
        "Standardised coefficient": fixed(rows["coefficient"]),
    }
    yield Grid.of(
        table,
        "Predictive, not causal. Permutation importance is how much held-out R² a flexible model "
        "loses when the variable is shuffled. A coefficient is in standard deviations of the "
        "outcome per standard deviation of the variable.",
    )
