"""The workings of regression, standardisation, matching, strata, instruments and the front door."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Plot, Text, View, shows
from whymake.report.figures.plots import whiskers, zero_line
from whymake.report.figures.style import CONTROL, TREATED, panels
from whymake.report.scale import Scale
from whymake.report.wording import opening, short
from whymake.spec.level import confidence
from whymake.spec.outcomes import RATIO

_LABELLED = 16


def regression(view: View) -> Iterator[Block]:
    rows = view.findings["coefficients"]
    if len(rows) < 2:  # The treatment's alone would repeat the estimate.
        return
    caption = (
        "Only the first line, the treatment's, is an effect. The other coefficients serve the "
        "adjustment, and should not be read as the effects of those variables."
    )
    if view.units.points:
        caption += " All are as fitted, and not in percentage points."
    if (terms := int(rows["terms"].iloc[0])) > len(rows):
        caption += f" These are the first {len(rows)} of {terms:,} terms."
    table = {"Term": rows["term"], "Coefficient": rows["estimate"], "Standard error": rows["se"]}
    yield Details("Coefficients", [Grid.of(table, caption)], open=len(rows) <= 6)


@shows("standardised_means")
def standardization(view: View, means: pd.DataFrame) -> Iterator[Block]:
    scale = view.units
    yield Grid.of(
        {
            "If all had been": means["treated"].map({False: "controls", True: "treated"}),
            scale.levels("Mean outcome"): means["mean"] * scale.factor,
            "Standard error": means["se"] * scale.factor,
        },
        "The model's predictions, averaged over one population. The estimate is their difference.",
    )


@shows("matches")
def matching(view: View, matches: pd.DataFrame) -> Iterator[Block]:
    yield Grid.of(
        {
            "To be matched": matches["treated"].map({False: "Controls", True: "The treated"}),
            "Number": matches["rows"],
            "Unmatched": matches["unmatched"],
            "Candidates": matches["donors"],
            "Used as a match": matches["donors_used"],
            "Most uses of one": matches["most_uses"].round(1),
        },
        "Candidates are those of the other arm. One that is used many times carries much of the "
        "estimate, and neighbours that tie share a match.",
    )


@shows("strata")
def stratification(view: View, strata: pd.DataFrame) -> Iterator[Block]:
    scale = view.units
    if (total := strata["strata"].iloc[0]) > len(strata):
        yield Text(f"Only {len(strata)} of the {total:,} strata are shown.", "small")
    if len(strata) > 1:
        yield _strata_plot(strata, scale, view.noun.plural)
    both_arms = (strata["treated"] > 0) & (strata["control"] > 0)
    effects = np.where(both_arms, scale.estimates(strata, "effect"), "discarded")
    table = {
        "Stratum": strata["stratum"],
        "Treated": strata["treated"],
        "Controls": strata["control"],
        "Share treated": strata["propensity"].map("{:.0%}".format),
        "Weight": strata["weight"].map("{:.1%}".format),
        f"Effect{scale.within} ({confidence()} interval)": effects,
    }
    caption = "The estimate is the strata's effects, averaged with these weights."
    if scale.kind == RATIO:
        caption += " Each is the stratum's part in the change of the whole ratio, and not its own."
    grid = Grid.of(table, caption)
    yield grid if len(strata) <= _LABELLED else Details("Each stratum in figures", [grid])


def _strata_plot(strata: pd.DataFrame, scale: Scale, plural: str) -> Plot:
    labelled = len(strata) <= _LABELLED
    height = 1.2 + 0.24 * min(len(strata), _LABELLED)
    figure, (effects, sizes, shares) = panels(3, 3, height, sharey=True, width_ratios=[2, 1, 1])
    y = range(1, len(strata) + 1)
    whiskers(effects, y, strata[["effect", "ci_low", "ci_high"]] * scale.factor, upright=False)
    zero_line(effects, upright=True)
    effects.set(xlabel=f"Effect{scale.within}", ylim=(len(strata) + 0.7, 0.3))
    if labelled:
        effects.set_yticks(y, [short(label, 34) for label in strata["stratum"]])
    else:
        effects.set_ylabel("Stratum, in the order of the table")
    sizes.barh(y, strata["treated"], color=TREATED, label="Treated")
    sizes.barh(y, strata["control"], left=strata["treated"], color=CONTROL, label="Controls")
    sizes.set_xlabel(short(opening(plural), 14))
    shares.plot(100 * strata["propensity"], y, "o", color=TREATED, markersize=4, clip_on=False)
    shares.set(xlabel="Share treated, %", xlim=(0, 100))
    figure.legend(loc="outside upper right", ncols=2)
    return Plot(
        figure,
        "strata",
        f"Each stratum's effect with its {confidence()} interval, its size, and the share treated. "
        "A stratum that holds one arm only has no estimate.",
    )


@shows("first_stage")
def iv(view: View, stages: pd.DataFrame) -> Iterator[Block]:
    scale = view.units
    shown = {
        "Instrument": stages["instrument"],
        "Effect on the treatment": stages["on_treatment"],
        "Its standard error": stages["on_treatment_se"],
        f"Effect on the outcome{scale.within}": stages["on_outcome"] * scale.factor,
        "Its standard error ": stages["on_outcome_se"] * scale.factor,
    }
    total = stages["instruments"].iloc[0]
    yield Grid.of(
        shown,
        "Per unit of each instrument, with any covariates held fixed. With one instrument, the "
        "estimate is the second effect divided by the first."
        + f" These are the first {len(stages)} of {total:,}."
        * bool(total > len(stages)),
    )
    intervals = view.findings["iv_intervals"]
    ends = list(map(scale.interval, intervals["ci_low"], intervals["ci_high"]))
    yield Grid.of(
        {"Method": intervals["method"], f"{confidence()} interval": ends},
        "The Anderson–Rubin interval holds however weak the instruments are, and is the one "
        "reported unless they are few and strong.",
    )


@shows("mediators")
def frontdoor(view: View, rows: pd.DataFrame) -> Iterator[Block]:
    effects = Scale().estimates(rows)
    yield Grid.of(
        {"Mediator": rows["mediator"], f"Effect on it ({confidence()} interval)": effects},
        "How the treatment moves each mediator. The graph says that the whole effect on the "
        "outcome passes through these.",
    )
