"""Direct and indirect effects: how often the intervals cover, beside the product of coefficients.

`python -m benchmarks.mediation [DRAWS] [WORLD ...]`

Each draw has 500 rows and one cross-fit, where a study of this size repeats it. The answer is
`aipw`'s, or `lin`'s in the clustered experiment. Its own gates are not run, so only those of the
split can veto.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._shared import percent, repeat, show
from whymake.analysis.api import frame_settings
from whymake.analysis.memory import Steps
from whymake.data.table import Table
from whymake.spec.findings import Findings
from whymake.spec.plan import plan
from whymake.spec.seeds import derive

PARTS = ("indirect", "direct")


@dataclass(frozen=True)
class World:
    mediator: Callable = lambda t, x, e: 0.6 * t + 0.5 * x[0] + 0.3 * x[1] + e
    """Of the treatment, the covariates and normal noise."""
    mean: Callable = lambda t, m, x: 0.4 * t + 0.5 * m + 0.5 * x[0] - 0.4 * x[1]
    binary: bool = False
    clusters: int = 0
    """So many are randomised whole, and each has its own noise in the mediator and the outcome."""

    def draw(self, rng, n=500):
        x, e = rng.normal(size=(2, n)), rng.normal(size=n)
        t = 1.0 * (rng.random(n) < expit(0.5 * x[0] - 0.3 * x[1]))
        cluster, shock = np.arange(n), 0.0
        if self.clusters:
            cluster = rng.integers(self.clusters, size=n)
            own, shock = 0.4 * rng.normal(size=(2, self.clusters))[:, cluster]
            t, e = cluster % 2.0, e + own
        m = self.mediator(t, x, e)
        mean = self.mean(t, m, x) + shock
        y = 1.0 * (rng.random(n) < mean) if self.binary else mean + rng.normal(size=n)
        return pd.DataFrame({"t": t, "m": m, "y": y, "a": x[0], "b": x[1], "cluster": cluster})


WORLDS = {
    "linear": World(),
    "interacting": World(mean=lambda t, m, x: 0.3 * t + (0.2 + 0.6 * t) * m + 0.5 * x[0]),
    "yes/no": World(
        lambda t, x, e: 1.0 * (0.8 * t + 0.4 * x[0] + e > 0.4),
        lambda t, m, x: expit(-0.9 + 0.5 * t + 1.1 * m + 0.4 * x[0] - 0.3 * x[1]),
        binary=True,
    ),
    "mostly-zero": World(
        lambda t, x, e: np.expm1((0.6 * t + 0.4 * x[0] + e - 0.8).clip(min=0)),
        lambda t, m, x: 0.4 * t + np.log1p(m) + 0.5 * x[0],
    ),
    "nonlinear": World(
        mean=lambda t, m, x: 0.4 * t + 0.3 * m**2 + np.sin(1.5 * m) + 0.5 * np.abs(x[0])
    ),
    "clustered": World(clusters=30),
    "unmoved": World(lambda t, x, e: 0.5 * x[0] + e),
    "far-apart": World(lambda t, x, e: 1.5 * t + e, lambda t, m, x: 0.4 * t + np.tanh(m) + x[0]),
    "determined": World(lambda t, x, e: 4 * t + e, lambda t, m, x: 0.4 * t + np.tanh(m) + x[0]),
}


@cache
def truth(name):
    world, rng = WORLDS[name], np.random.default_rng(0)
    x, e = rng.normal(size=(2, 2_000_000)), rng.normal(size=2_000_000)
    y00, y10, y11 = (
        world.mean(t, world.mediator(s, x, e), x).mean() for t, s in ((0, 0), (1, 0), (1, 1))
    )
    return {"indirect": y11 - y10, "direct": y10 - y00}


def split(frame: pd.DataFrame, question=None, **given) -> Findings:
    """The answer and its parts, without the answer's checks."""
    question = {"treatment": "t", "outcome": "y", "mediator": "m", **(question or {})}
    usual = {"question": question, "estimators": ["aipw"], "learners": {"repeats": 1}}
    settings = frame_settings(usual | given)
    steps = Steps(Table.of(frame), settings)
    parts = [steps.result(f"estimate-{steps.primary()}"), steps.result("mediation")]
    return plan(settings)[-1].run(steps.result, parts=parts, only=()).findings


def one(name, draw):
    frame = WORLDS[name].draw(np.random.default_rng(derive(0, name, draw)))
    given = {"confounders": ["a", "b"]}
    if WORLDS[name].clusters:
        given = {"confounders": [], "covariates": ["a", "b"], "estimators": ["lin"]}
        given["data"] = {"cluster": "cluster"}
    found = split(frame, seed=draw, **given)
    product = found["mediation_fits"].query("method == 'product'")
    return pd.concat([found["mediation"].assign(method="robust"), product])


def rows(names, draws):
    for name in names:
        found = pd.concat(repeat(one, ((name, draw) for draw in range(draws))))
        for part in PARTS:
            own = found[found["part"] == part].assign(truth=truth(name)[part])
            own["covers"] = own["truth"].between(own["ci_low"], own["ci_high"])
            robust, product = (own[own["method"] == each] for each in ("robust", "product"))
            vetoed = robust["verdict"] == "unreliable"
            yield (
                *(name, part, f"{truth(name)[part]:.3f}"),
                f"{(robust['estimate'] - robust['truth']).mean():.3f}",
                f"{robust['estimate'].std():.3f}",
                *map(percent, (robust["covers"][~vetoed], vetoed, product["covers"])),
            )


if __name__ == "__main__":
    headers = (
        "World",
        "Part",
        "Truth",
        "Bias",
        "SD",
        "Covers, %",
        "Vetoed, %",
        "Product covers, %",
    )
    show(headers, rows(sys.argv[2:] or WORLDS, int(sys.argv[1]) if sys.argv[1:] else 300))
