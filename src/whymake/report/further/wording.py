"""The further analyses in words, for the report and the terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from whymake.report.headline import standing
from whymake.report.scale import Scale, p_value
from whymake.report.wording import check_names, check_title, comparison, opening
from whymake.spec.analyses import everyones
from whymake.spec.errors import listing
from whymake.spec.findings import Findings
from whymake.spec.level import confidence
from whymake.spec.results import Answer
from whymake.spec.settings.study import Settings
from whymake.spec.words import count, joined

_DIFFER = 0.05
NO_COMPARISON = (
    "Two analyses with different verdicts need not have different effects: one may just be less "
    "precise."
)


@dataclass(frozen=True)
class Entry:
    """One answer of one further analysis."""

    name: str
    answer: Answer
    settings: Settings
    row: Mapping[Any, Any]
    """Its row of the table `analyses`."""

    @property
    def scale(self) -> Scale:
        return Scale.of(self.answer, self.settings)

    @property
    def ran(self) -> bool:
        return bool(self.answer.contrast)

    @property
    def word(self) -> str:
        """Its verdict, read as good or bad if the settings say what the outcome is for."""
        return standing(self.answer, self.settings) if self.ran else "failed"

    @property
    def sound(self) -> bool:
        return self.answer.verdict != "unreliable"

    @property
    def fragile(self) -> bool:
        """Its verdict would not outlast the allowance for the number of analyses."""
        reached = self.row["family_low"] <= self.answer.threshold <= self.row["family_high"]
        return self.answer.verdict in ("above", "below") and reached

    @property
    def figures(self) -> tuple[str, str, str]:
        """Its effect, interval and simultaneous interval. An unreliable one is not quoted."""
        if not self.sound:
            return "–", "–", "–"
        row, scale = self.row, self.scale
        effect, interval = scale.pair(row["estimate"], *self.answer.ends)
        return (
            effect + scale.symbol,
            interval,
            scale.interval(row["family_low"], row["family_high"]),
        )


def entries(
    further: Mapping[str, Sequence[Answer]], findings: Findings, main: Settings
) -> list[Entry]:
    """In the order of the table."""
    settings = everyones(main)
    answers = [(name, answer) for name, own in further.items() for answer in own]
    rows = findings["analyses"].to_dict("records")
    return [
        Entry(name, answer, settings.get(name, main), row)
        for (name, answer), row in zip(answers, rows, strict=True)
    ]


def label(entry: Entry, among: Sequence[Entry]) -> str:
    """The analysis and, if it has several answers, which one."""
    several = sum(each.name == entry.name for each in among) > 1
    return f"`{entry.name}`" + f" ({comparison(entry.answer)})" * (several and entry.ran)


def tally(found: Sequence[Entry]) -> str:
    def state(entry: Entry) -> str:
        verdict = entry.answer.verdict
        words = f"{verdict} the threshold" if verdict in ("above", "below") else verdict
        return words if entry.ran else "could not be run"

    counts = Counter(map(state, found)).most_common()
    states = joined(f"{n} {words}" for words, n in counts)
    return f"{count(len(found), 'further answer')}: {states}."


def interval_name(found: Sequence[Entry]) -> str:
    """With the confidence level, if they all have the same."""
    levels = {each.answer.level for each in found}
    return f"{confidence(levels.pop())} interval" if len(levels) == 1 else "interval"


def allowance(found: Sequence[Entry]) -> str:
    rests = f"verdict rests on its own {interval_name(found)}."
    if len(found) == 1:
        return f"The {rests}"
    return (
        f"Each {rests} The simultaneous intervals are wider, so that they all hold "
        "together (Bonferroni). Go by them for any answer that you pick out afterwards."
    )


def chance(found: Sequence[Entry]) -> str:
    """Which verdicts the allowance would undo, if any."""
    fragile = joined(label(each, found) for each in found if each.fragile)
    return fragile and (
        f"Among {len(found)} answers, one may clear the threshold by luck. Allowing for that, the "
        f"interval reaches the threshold for {fragile}."
    )


def differences(findings: Findings, main: Settings) -> Iterator[str]:
    """Whether the levels of `for_each` differ, which their verdicts do not say."""
    tests = findings["analysis_differences"].to_dict("records")
    levels, alike = f"the reliable levels of `{main.for_each}`", []
    method = "Cochran's Q" + f" allowing for {len(tests)} tests" * (len(tests) > 1)
    for test in tests:
        if (p := min(test["p"] * len(tests), 1.0)) < _DIFFER:
            which = f" on `{test['outcome']}` ({test['contrast']})" * (len(tests) > 1)
            grounds = f"{method}, {_p(p)}"
            yield f"The effect{which} differs among {levels} by more than chance ({grounds})."
        else:
            alike.append(p)
    if alike:
        opener = "The effect differs" if len(alike) == len(tests) else "Otherwise it differs"
        least = "smallest " * (len(alike) > 1)
        yield (
            f"{opener} among {levels} by no more than chance would give ({method}, "
            f"{least}{_p(min(alike))}). That does not show it to be the same."
        )


def _p(value: float) -> str:
    return f"p {'= ' * (value >= 0.001)}{p_value(value)}"


def problems(entry: Entry, findings: Findings) -> list[str]:
    """Why it is unreliable, if it is."""
    answer = entry.answer
    checks = findings.where(
        analysis=entry.name,
        outcome=answer.outcome,
        contrast=answer.contrast,
        estimator=answer.estimator,
    )["analysis_checks"]
    failed = checks[checks["check"].isin(answer.failed) & (checks["status"] == "fail")]
    said = [f"{check_title(str(row.check))}: {row.message}" for row in failed.itertuples()]
    return said or ([] if entry.sound else [entry.row["note"]])


def unchecked(found: Sequence[Entry]) -> Iterator[str]:
    """Gates that could not be evaluated, and for which analyses."""
    places: dict[str, list[str]] = {}
    for each in found:
        if each.sound and each.answer.unchecked:
            places.setdefault(check_names(each.answer.unchecked), []).append(each.name)
    for gates, names in places.items():
        yield f"{opening(gates)}, for {listing(dict.fromkeys(names), most=5)}."


def cells(found: Sequence[Entry]) -> list[list[str]]:
    """The table for a terminal, header first."""
    varied = len({comparison(each.answer) for each in found if each.ran}) > 1
    levels = len({each.answer.level for each in found}) > 1
    figures = ["effect", interval_name(found), "simultaneous"]
    rows = [["", *["comparison"] * varied, "verdict", *figures, *["level"] * levels]]
    for each in found:
        asked = comparison(each.answer) if each.ran else f"`{each.answer.outcome}`"
        level = confidence(each.answer.level)
        rows.append([each.name, *[asked] * varied, each.word, *each.figures, *[level] * levels])
    return rows


def remarks(found: Sequence[Entry], findings: Findings, main: Settings) -> list[str]:
    """What to make of that table."""
    lines = [allowance(found), chance(found), *differences(findings, main)]
    lines += [NO_COMPARISON] * (len(found) > 1)
    lines += [f"Not checked: {each}" for each in unchecked(found)]
    lines += [
        f"- {label(each, found)}: {why}" for each in found for why in problems(each, findings)
    ]
    return list(dict.fromkeys(filter(None, lines)))
