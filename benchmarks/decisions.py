"""How often an experiment of four arms and six metrics ships, or stops, the wrong variant.

Each experiment goes through the study's own steps and gates. The users are those of the `checkout`
example: most buy nothing, and a few spend a great deal.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from benchmarks._shared import gated, percent, repeat, show
from whymake.data.examples import checkout

VARIANTS = checkout.ARMS[1:]
LIFTED = VARIANTS[0]
SLOWER = 0.05
"""The rise in load time that can be tolerated."""

SETTINGS = {
    "question": {
        "treatment": "checkout",
        "control": "old",
        "outcome": ["revenue", "order_value", "orders", "refunded", "load_time", "visits"],
        "threshold": {"refunded": 0.03, "load_time": SLOWER},
    },
    "outcomes": {
        "revenue": {"scale": "relative"},
        "order_value": {"scale": "relative", "numerator": "revenue", "denominator": "orders"},
        "orders": {"scale": "relative"},
        "refunded": {"role": "guardrail", "better": "lower"},
        "load_time": {"role": "guardrail", "better": "lower", "scale": "relative"},
        "visits": {"role": "secondary"},
    },
    "confounders": [],
    "covariates": ["past_orders", "past_revenue"],
    "checks": {"allocation": dict.fromkeys(checkout.ARMS, 1)},
}
ALL_GOALS = {
    "question": SETTINGS["question"] | {"threshold": 0},
    "outcomes": {
        name: {key: value for key, value in given.items() if key != "role"}
        for name, given in SETTINGS["outcomes"].items()
    },
}
"""No guardrail can then hold back a false win, so this is the hardest A/A test."""


@dataclass(frozen=True)
class Case:
    """What is done to an A/A test: each column's factor, by variant."""

    factors: dict[str, dict[str, float]] = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    right: tuple[str, ...] = ()
    """The variants that should ship."""


CASES = {
    "aa": Case(settings=ALL_GOALS),
    "aa_guarded": Case(),
    "lift": Case({"revenue": {LIFTED: 1.2}}, right=(LIFTED,)),
    # Every variant wins, and lies just on a guardrail: the worst case for both kinds of error.
    "on_the_guardrail": Case(
        {"revenue": dict.fromkeys(VARIANTS, 1.3), "load_time": dict.fromkeys(VARIANTS, 1 + SLOWER)}
    ),
}


def experiment(name, users, seed):
    case, rng = CASES[name], np.random.default_rng([seed, *name.encode()])
    frame = checkout.table(users, int(rng.integers(2**32)), effects=False)
    for column, factors in case.factors.items():
        frame[column] *= frame["checkout"].map(factors).fillna(1.0)
    (found,) = gated(frame, {"seed": seed} | SETTINGS | case.settings)
    arms = {answer.contrast: answer.treated for answer in found.answers}
    decided = {arms[row.contrast]: row.decision for row in found.findings["decisions"].itertuples()}
    shipped = {arm for arm, word in decided.items() if word == "ship"}
    return {
        "wrong": bool(shipped - set(case.right)),
        "right": [arm in shipped for arm in case.right],
        "stopped": "stop" in decided.values(),
        "vetoes": [
            answer.failed or ["none"] for answer in found.answers if answer.verdict == "unreliable"
        ],
        "answers": len(found.answers),
    }


def summary(name, users, draws):
    runs = list(repeat(experiment, [(name, users, seed) for seed in range(draws)]))
    vetoes = [gates for run in runs for gates in run["vetoes"]]
    causes = Counter(gate for gates in vetoes for gate in gates)
    return (
        f"`{name}`",
        draws,
        percent([run["wrong"] for run in runs]),
        percent([run["stopped"] for run in runs]),
        percent([hit for run in runs for hit in run["right"]]),
        percent([bool(run["vetoes"]) for run in runs]),
        f"{100 * len(vetoes) / sum(run['answers'] for run in runs):.2f}",
        ", ".join(f"{gate}: {times}" for gate, times in causes.most_common()),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(CASES)}; left out, all")
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--users", type=int, default=8000, help="over all four arms")
    given = parser.parse_args()
    show(
        [
            *("Case", "Experiments", "Any wrong ship (%)", "Any wrong stop (%)", "Power (%)"),
            *("Any veto (%)", "Answers vetoed (%)", "By"),
        ],
        (summary(name, given.users, given.draws) for name in given.names or CASES),
    )


if __name__ == "__main__":
    main()
