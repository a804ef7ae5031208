"""Runs written out by hand, so that a test can state exactly what the report is given."""

from dataclasses import replace
from string import ascii_uppercase

import pandas as pd

from whymake.analysis.decisions import decide
from whymake.spec.contrasts import INDICATOR, Contrast
from whymake.spec.findings import Findings
from whymake.spec.folder import Run
from whymake.spec.load import validate
from whymake.spec.results import Answer, verdict
from whymake.spec.settings.question import threshold_for
from whymake.spec.tables import TABLES
from whymake.stats.intervals import critical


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


def experiment(effects, outcomes, threshold, checks=(), **changes):
    """Decided from each outcome's effect in variants A, B and so on, with a standard error of 1.

    An effect of None is an unreliable answer, with a number that would have been good news.
    """
    question = {"treatment": "page", "outcome": list(effects), "threshold": threshold}
    study = settings(**{"question": question, "outcomes": outcomes, "confounders": []} | changes)
    answers, margin = [], critical()
    for outcome, sizes in effects.items():
        aim, limit = study.aims[outcome], threshold_for(study.question.threshold, outcome)
        for arm, size in zip(ascii_uppercase, sizes, strict=False):
            effect = aim.gain(77.0) if size is None else float(size)
            ends = effect - margin, effect + margin
            found = {"verdict": verdict(*ends, limit, sound=size is not None), "threshold": limit}
            found |= {"outcome": outcome, "better": aim.better, "role": aim.role}
            answers.append(answer(effect, *ends, Contrast("old", arm), **found))
    made = run(*answers, checks=checks)
    rows = [row for _, row in made.estimates.assign(dof=float("inf")).iterrows()]
    decided = decide(answers, rows, study.aims, study.randomised)
    return replace(made, findings=made.findings + decided, settings=study)
