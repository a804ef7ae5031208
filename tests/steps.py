"""Single steps of a study, without the checks that a whole one runs."""

from whymake.analysis.memory import Steps
from whymake.data.table import Table
from whymake.spec.load import validate


def step(name, frame, question=None, data=None, **settings):
    given = {
        "data": {"source": "frame", **(data or {})},
        "question": {"treatment": "t", "outcome": "y", **(question or {})},
        "learners": {"folds": 2, "repeats": 1},
    }
    return Steps(Table.of(frame), validate(given | settings)).result(name)


def fitted(estimator, frame, options=None, **settings):
    """The estimator's row of estimates.csv, and all its tables."""
    estimators = {estimator: options, "aipw": options if estimator == "aipw" else None}
    findings = step(f"estimate-{estimator}", frame, estimators=estimators, **settings).findings
    return findings["estimates"].iloc[0], findings
