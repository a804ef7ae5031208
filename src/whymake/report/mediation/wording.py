"""The parts of an effect in words, for the report and the terminal. Quick to import."""

from collections.abc import Iterator

from whymake.report.blocks import FEW
from whymake.report.headline import named
from whymake.report.scale import Scale, to_places
from whymake.report.wording import comparison
from whymake.spec.checks import SPLIT
from whymake.spec.findings import Findings
from whymake.spec.level import confidence
from whymake.spec.results import Answer
from whymake.spec.settings.study import Settings
from whymake.spec.words import joined


def sentences(
    findings: Findings, answers: list[Answer], settings: Settings
) -> Iterator[tuple[str, str]]:
    """Each split in a sentence, and what to make of it. Of many, only the first is explained."""
    told = False
    for answer in answers:
        own = findings.where(outcome=answer.outcome, contrast=answer.contrast)
        if "mediation" in own:
            lines = [share(own), *messages(own, "fail"), *messages(own, "warn")]
            if not (unreliable(own) or told):
                lines += [hidden_cause(own), *assumption(own)]
                told = len(answers) > FEW
            lead = f"{comparison(answer)}. " * (len(answers) > 1) + headline(own, answer, settings)
            yield lead, "\n".join(filter(None, lines))


def unreliable(findings: Findings) -> bool:
    return bool((findings["mediation"]["verdict"] == "unreliable").any())


def messages(findings: Findings, status: str) -> list[str]:
    checks = findings["checks"]
    own = checks["check"].isin([check.name for check in SPLIT])
    return list(checks["message"][own & (checks["status"] == status)])


def assumption(findings: Findings) -> list[str]:
    return list(findings["mediation_basis"]["assumption"])


def headline(findings: Findings, answer: Answer, settings: Settings) -> str:
    """Unreliable parts are not quoted."""
    assert settings.question
    names = joined(named(name, settings) for name in settings.question.mediator)
    if answer.verdict == "unreliable":
        return f"The answer is unreliable, and so is its split by {names}."
    if unreliable(findings):
        return f"This study cannot say how much of the effect passes through {names}."
    scale, parts = Scale.of(answer, settings), findings["mediation"].set_index("part")
    (through, first), (rest, second) = (
        scale.pair(*parts.loc[part][["estimate", "ci_low", "ci_high"]])
        for part in ("indirect", "direct")
    )
    return (
        f"The indirect effect, through {names}, is {through}{scale.unit} "
        f"({confidence(answer.level)} interval {first}). "
        f"The direct effect is {rest}{scale.unit} ({second})."
    )


def share(findings: Findings) -> str:
    if unreliable(findings):
        return ""
    for value, low, high in findings["mediation_shares"][["estimate", "ci_low", "ci_high"]].values:
        figures = [f"{to_places(100 * each, 0)}%" for each in (value, low, high)]
        words = "The share mediated is {} ({} to {}).".format(*figures)
        return words + " The two parts pull in opposite directions." * bool(high < 0 or low > 1)
    return "The total is not clearly different from zero, so no share of it is given."


def hidden_cause(findings: Findings) -> str:
    row = findings["mediation_sensitivity"].iloc[0]
    if not row["to_interval"]:
        return "The indirect part may be zero, even with no hidden cause of mediator and outcome."
    words = (
        "A hidden cause of the mediator and the outcome would erase the indirect part if it "
        f"explained {_percent(row['value'])} of what is left of each, and make it inconclusive at "
        f"{_percent(row['to_interval'])}."
    )
    if not row["covariate"]:
        return words
    enough = ", which would be enough" * bool(row["strength"] >= row["value"])
    return (
        f"{words} One like `{row['covariate']}`, the strongest that was measured, could reach "
        f"{_percent(row['strength'])}{enough}."
    )


def _percent(value: float) -> str:
    return "under 1%" if value < 0.01 else f"{value:.0%}"
