"""Runs written out by hand, so that a test can state exactly what the report is given."""

import pandas as pd

from whymake.spec.contrasts import INDICATOR
from whymake.spec.findings import Findings
from whymake.spec.folder import Run
from whymake.spec.load import validate
from whymake.spec.results import Answer
from whymake.spec.tables import TABLES


def answer(estimate=2.0, low=1.5, high=2.5, contrast=INDICATOR, **changes):
    usual = {
        "outcome": "sales",
        "contrast": contrast.label,
        "control": contrast.control,
        "treated": contrast.treated,
        "estimator": "aipw",
        "estimand": "att",
        "adjusted_for": ["visits"],
        "threshold": 1.0,
        "verdict": "above",
        "failed": [],
        "unchecked": [],
    }
    return Answer(estimate=estimate, ci_low=low, ci_high=high, **usual | changes)


def settings(*outcomes, **changes):
    question = {"treatment": "discount", "outcome": list(outcomes or ["sales"])}
    usual = {"data": {"source": "frame"}, "question": question, "confounders": ["visits"]}
    return validate(usual | changes)


def run(*answers, checks=(), others=(), **tables):
    """`checks` are (estimator, check, status, message), and `others` more rows of estimates."""
    estimates, found = [], []
    for each in answers:
        labels = {"outcome": each.outcome, "contrast": each.contrast}
        row = labels | {
            "estimator": each.estimator,
            "adjustment": "valid",
            "estimand": each.estimand,
            "estimate": each.estimate,
            "se": 0.25,
            "ci_low": each.ci_low,
            "ci_high": each.ci_high,
            "family_low": each.ci_low - 0.2,
            "family_high": each.ci_high + 0.2,
            "interval": "influence function",
            "n": 700,
            "status": "ok",
            "note": "",
        }
        estimates += [row, *(row | other for other in others)]
        keys = ("estimator", "check", "status", "message")
        found += [labels | dict(zip(keys, check, strict=True)) for check in checks]
    tables["estimates"] = pd.DataFrame(estimates)
    tables["checks"] = pd.DataFrame(found, columns=list(TABLES["checks"].columns))
    outcomes = dict.fromkeys(each.outcome for each in answers)
    return Run(list(answers), Findings(tables), settings(*outcomes), {})
