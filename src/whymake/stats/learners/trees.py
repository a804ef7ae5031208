"""A stage of boosted trees."""

from typing import Any

import numpy as np

from whymake.stats.learners.stages import Score, Stage, arm_last
from whymake.stats.learners.training import BINNING, Training

_THREADED_ROWS = 20_000
"""On fewer rows, LightGBM's threads only wait for each other."""
_CAREFUL, _BOLD, _PROVEN = 0.1, 0.2, 60
"""Learning rates. A signal that outlasts so many careful rounds is strong enough for bold ones."""
_LATE_COLUMNS = 60
"""By then the strong columns are found, and each tree tries about this many, drawn at random."""


def tree_stage(leaves: int | None = None) -> Stage:
    """Boosted trees, stopped early. Unless given, their size grows with the number of rows."""

    def fit(data: Training, offset: np.ndarray) -> Score:
        threads = data.threads if len(offset) >= _THREADED_ROWS else 1
        booster, rounds = _boost(data, offset, leaves, threads)

        def predict(x: np.ndarray) -> np.ndarray:
            if rounds == 0 or len(x) == 0:
                return np.zeros(len(x))
            return booster.predict(x, num_iteration=rounds, raw_score=True, num_threads=threads)

        return arm_last(predict, data)

    return fit


def _boost(data: Training, offset: np.ndarray, leaves: int | None, threads: int) -> tuple[Any, int]:
    """A booster, and the number of its trees that predicts the held-out rows best."""
    import lightgbm

    n, held_out = len(offset), data.held_out
    if min(held_out.sum(), n - held_out.sum()) < 5:
        return None, 0
    if (table := data.bins.table(arm=data.t is not None, threads=threads)) is None:
        return None, 0
    # LightGBM keeps labels in single precision, so a numeric target is centred on its offset.
    label, start = (data.y, offset) if data.binary else (data.y - offset, np.zeros(n))
    fields = {"label": label, "init_score": start}
    if (data.weights != 1).any():
        fields["weight"] = data.weights

    def subset(chosen: np.ndarray) -> Any:
        rows = np.flatnonzero(chosen)
        rows = rows[data.bins.rows[rows].argsort(kind="stable")]  # As LightGBM orders them.
        part = table.subset(data.bins.rows[rows].tolist(), BINNING | {"num_threads": threads})
        part.construct()
        for name, values in fields.items():
            part.set_field(name, values[rows])
        return part

    params = BINNING | {
        "objective": "binary" if data.binary else "regression",
        "num_leaves": leaves or int(np.clip(np.sqrt(n) / 8, 4, 31)),
        "learning_rate": _CAREFUL if n < 50_000 else _BOLD,
        "min_data_in_leaf": int(np.clip(n / 50, 5, 20)),
        "lambda_l2": 1.0,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": threads,
    }
    booster = lightgbm.Booster(params, subset(~held_out)).add_valid(subset(held_out), "held out")
    best, least = 0, booster.eval_valid()[0][2]
    # On a large table, further trees keep helping a little, at a cost out of all proportion.
    cells = int(np.count_nonzero(data.z))
    cost = max(30 * n, cells)
    tried = min(_LATE_COLUMNS * n / max(cells, 1), 1.0)
    for rounds in range(1, 1 + int(np.clip(900_000_000 / cost, 100, 1000))):
        if booster.update():
            break
        if rounds == _PROVEN:
            booster.reset_parameter({"learning_rate": _BOLD, "feature_fraction": tried})
        if rounds % 5 == 0:
            if (loss := booster.eval_valid()[0][2]) < least * (1 - 1e-4):
                best, least = rounds, loss
            elif rounds - best >= 10 + best // 5:
                break
    booster.free_dataset()
    return booster, best
