"""Each estimator in turn: what it does, what it found, and its own section if it has one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from whymake.report.blocks import Block, Callout, Facts, Heading, Section, Text, View
from whymake.report.methods import bayes, classical, learners
from whymake.report.notebook import each
from whymake.report.reading import own_row, vetoes
from whymake.report.wording import check_names, whose
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.level import confidence

_SECTIONS: dict[str, Section] = {
    "regression": classical.regression,
    "standardization": classical.standardization,
    "matching": classical.matching,
    "stratification": classical.stratification,
    "iv": classical.iv,
    "frontdoor": classical.frontdoor,
    "ipw": learners.ipw,
    "aipw": learners.aipw,
    "boosting": learners.boosting,
    "bayes": bayes.section,
}


def section(view: View) -> Iterator[Block]:
    """For the whole run. Primary estimators come first."""
    estimates = view.findings["estimates"]
    primaries = [answer.estimator for answer in view.answers]
    for name in dict.fromkeys([*primaries, *estimates["estimator"]]):
        if (estimates.loc[estimates["estimator"] == name, "status"] == "ok").any():
            yield Heading(ESTIMATORS[name].title + (": primary" if name in primaries else ""))
            yield Text(ESTIMATORS[name].summary)
            yield from each(view, partial(_one, name))


def _one(name: str, view: View) -> Iterator[Block]:
    findings = view.findings.where(estimator=name)
    row = own_row(findings, name)
    if row["status"] != "ok":
        yield Text(f"No estimate. {row['note']}")
        return
    if len(failed := vetoes(findings, name)):
        # A fault of the design is stated once elsewhere, and not again under every method.
        told = failed.loc[failed["estimator"] == name, "message"]
        words = [
            f"This method failed a check that it needs: {check_names(failed['check'])}.",
            *told,
        ]
        yield Callout(" ".join(words), "bad", "Unreliable.")
    scale = view.scale
    estimate, interval = scale.pair(row["estimate"], row["ci_low"], row["ci_high"])
    yield Facts(
        {
            "Estimate": estimate + scale.unit,
            f"{confidence()} interval": interval,
            "Standard error": scale.figure(row["se"]),
            "Rows": row["n"],
        }
    )
    who = whose(row["estimand"], view.settings)
    what = "change per unit" if view.primary.compared.per_unit else "difference"
    yield Text(
        f"The average {what}, {who}. Kind of interval: {row['interval']}. {row['note']}", "small"
    )
    if name in _SECTIONS:
        own = replace(view, findings=findings.where(adjustment=row["adjustment"]))
        yield from _SECTIONS[name](own)
