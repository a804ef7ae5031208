"""The posterior, the priors, and whether the sampler and the model can be trusted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from whymake.report.blocks import Block, Details, Grid, Plot, Text, View, shows
from whymake.report.figures.plots import threshold_line
from whymake.report.figures.style import CONTROL, INK, MUTED, canvas, panels
from whymake.report.headline import the_threshold
from whymake.report.reading import vetoes, warnings
from whymake.report.scale import Scale, chance
from whymake.report.wording import short
from whymake.spec.checks import CONVERGENCE
from whymake.spec.level import confidence
from whymake.spec.outcomes import BINARY
from whymake.spec.results import Answer
from whymake.spec.words import count

_TRACED_DRAWS, _RANK_BINS = 400, 20
_PARAMETERS = {
    "Intercept": "`Intercept` is the model's level at the average of every variable.",
    "sigma": "`sigma` is the spread of the noise.",
}
_DIAGNOSTICS = (
    "R-hat is close to 1 when the chains agree. ESS, the effective sample size, is the number of "
    "independent draws that they are worth."
)


@shows("draws")
def section(view: View, draws: pd.DataFrame) -> Iterator[Block]:
    findings, answer = view.findings, view.primary
    effect = draws[draws["parameter"] == "effect"].pivot(
        index="draw", columns="chain", values="value"
    )
    effect = effect.to_numpy() * view.scale.factor
    if view.scale.relative:
        effect = effect / findings["means"]["untreated"].iloc[0]
    if "exceedance" in findings and vetoes(findings, "bayes").empty:
        yield Text(
            "If the model and its priors are right, and no confounder is missing, the probability "
            f"that the effect exceeds {the_threshold(answer, view.settings)} is "
            f"{chance(findings['exceedance']['probability'].iloc[0], 1)}."
        )
        yield _posterior(effect.ravel(), answer, view.scale)
    yield from warnings(view, CONVERGENCE)
    sampler = findings["sampler"][["chains", "draws", "tune", "divergences"]]
    chains, kept, tune, divergences = map(int, sampler.iloc[0])
    run = (
        f"{chains} chains of {kept:,} draws, after {tune:,} warm-up steps, with "
        f"{count(divergences, 'divergence')} (steps at which the sampler went astray)."
    )
    diagnostics: list[Block] = [Text(run), _summary(findings["posterior"]), _chains(effect)]
    if "predictive" in findings:
        diagnostics.append(_predictive(findings["predictive"], answer))
    yield Details("Priors, convergence and predictive checks", diagnostics)


def _posterior(effect: np.ndarray, answer: Answer, scale: Scale) -> Plot:
    threshold = answer.threshold * scale.factor
    density, edges = np.histogram(effect, 50, density=True)
    figure, axes = canvas(1.7)
    axes.stairs(density, edges, fill=True, color=MUTED, alpha=0.45)
    if threshold < edges[-1]:
        axes.stairs(density, edges.clip(threshold), fill=True, color=CONTROL)
    label = f"Threshold {scale.threshold(answer.threshold)}"
    threshold_line(axes, threshold, upright=True, label=label)
    axes.set(xlabel=scale.axis, yticks=[])
    axes.spines["left"].set_visible(False)
    axes.use_sticky_edges = False
    axes.set_ylim(0, 1.25 * density.max())
    axes.legend(loc="upper right")
    return Plot(
        figure,
        "posterior",
        "The posterior: how plausible the model finds each effect. Blue is above the threshold.",
    )


def _summary(posterior: pd.DataFrame) -> Grid:
    effect = posterior["parameter"] == "effect"
    # In a linear model the effect is the treatment's coefficient, which has its own line.
    repeated = (
        np.isclose(posterior.loc[effect, "mean"].iloc[0], posterior["mean"], 1e-9, 0).sum() > 1
    )
    posterior = posterior[~(effect & repeated)]
    table = {
        "Parameter": posterior["parameter"].replace({"effect": "Effect"}),
        "Prior": posterior["prior"],
        f"Mean ({confidence()} interval)": Scale().estimates(posterior, "mean"),
        "R\N{NON-BREAKING HYPHEN}hat": posterior["r_hat"].map("{:.3f}".format),
        "ESS": posterior[["ess_bulk", "ess_tail"]].min(axis=1).round(),
    }
    meanings = [text for name, text in _PARAMETERS.items() if name in set(posterior["parameter"])]
    return Grid.of(table, " ".join([*meanings, _DIAGNOSTICS]))


def _chains(effect: np.ndarray) -> Plot:
    """From one column of draws to a chain."""
    length, chains = effect.shape
    figure, (trace, ranks) = panels(2, height=1.9)
    kept = np.arange(0, length, max(length // _TRACED_DRAWS, 1))
    trace.plot(kept, effect[kept], linewidth=0.5, alpha=0.75)
    trace.set(title="Trace", xlabel="Draw", ylabel="Effect")
    trace.locator_params(nbins=5)
    rank = effect.argsort(axis=None).argsort().reshape(effect.shape) / effect.size * 100
    edges = np.linspace(0, 100, _RANK_BINS + 1)
    for chain in range(chains):
        share = np.histogram(rank[:, chain], edges)[0] / length * _RANK_BINS
        base = chain + 0.7
        ranks.stairs(base + 0.6 * share, edges, baseline=base, fill=True, color=f"C{chain}")
    ranks.hlines(np.arange(chains) + 1.3, 0, 100, INK, ":", linewidth=0.7)
    ranks.set(title="Ranks", xlabel="Percentile among all draws", ylabel="Chain")
    ranks.locator_params(axis="y", integer=True)
    return Plot(
        figure,
        "chains",
        "Healthy chains cover the same band with no drift (left), and each holds an even share "
        "of every rank, marked by the dotted lines (right).",
    )


def _predictive(table: pd.DataFrame, answer: Answer) -> Plot:
    kinds = list(table.groupby("kind", sort=False))
    figure, grid = panels(len(kinds), height=2.0)
    for axes, (kind, rows) in zip(grid, kinds, strict=True):
        (_shares if answer.kind == BINARY else _densities)(axes, rows, short(answer.outcome))
        axes.set_title(f"Simulated from the {kind}")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return Plot(
        figure,
        "predictive checks",
        "Data simulated from the priors should allow the observed outcomes, if only loosely. "
        "Data simulated from the posterior should follow them closely.",
    )


def _densities(axes: Axes, rows: pd.DataFrame, outcome: str) -> None:
    band = (rows["x"], rows["low"], rows["high"])
    axes.fill_between(*band, color=CONTROL, alpha=0.3, linewidth=0, label="90% of simulations")
    axes.plot(rows["x"], rows["observed"], color=INK, label="Observed")
    axes.set(xlabel=outcome, ylabel="Density", yticks=[])


def _shares(axes: Axes, rows: pd.DataFrame, outcome: str) -> None:
    band = (rows["x"], 100 * rows["low"], 100 * rows["high"])
    axes.vlines(*band, color=CONTROL, alpha=0.3, linewidth=14, label="90% of simulations")
    axes.plot(rows["x"], 100 * rows["observed"], "o", color=INK, label="Observed")
    axes.set_xticks([0, 1], ["Control", "Treated"])
    axes.set(xlim=(-0.6, 1.6), ylabel=f"{outcome} (%)")
