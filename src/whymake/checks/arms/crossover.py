"""The `crossover` gate: units that turn up in more than one arm of an experiment."""

import re
from collections.abc import Iterator

import numpy as np

from whymake.checks.base import Experiment
from whymake.data.rows.kinds import named_like_an_id
from whymake.spec.checks import CROSSOVER
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number

LIMIT = 0.01
"""The share of the rows that may belong to such units."""
_PERSON = re.compile(
    r"(?i)(user|customer|client|visitor|member|player|patient|person|subject|participant"
    r"|respondent|subscriber|student|device|cookie|unit|^u|^)[\W_]?(id|uuid|key)$"
    r"|^(user|customer|visitor|patient|subject|participant)$"
)
_MOSTLY, _FEWEST = 0.8, 20


def crossover(experiment: Experiment, checks: Checks) -> Findings:
    rows = experiment.assignment.rows
    arms = rows.frame[rows.treatment].cat.codes.to_numpy(np.int64)
    found = []
    for name, codes in _candidates(experiment, checks):
        personal = name != experiment.data.cluster and bool(_PERSON.search(name))
        if (mixed := _mixed(codes, arms, personal)).any():
            share = np.average(mixed, weights=rows.copies)
            found.append((share, len(np.unique(codes[mixed])), name))
    if not found:
        message = "No column that could name the units shows one in two arms."
        return Findings.of(CROSSOVER.result("pass", message, 0.0, LIMIT))
    share, units, name = max(found)
    message = (
        f"More than one arm has {count(units, 'value')} of `{name}`, in {number(100 * share, 2)}% "
        "of the rows. A unit that met two arms blurs the difference between them. Give each the "
        "arm that it was first assigned, as `data.query` can. If the arms were not drawn by "
        f"`{name}`, list it in `checks.not_units`."
    )
    return Findings.of(CROSSOVER.result("fail" if share > LIMIT else "warn", message, share, LIMIT))


def _candidates(experiment: Experiment, checks: Checks) -> Iterator[tuple[str, np.ndarray]]:
    """The clusters, and the columns named like an id that repeat. Blocks are mixed by design."""
    rows, cluster = experiment.assignment.rows, experiment.data.cluster
    if cluster and cluster not in checks.not_units:
        yield cluster, rows.groups
    for name, column in experiment.layout.at(rows.frame.index.to_numpy()).items():
        named = named_like_an_id(name) or _PERSON.search(name)
        if named and name not in (cluster, *rows.frame, *checks.not_units):
            yield name, column.codes


def _mixed(codes: np.ndarray, arms: np.ndarray, personal: bool) -> np.ndarray:
    """Marks the rows of values in several arms, if the arms seem to have been drawn by this column.

    They were if most values with several rows keep to one arm, and far more do than chance gives;
    or if it is `personal`, and most values have one row. A blank, or a code such as `guest` that a
    great many rows share, is nobody.
    """
    units = codes.astype(np.int64) + 1
    sizes, width = np.bincount(units), arms.max() + 1
    sizes[0] = 0
    if np.count_nonzero(sizes) < _FEWEST:
        return np.zeros(len(codes), bool)
    sizes[sizes > max(100 * np.median(sizes[sizes > 0]), len(codes) * LIMIT / 2)] = 0
    mixed = (np.bincount(np.unique(units * width + arms) // width) > 1) & (sizes > 0)
    several, shares = sizes[sizes > 1], np.bincount(arms) / len(arms)
    by_chance = np.sum(1 - np.sum(shares ** several[:, None], axis=1))
    kept_together = by_chance >= _FEWEST and mixed.sum() < by_chance / 3
    single = personal and np.sum(sizes == 1) > _MOSTLY * np.count_nonzero(sizes)
    return mixed[units] & (kept_together or single)
