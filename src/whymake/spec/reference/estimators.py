"""The manual's page on every estimator, from the declarations."""

from whymake.spec.bibliography import cited
from whymake.spec.capabilities import ESTIMATORS, Method
from whymake.spec.designs import DESIGNS
from whymake.spec.literature import DESCRIPTIONS
from whymake.spec.outcomes import DURATIONS
from whymake.spec.reference.text import names
from whymake.spec.words import joined

INTRODUCTION = """\
# Estimators

Each design's estimators, from most to least robust. One that cannot take a study says why, in a \
`not_applicable` row. See their [methods](methods.md), [options](settings.md#estimators) and \
[sources](sources.md).
"""


def page() -> str:
    rankings: dict[tuple[str, ...], list[str]] = {}
    for name, design in DESIGNS.items():
        rankings.setdefault(design.ranking, []).append(name.replace("_", "-"))
    lines = [INTRODUCTION]
    for ranking, designs in rankings.items():
        lines.append(f"## {joined(designs).capitalize()}\n")
        lines += [*(f"- `{name}`: {_about(name, ESTIMATORS[name])}" for name in ranking), ""]
    return "\n".join(lines)


def _about(name: str, method: Method) -> str:
    works = [work.short for work in cited(DESCRIPTIONS[name].text)]
    takes = ["doses"] * method.doses + ["durations"] * (DURATIONS[0] in method.outcomes)
    lacks = ["weights"] * (not method.weights) + ["clusters"] * (not method.clusters)
    limited = method.strategy == "backdoor" and method.estimands != Method.estimands
    sentences = [
        method.summary,
        works and not method.summary.endswith(").") and f"After {joined(works)}.",
        takes and f"Takes {joined(takes)}.",
        lacks and f"No {' or '.join(lacks)}.",
        limited and f"Only {names(method.estimands)}.",
        not method.default and "Not a default given confounders.",
    ]
    return " ".join(str(each) for each in sentences if each)
