"""A study of the user's own table. Nothing is assumed of what causes what."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from whymake.commands.init.draft import Basis, Draft, quoted, scalar
from whymake.data.cohort import select_cohort
from whymake.data.rows.kinds import is_text
from whymake.data.source import fetch
from whymake.data.table import Table
from whymake.data.table.labels import as_category, find
from whymake.spec.errors import StudyError
from whymake.spec.load import validate
from whymake.spec.settings.address import PUBLIC
from whymake.spec.settings.question import Question

_MOST_LEVELS = 20
_MOST_COLUMNS = 300
_WIDTH = 96

_PARAMS = """\
# Every key is described in whymake's docs/settings.md.
seed: 0

data:
{data}
  where: null        # a row filter, such as: age >= 18
  missing: stop      # at empty cells: stop, drop or impute

question:
{question}
  estimand: null     # whose effect: ate (everyone), att (the treated), atc or ato
  threshold: 0       # the effect that your decision hinges on

{columns}
{basis}

primary: null        # the estimator that gives the answer; null is the most robust that applies
"""

_OPEN_BASIS = """\
# Say why the comparison is fair: uncomment one of these, and fill it in.
#
# What was settled before the treatment, and affects both it and the outcome:
# confounders: [COLUMN, COLUMN]
#
# Or a causal graph, from which whymake works out what to adjust for:
# graph: |
#   COLUMN -> {treatment} -> {outcome}
#   COLUMN -> {outcome}
#
# Or, only if the treatment was assigned at random:
# confounders: []
# checks: {{allocation: {split}}}   # the split that was meant
#
# Or the same units followed over time:
# design: {{kind: panel, unit: COLUMN, time: COLUMN}}
#
# Or one series, with a row for each period before and after a launch:
# design: {{kind: series, time: COLUMN}}"""

_LISTED_BASIS = """\
# Each must have been settled before the treatment. A `graph` can stand in place of this list.
confounders: [{names}]"""

_EXPERIMENT = """\
confounders: []      # the treatment was assigned at random
covariates: []       # what was measured beforehand, which narrows the intervals
blocks: []           # the columns that it was randomised within, such as sites or pairs

checks:
  # The split that was meant, such as {split}. Arms of other sizes reveal lost rows.
  allocation: {given}"""

_OVER_TIME = """\
design: {{{keys}}}
covariates: []       # controls that the treatment cannot affect"""

_NO_SPLIT = (
    "Give the split that the experiment was meant to have in `checks.allocation`, such as "
    "`{split}`. Without it the study runs, but lists the split as not checked."
)

_NO_BASIS = (
    "Say what causes both the treatment and the outcome, as `confounders` or as a `graph`. "
    "The table's columns are listed there."
)


def from_table(study: Path, source: str, asked: Mapping[str, str | None], stated: Basis) -> Draft:
    """`asked` holds keys of `question`. `source` is as typed, from the working directory."""
    confounders, split = stated.confounders, stated.split
    given = {key: text for key, text in asked.items() if text is not None}
    settings = validate({"data": {"source": source}, "question": given, "confounders": confounders})
    question = settings.question
    assert question is not None
    levels: dict[str, list[str]] = {}
    with TemporaryDirectory() as scratch:
        snapshot = fetch(settings.data, Path(), Path(scratch))
        try:
            table = Table.open(snapshot, settings.data)
        except StudyError as error:  # The remedy is a key of the file that is yet to be written.
            columns, todo = [], [str(error)]
        else:
            for name in (
                given["treatment"],
                given["outcome"],
                *confounders,
                *stated.followed.values(),
            ):
                table.position(name)
            others = set(table.columns) - {*given.values(), *confounders}
            if confounders and str(study) in others and not study.exists():
                raise StudyError(
                    f"`{study}` is a column, but was read as the study's folder. Put commas "
                    "between names, as in --confounders A,B. If it is the folder, make it first."
                )
            columns, (levels, todo) = table.columns, _try(table, question, confounders)

    draft = _place(study, source)
    data = [f"  source: {scalar(next(iter(draft.tables), source))}"]
    if source.removeprefix(PUBLIC).startswith(("http://", "https://")):
        data.append(f'  sha256: "{snapshot.sha256}"')
    names = {key: _node(given[key]) for key in ("treatment", "outcome")}
    listed = _LISTED_BASIS.format(names=", ".join(map(scalar, confounders)))
    arms = levels.get("treatment", ["0", "1"])
    equal = _mapping(dict.fromkeys(arms, 1))
    if split is not None:
        given_split = _mapping(_shares(split, arms if columns else None)) if split else "null"
        basis = _EXPERIMENT.format(split=equal, given=given_split)
        todo += [_NO_SPLIT.format(split=equal)] * (not split)
    elif confounders:
        basis = listed
    elif stated.design:
        keys = ", ".join(f"{key}: {scalar(value)}" for key, value in stated.design.items())
        basis = _OVER_TIME.format(keys=keys)
    else:
        basis, todo = _OPEN_BASIS.format(**names, split=equal), [*todo, _NO_BASIS]
    params = _PARAMS.format(
        data="\n".join(data),
        question="\n".join(_question(given, levels)),
        columns="\n".join([*_columns(columns), "#"]) if columns else "#",
        basis=basis,
    )
    return replace(draft, params=params, todo=todo)


def _shares(split: str, arms: Sequence[str] | None) -> dict[str, float]:
    """From `equal`, or from pairs such as `old=90%, new=10%`. `arms` are None if unknown."""
    if split.strip().lower() == "equal" and arms:
        return dict.fromkeys(arms, 1)
    pairs = [re.fullmatch(r"(.+?)[=:]\s*(\d*\.?\d+)\s*%?\s*", each) for each in split.split(",")]
    shares = {pair[1].strip(): float(pair[2]) for pair in pairs if pair}
    fits = not arms or sorted(find(name, arms) or "" for name in shares) == sorted(arms)
    if len(shares) < max(len(pairs), 2) or not all(shares.values()) or not fits:
        example = ",".join(f"{arm}=1" for arm in arms or ("old", "new"))
        raise StudyError(f"--allocation takes `equal`, or a share for each arm, as in `{example}`.")
    return shares


def _mapping(shares: Mapping[str, float]) -> str:
    return "{" + ", ".join(f"{_level(arm)}: {share:g}" for arm, share in shares.items()) + "}"


def _place(study: Path, source: str) -> Draft:
    """A local table must lie inside the study, or no copy or clone of the study would have it."""
    path = Path(source).expanduser().resolve()
    if not path.exists():
        return Draft("")
    if path.is_relative_to(study.resolve()):
        return Draft("", tables=(path.relative_to(study.resolve()).as_posix(),))
    home = f"data/{Path(source).name or path.name}"
    return Draft("", {home: path}, (home,))


def _try(
    table: Table, question: Question, confounders: Sequence[str]
) -> tuple[dict[str, list[str]], list[str]]:
    """The labels among which the user may have to choose, and what would stop a run."""
    levels = {}
    try:
        for key, name in (("treatment", str(question.treatment)), ("outcome", question.outcome[0])):
            column = table.load([name])[name]
            if column.nunique() <= (_MOST_LEVELS if key == "treatment" else 2):
                labels = list(as_category(column).cat.categories)
                if is_text(column) or (key == "treatment" and labels != ["0", "1"]):
                    levels[key] = labels
        select_cohort(table, table.data, question, question.outcome[0], confounders)
    except StudyError as error:
        return levels, [str(error)]
    return levels, []


def _question(given: Mapping[str, str], levels: Mapping[str, list[str]]) -> Iterator[str]:
    hints = {
        "treatment": {"control": "the arm to compare with", "treated": "null is every other arm"},
        "outcome": {"event": "the value that counts"},
    }
    for column, keys in hints.items():
        found = f"    # {', '.join(map(scalar, levels[column]))}" if column in levels else ""
        yield f"  {column}: {scalar(given[column])}{found}"
        for key, hint in keys.items():
            if key in given or column in levels:
                yield f"  {key}: {_level(given.get(key))}".ljust(20) + f" # {hint}"


def _level(text: str | None) -> str:
    if text is None:
        return "null"
    return text if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text) else scalar(text)


def _node(name: str) -> str:
    return name if name.isidentifier() else quoted(name)


def _columns(names: Sequence[str]) -> Iterator[str]:
    """Comment lines that break between names, and never inside one."""
    shown = [f"{scalar(name)}," for name in names[:_MOST_COLUMNS]]
    if len(names) > _MOST_COLUMNS:
        shown.append(f"and {len(names) - _MOST_COLUMNS:,} more")
    line = "# The table's columns:"
    for name in shown:
        if len(line) + len(name) >= _WIDTH:
            yield line
            line = "#  "
        line += f" {name}"
    yield line.rstrip(",")
