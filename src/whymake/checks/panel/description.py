"""What a reader needs to picture a panel."""

from contextlib import suppress

import numpy as np
import pandas as pd

from whymake.checks.panel.dynamics import Dynamics
from whymake.data.panel import Panel
from whymake.data.panel.spells import since, until
from whymake.estimators.base import Task
from whymake.estimators.panel.event_study import tabulate
from whymake.estimators.panel.imputation_did import imputed
from whymake.estimators.panel.regression import absorb, two_way, unexplained
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks

LINES = 4
"""The most groups of cohorts whose trends are kept apart."""
NAMED = 12
"""The most treated units that are named."""
ROWS, CELLS = 80, 20_000
"""The most units, and unit-periods, whose treatment is shown."""
DURING, BINS = 4, 20
"""The periods at each end of a spell whose effects are shown, and the points of a dose's plot."""


def describe(task: Task[Panel], checks: Checks) -> Findings:
    """Who adopts when, and each group's mean outcome in each period."""
    panel = task.sample.observed
    starts, units = np.unique(panel.start, return_counts=True)
    few = panel.ever.sum() <= NAMED
    names = [listing(panel.units[(panel.start == at) & panel.ever & few], NAMED) for at in starts]
    adoption = pd.DataFrame({"position": starts, "units": units, "names": names})
    trends = [_trend(panel, group) for group in np.array_split(panel.starts, LINES) if len(group)]
    if not panel.ever.all():
        trends.append(_trend(panel, starts[-1:]))
    return Findings.of(adoption=adoption, trends=pd.concat(trends))


def schedule(task: Task[Panel], checks: Checks) -> Findings:
    """For a treatment that comes and goes, or a dose: who has it when, and what goes with it."""
    panel = task.sample
    dynamics = Dynamics(task, imputes=panel.on is not None)
    given = np.where(dynamics.panel.seen, panel.d if panel.t is None else panel.t, np.nan)
    order = np.lexsort((-np.nanmean(given, axis=1), panel.start))
    some = order[:: -(-len(order) // min(ROWS, max(CELLS // panel.length, 2)))]
    row, position = np.indices(given[some].shape).reshape(2, -1)
    cells = {"row": row, "position": position, "period": panel.periods[position]}
    observed = panel.observed
    counts = {
        "units": len(order),
        "treated": panel.ever.sum(),
        "rows": (panel.seen & panel.d).sum(),
        "spells": (since(~panel.d) == 1).sum() + panel.d[:, 0].sum() if dynamics.imputes else 0,
        "mean": np.nansum(observed.w * observed.y) / observed.w.sum(),
    }
    found = Findings.of(
        schedule=pd.DataFrame(cells).assign(treatment=given[some].ravel()),
        schedule_counts=pd.DataFrame([counts]),
        leads_and_lags=_leads_and_lags(dynamics),
    )
    return found + Findings.of(dose_bins=_dose_bins(panel)) if panel.dose else found


def _leads_and_lags(dynamics: Dynamics) -> pd.DataFrame:
    parts = {"around": dynamics.estimates}
    if dynamics.imputes:
        panel = dynamics.panel.adjusting_for({f"term {k}": x for k, x in dynamics.terms.items()})
        panel = panel.given(panel.d, None)
        for part, age in (("start", since(~panel.d) - 1), ("end", until(~panel.d) - 1)):
            parts[part] = {}
            for k in range(DURING):
                with suppress(NotApplicable):
                    effect = imputed(panel.only(~panel.d | (age == k))).effect
                    parts[part][k if part == "start" else -k] = dynamics.interval(effect)
    found = {(part, k): each for part in parts for k, each in parts[part].items()}
    table = tabulate("time", found)
    return table.assign(part=[part for part, _ in found], time=[k for _, k in found])


def _dose_bins(panel: Panel) -> pd.DataFrame:
    """The outcome against the dose, both less what units, periods and covariates explain."""
    assert panel.t is not None
    factors = [*two_way(panel), *panel.categories.values()]
    columns = absorb(panel, [panel.y, panel.t, *panel.numbers.values()], factors)
    left = unexplained(columns, w := panel.w[panel.seen], 2)[0]
    bins = np.array_split(np.argsort(left[:, 1]), min(BINS, len(w)))
    means = [np.average(left[rows], axis=0, weights=w[rows]) for rows in bins]
    return pd.DataFrame(means, columns=["residual", "dose"])


def _trend(panel: Panel, starts: np.ndarray) -> pd.DataFrame:
    members = np.isin(panel.start, starts)
    w = panel.w[members]
    with np.errstate(invalid="ignore"):
        mean = np.nansum(w * panel.y[members], axis=0) / w.sum(axis=0)
    return pd.DataFrame(
        {
            "first": starts[0],
            "last": starts[-1],
            "position": np.arange(panel.length),
            "period": panel.periods,
            "mean": mean,
            "units": panel.seen[members].sum(axis=0),
        }
    )
