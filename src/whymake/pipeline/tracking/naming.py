"""A run's name and description, by which it is told from the study's other runs."""

from collections import Counter
from collections.abc import Iterator, Mapping

from whymake.pipeline.ending import Ending
from whymake.report.headline import headline
from whymake.report.paper.markdown import code, one_line, plain, released
from whymake.report.wording import short
from whymake.spec.folder import Run

_SHOWN, _DESCRIBED = 3, 6
_ORDER = ("unreliable", "inconclusive", "below", "above")

Texts = Mapping[str, str]


def verdicts(run: Run) -> list[str]:
    """Of each answer or, with no question, of what each scenario or change is worth or moves."""
    if run.answers:
        return [answer.verdict for answer in run.answers]
    rows = [*run.scenarios["verdict"], *run.findings["changes"]["verdict"]]
    if "unreliable" in rows:
        return ["unreliable"]
    worth = run.findings["scenario_benefits"].drop_duplicates("scenario")["verdict"]
    return [each for each in (worth if len(worth) else rows) if each in _ORDER]


def name(run: Run, changes: list[str] | None, experiment: str = "") -> str:
    """`above · estimand: ate → att`. A first run has no `changes`, and names its topic."""
    tally = Counter(verdicts(run))
    counted = [word + f" ×{tally[word]}" * (len(tally) > 1) for word in _ORDER if tally[word]]
    if changes is None:
        what = f"first run: {_topic(run)}"
    else:
        more = [f"{len(changes) - _SHOWN} more"] * (len(changes) > _SHOWN)
        what = "; ".join([*changes[:_SHOWN], *more]) or "rerun"
    parts = [", ".join(counted), experiment, short(one_line(what), 120)]
    return " · ".join(filter(None, parts))


def _topic(run: Run) -> str:
    if (question := run.settings.question) is None:
        return ", ".join([*run.settings.scenarios, *run.settings.changes])
    return f"{question.treatment or 'cutoff'} → {', '.join(question.outcome)}"


def changes(params: tuple[Texts, Texts], tags: tuple[Texts, Texts]) -> list[str]:
    """What differs between two runs, the earlier first: settings, then data and software."""

    def differs(start: str) -> bool:
        keys = (key for key in tags[0].keys() & tags[1].keys() if key.startswith(start))
        return any(tags[0][key] != tags[1][key] for key in keys)

    old, new = params
    if differs("versions.whymake"):  # A release's own further settings are no change of the user's.
        new = {key: value for key, value in new.items() if key in old}
    # MLflow's table shows only the start of a name.
    found = [each.removeprefix("question.") for each in dict.fromkeys(_settings(old, new))]
    found += ["new data"] * differs("data.sha256")
    return found + ["new code or packages"] * (differs("code.") or differs("versions."))


def _settings(old: Texts, new: Texts) -> Iterator[str]:
    for key in [*new, *sorted(old.keys() - new.keys())]:
        before, after = old.get(key), new.get(key)
        if before == after:
            continue
        if key == "estimators" and before and after:
            was, now = before.split(", "), after.split(", ")
            moves = [
                *(f"+{n}" for n in now if n not in was),
                *(f"−{n}" for n in was if n not in now),
            ]
            yield f"estimators: {' '.join(moves) or 'reordered'}"
        elif before is not None and after is not None:
            long = max(len(before), len(after)) > 40
            yield f"{key} edited" if long else f"{key}: {before} → {after}"
        elif (block := _whole_block(key, old if before is None else new)) is None:
            yield f"{key} removed" if after is None else f"{key}: {short(after, 40)}"
        elif not block.startswith("estimators."):
            yield f"{block} {'removed' if after is None else 'added'}"


def _whole_block(key: str, other: Texts) -> str | None:
    """The outermost block around this setting that the other run has nothing of."""
    parts = key.split(".")
    blocks = (".".join(parts[:depth]) for depth in range(1, len(parts)))
    return next((b for b in blocks if not any(k.startswith(f"{b}.") for k in other)), None)


def description(run: Run, changed: list[str] | None) -> str:
    """In Markdown: the run's ending as the console has it, and all that was changed."""
    findings = Ending.of(run).findings[:_DESCRIBED]
    said = " ".join(text for finding in findings for text in finding)
    lines = [line for lead, detail in findings for line in (lead, *detail.splitlines())]
    headlines = (headline(answer, run.settings) for answer in run.answers[:_DESCRIBED])
    lines += [each for each in headlines if each not in said]
    blocks = [plain(line.strip()) for line in lines if line.strip()]
    if changed:
        blocks.append(f"Changed since the previous run: {', '.join(map(code, changed[:20]))}.")
    kept, room = [], 4500  # Cut between blocks, since half a code span would be markup.
    for block in blocks:
        if (room := room - len(block) - 2) > 0:
            kept.append(block)
    return released("\n\n".join(kept))
