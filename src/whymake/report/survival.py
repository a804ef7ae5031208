"""A time to an event: the curves, both measures, follow-up, and what censoring could hide."""

from collections.abc import Iterator
from math import ceil, isfinite

import pandas as pd
from matplotlib.axes import Axes

from whymake.report.blocks import Block, Facts, Grid, Heading, Plot, Text, View, shows
from whymake.report.figures.lettering import width
from whymake.report.figures.style import CONTROL, INK, TREATED, WIDTH, panels
from whymake.report.reading import finding, label, own_row, percent
from whymake.report.scale import Scale, exact
from whymake.report.wording import opening, short, whose
from whymake.spec.checks import (
    CENSORING_WEIGHTS,
    DEPENDENT_CENSORING,
    FEW_EVENTS,
    FOLLOW_UP,
)
from whymake.spec.level import confidence
from whymake.spec.outcomes import RESTRICTED_MEAN, RISK
from whymake.spec.settings.outcomes import Outcome
from whymake.spec.words import count, number

_COLOURS = {False: CONTROL, True: TREATED}


@shows("follow_up")
def section(view: View, table: pd.DataFrame) -> Iterator[Block]:
    yield from _curves(view)
    yield from _measures(view)
    yield Heading("Follow-up and losses")
    yield _follow_up(view, table)
    yield from finding(view, FOLLOW_UP, FEW_EVENTS, CENSORING_WEIGHTS)
    if "censoring_shifts" in view.findings:
        yield Heading("What censoring could hide")
        yield Text(
            f"The answer assumes that censored {view.noun.plural} fare like similar ones that "
            "stayed. The data cannot confirm that."
        )
        yield from finding(view, DEPENDENT_CENSORING)
    yield from _hazard_ratios(view)


def _outcome(view: View) -> Outcome:
    return view.settings.outcomes[view.primary.outcome]


def _arm(view: View, treated: object) -> str:
    name = view.primary.compared.names[bool(treated)]
    return f"{'Treated' if treated else 'Control'} ({short(name, 20)})"


def _of_primary(view: View, name: str) -> pd.DataFrame:
    estimator = view.primary.estimator
    adjustment = own_row(view.findings, estimator)["adjustment"]
    return view.findings.where(estimator=estimator, adjustment=adjustment)[name]


def _curves(view: View) -> Iterator[Block]:
    answer, outcome = view.primary, _outcome(view)
    tables = {"Unadjusted": view.findings["unadjusted_curves"]}
    if answer.adjusted_for and len(own := _of_primary(view, "survival_curves")):
        tables = {"Adjusted": own, **tables}
    size, ratios = len(tables), {"height_ratios": [5, 1]}
    figure, axes = panels(2 * size, size, 2.0, sharex=True, sharey="row", gridspec_kw=ratios)
    for plot, (title, table) in zip(axes, tables.items(), strict=False):
        for treated, curve in table.groupby("treated"):
            time, colour = curve["time"], _COLOURS[bool(treated)]
            # Whole times are tied, so the curve steps. Otherwise the grid only samples it.
            tied = (time % 1 == 0).all() and time.diff().median() <= 1
            ends = 100 * curve["ci_low"], 100 * curve["ci_high"]
            plot.fill_between(time, *ends, step="post" if tied else None, fc=colour, alpha=0.18)
            style, name = "steps-post" if tied else "default", _arm(view, treated)
            plot.plot(time, 100 * curve["risk"], color=colour, drawstyle=style, label=name)
        plot.set(title=title, xlabel=short(outcome.time, 40))
        plot.tick_params(labelbottom=True)
        plot.grid(axis="y")
    axes[0].set(ylabel=f"Risk of {short(label(view, answer.outcome), 30)}, %", ylim=(0, None))
    axes[0].legend(loc="upper left")
    for strip in axes[size:]:
        strip.set_axis_off()
    _at_risk(axes[-1], view.findings["at_risk"])
    method = "Aalen–Johansen" if outcome.competing else "Kaplan–Meier"
    caption = f"The share that has had the event by each time, with pointwise {confidence()} bands."
    if size > 1:
        caption += f" The adjusted curves are the primary method's, {_whose(view)}."
    caption += f" The unadjusted ones are {method} estimates."
    if answer.verdict == "unreliable":
        caption += " The study failed a check, so no curve here is the answer."
    yield Plot(figure, "survival curves", caption)


def _whose(view: View) -> str:
    return whose(view.primary.estimand, view.settings)


def _at_risk(axes: Axes, table: pd.DataFrame) -> None:
    times = table["time"].unique()
    # As many times as there is room for, across half of the figure.
    fit = int(0.4 * WIDTH / (width(f"{table['rows'].max():,}") + 6))
    table = table[table["time"].isin(shown := times[:: ceil(len(times) / fit)])]
    axes.set_xticks(shown)
    axes.set(xlim=(-0.06 * times[-1], 1.06 * times[-1]), ylim=(-0.5, 1.5))
    axes.set_title("Number at risk", fontweight="normal", color=INK)
    for treated, time, rows in table[["treated", "time", "rows"]].itertuples(False, None):
        axes.text(
            time,
            1 - treated,
            f"{rows:,}",
            color=_COLOURS[treated],
            ha="center",
            va="center",
        )


def _measures(view: View) -> Iterator[Block]:
    answer, outcome = view.primary, _outcome(view)
    table = _of_primary(view, "survival_measures").set_index("measure")
    if table.empty or not outcome.horizon:
        return
    # The checks may have widened the answer's own interval since.
    ends, own = ["estimate", "ci_low", "ci_high"], view.findings.where(estimator=answer.estimator)
    final = _of_primary(view, "differences" if outcome.relative else "estimates")
    table.loc[outcome.measure, ends] = final[ends].to_numpy(float)[0]
    for row in own["ratios"].query("measure == 'risk_ratio'").dropna(subset=ends)[ends].to_numpy():
        table.loc["risk_ratio", ends] = row
    units = view.settings.report.units.get(answer.outcome, "")
    horizon = f"{exact(outcome.horizon)} {units or f'(`{outcome.time}`)'}"
    scales = {
        "risk": (f"Risk within {horizon}", Scale(RISK)),
        "rmst": (f"Time free of the event, out of {horizon}", Scale(RESTRICTED_MEAN, units)),
    }
    lines = [
        {
            "Measure": title + " (the answer)" * (name == outcome.measure),
            _arm(view, False): scale.level(table["untreated_mean"][name]),
            _arm(view, True): scale.level(table["treated_mean"][name]),
            "Difference": scale.estimate(*table.loc[name][ends]) + scale.symbol,
        }
        for name, (title, scale) in scales.items()
    ]
    caption = (
        f"Estimates {_whose(view)}, with {confidence()} intervals. The second line is the "
        "restricted mean survival time: the average wait for the event, counted up to the horizon."
    )
    if outcome.competing:
        caption += (
            f" Risks are cumulative incidences: after `{outcome.competing}`, the event can no "
            "longer happen, and no time is lost to it."
        )
    yield Grid.of(lines, caption)
    if isfinite(table["estimate"]["risk_ratio"]):
        yield Facts({f"Risk ratio at {horizon}": Scale().estimate(*table.loc["risk_ratio"][ends])})


def _follow_up(view: View, table: pd.DataFrame) -> Grid:
    outcome = _outcome(view)

    def counts(column: str) -> list[str]:
        pairs = zip(table[column], table["rows"], strict=True)
        return [f"{rows:,} ({rows / total:.1%})" for rows, total in pairs]

    lines = {
        opening(view.noun.plural): table["rows"].map("{:,}".format),
        "Had the event by the horizon": counts("events"),
        **({f"Ended in `{outcome.competing}`": counts("competing")} if outcome.competing else {}),
        "Censored before the horizon": counts("censored"),
        "At risk at the horizon": counts("at_horizon"),
        "Chance of being followed to the horizon": percent(table["followed"], 0),
        "Median follow-up": [number(m) if isfinite(m) else "–" for m in table["median_follow_up"]],
    }
    cells = {
        _arm(view, treated): [list(line)[index] for line in lines.values()]
        for index, treated in enumerate(table["treated"])
    }
    caption = (
        "An event on the horizon itself counts as at risk there too. The last two lines are "
        "reverse Kaplan–Meier estimates: how long follow-up would last if no event ended it."
    )
    return Grid.of({"": list(lines), **cells}, caption)


@shows("hazard_ratios")
def _hazard_ratios(view: View, table: pd.DataFrame) -> Iterator[Block]:
    yield Heading("Cox hazard ratio")
    names = table["adjusted"].map({False: "Unadjusted", True: "Given the covariates"})
    yield Facts(dict(zip(names, Scale().estimates(table), strict=True)))
    words = [
        "This is not the answer, and no check vouches for it. It is the ratio of the arms' event "
        "rates among those that are still at risk, averaged over all follow-up "
        f"({count(int(table['events'].iloc[0]), 'event')}), with a robust {confidence()} interval. "
        "It is no risk ratio, and where the hazards are not proportional it depends on how long "
        f"{view.noun.plural} were followed."
    ]
    if competing := _outcome(view).competing:
        words.append(f"It is cause-specific: `{competing}` counts as censoring.")
    if "imputed" in view.findings:
        words.append("It uses the first imputation alone.")
    yield Text(" ".join(words), "small")
