"""The structural causal model: its arrows, its mechanisms, and the data behind them."""

from collections.abc import Iterator
from math import isfinite

import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Text, View
from whymake.report.figures.drawing import draw
from whymake.report.scenarios.pairs import pair_plot
from whymake.spec.words import count

_MECHANISMS = {"empirical": "As observed", "lag": "An earlier value"}


def section(view: View) -> Iterator[Block]:
    """For the whole run."""
    if "mechanisms" not in view.findings:
        return
    edges, method = view.findings["model_edges"], view.findings["model"].iloc[0]
    signs = ("+" if slope > 0 else "−" if slope < 0 else "" for slope in edges["slope"])
    pairs = zip(signs, edges["strength"], strict=True)
    labels = [f"{sign}{value:.2f}" if isfinite(value) else "" for sign, value in pairs]
    yield draw(
        view.findings["model_nodes"],
        edges.assign(label=labels),
        "strength of the arrows",
        "An arrow's strength is how many standard deviations its effect moves for one of its "
        "cause, with the other causes held fixed. Its sign is that of the mean slope. Treatments "
        "are what scenarios change.",
    )
    yield Details("Each arrow's strength and slope", [_arrows(edges)])
    yield _mechanisms(view)
    yield Text(
        f"The mechanisms are fitted to {count(int(method['rows']), 'row')}. For the intervals they "
        f"are chosen and fitted again {view.settings.model.resamples:,} times, with random weights "
        f"on {method['resampled']}.",
        "small",
    )
    yield pair_plot(view.findings["model_bins"], view.findings["model_pairs"])


def _arrows(edges: pd.DataFrame) -> Grid:
    names = {"source": "Cause", "target": "Effect", "strength": "Strength", "slope": "Slope"}
    return Grid(
        edges.loc[edges["kind"] == "arrow", list(names)].rename(columns=names),
        "The slope is the mean change for one more unit of the cause. A category has none, and an "
        "arrow that the data cannot single out has neither figure.",
    )


def _mechanisms(view: View) -> Grid:
    table, checks = view.findings["mechanisms"], view.findings["checks"]
    noise = checks[checks["check"] == "noise_independence"].set_index("outcome")["status"]
    noisy = table["variable"].where(table["mechanism"] != "deterministic")
    shapes = table["shape"].mask(
        ~table["chosen"] & (table["shape"] != ""), table["shape"] + " (as set)"
    )
    frame = {
        "Variable": table["variable"],
        "Type": table["type"].str.capitalize(),
        "Mechanism": table["mechanism"].replace(_MECHANISMS).str.capitalize(),
        "Shape": shapes.str.capitalize().replace("", "–"),
        "Held-out fit": table["fit"].map("{:.3f}".format, "ignore"),
        "If linear": table["linear_fit"].map("{:.3f}".format, "ignore"),
        "Status": noisy.map(noise),
    }
    return Grid(
        pd.DataFrame(frame),
        "The fit is R² on held-out rows, on the mechanism's own scale, or else the share of "
        "deviance removed. For “zero or”, it and the shape are those of whether a row is zero. The "
        "status is that of the test that the noise is independent of the causes.",
    )
