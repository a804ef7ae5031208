"""`methods.md`: what was run, from the results."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from whymake.report.headline import title
from whymake.report.paper import checks, design, estimation, extras, sample
from whymake.report.paper.flow import Flows
from whymake.report.paper.markdown import code, finished, plain
from whymake.report.paper.subject import Subject, subjects
from whymake.report.telling import in_words
from whymake.report.wording import check_names
from whymake.spec.findings import Findings
from whymake.spec.folder import Run
from whymake.spec.words import joined

Paragraph = Callable[[Subject], Iterator[str]]

_OF_THE_RUN = {
    "Multiplicity": extras.multiplicity,
    "Further analyses": extras.further,
    "What-if scenarios": extras.scenarios,
    "Attribution of changes": extras.changes,
}
_ALWAYS = ("numpy", "scipy", "pandas")
_LIBRARIES = {
    "bayes": ("bambi", "pymc", "nutpie", "arviz"),
    "ipw": ("causallib",),
    "standardization": ("causallib",),
    "boosting": ("lightgbm",),
    **dict.fromkeys(("did", "fixed_effects"), ("pyfixest",)),
}


def _sections(run: Run, flows: Flows) -> dict[str, tuple[Paragraph, ...]]:
    return {
        "Design and estimand": (partial(design.design, run.answers), design.estimand),
        "Sample": (partial(sample.rows, flows), sample.missing, sample.table1),
        "Identification": (design.identification, design.assumptions),
        "Estimation": (estimation.primary, estimation.interval, estimation.others),
        "Checks": (checks.checks,),
        "Sensitivity analysis": (checks.sensitivity,),
        "Mediation": (extras.mediation,),
        "Heterogeneity": (extras.heterogeneity,),
    }


def methods(run: Run, flows: Flows) -> str:
    # The estimates' words are quoted as `estimates.csv` has them.
    told = {**in_words(run.findings, run.settings).tables, "estimates": run.estimates}
    everyone = subjects(replace(run, findings=Findings(told, validate=False)))
    blocks = [f"# Methods: {plain(title(run.settings))}", *_paragraphs(_veto, everyone)]
    sections = {
        heading: [text for each in paragraphs for text in _paragraphs(each, everyone)]
        for heading, paragraphs in _sections(run, flows).items()
    }
    sections |= {heading: [" ".join(part(run))] for heading, part in _OF_THE_RUN.items()}
    for heading, texts in (sections | {"Software": [_software(run)]}).items():
        blocks += [f"## {heading}", *texts] * any(texts)
    return finished(blocks)


def _paragraphs(paragraph: Paragraph, everyone: list[Subject]) -> Iterator[str]:
    """Comparisons that would read alike share one."""
    alike: dict[str, list[Subject]] = {}
    for subject in everyone:
        alike.setdefault(" ".join(paragraph(subject)), []).append(subject)
    for text, group in alike.items():
        if text:
            yield f"**{_names(group, everyone)}.** {text}" if len(alike) > 1 else text


def _names(group: list[Subject], everyone: list[Subject]) -> str:
    """By outcome or by contrast alone, where that says as much."""
    for key in ("outcome", "contrast"):
        names = dict.fromkeys(getattr(each.answer, key) for each in group)
        if sum(getattr(each.answer, key) in names for each in everyone) == len(group):
            return f"For {joined(map(code, names), 200)}"
    pairs = (f"{code(each.answer.outcome)} ({code(each.answer.contrast)})" for each in group)
    return f"For {joined(pairs, 200)}"


def _veto(subject: Subject) -> Iterator[str]:
    answer = subject.answer
    if subject.reliable:
        return
    failed = f"it failed checks that it depends on ({check_names(answer.failed)})"
    yield (
        f"**This analysis is unreliable:** {failed if answer.failed else 'it gave no estimate'}. "
        "It supports no conclusion about the effect, and what follows only records what was run."
    )


def _software(run: Run) -> str:
    versions, ran = run.manifest.get("versions", {}), run.estimates.query("status == 'ok'")
    used = [*_ALWAYS, *(each for name in ran["estimator"] for each in _LIBRARIES.get(name, ()))]
    used += ["scikit-learn", "lightgbm"] * ("models" in run.findings or "uplift" in run.findings)
    used += ["dowhy"] * (run.settings.graph is not None)
    names = dict.fromkeys(name for name in ("whymake", "python", *used) if name in versions)
    listed = joined((f"{name.replace('python', 'Python')} {versions[name]}" for name in names), 50)
    return (
        f"The analysis used {listed or 'whymake'}, with the random seed {run.settings.seed}. "
        "`params.yaml` holds every setting, and `manifest.json` every version and the data's "
        "checksum."
    )
