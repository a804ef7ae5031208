"""The two stages behind an instrumental-variable estimate."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Grid, View


def section(view: View) -> Iterator[Block]:
    if "first_stage" not in view.findings:
        return
    stages, scale = view.findings["first_stage"], view.scale
    shown = {
        "Instrument": stages["instrument"],
        "Effect on the treatment": stages["on_treatment"],
        "Its standard error": stages["on_treatment_se"],
        f"Effect on the outcome{scale.within}": stages["on_outcome"] * scale.factor,
        "Its standard error ": stages["on_outcome_se"] * scale.factor,
    }
    total = stages["instruments"].iloc[0]
    yield Grid(
        pd.DataFrame(shown),
        "Per unit of each instrument, with any covariates held fixed. With one instrument, the "
        "estimate is the second effect divided by the first."
        + f" These are the first {len(stages)} of {total:,}."
        * bool(total > len(stages)),
    )
    intervals = view.findings["iv_intervals"]
    ends = list(map(scale.interval, intervals["ci_low"], intervals["ci_high"]))
    yield Grid(
        pd.DataFrame({"Method": intervals["method"], "95% interval": ends}),
        "The Anderson–Rubin interval holds however weak the instruments are, and is the one "
        "reported unless they are few and strong.",
    )
