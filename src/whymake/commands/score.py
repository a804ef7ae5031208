"""What `whymake score` and `whymake.score` do: score a new table with a finished study's models.

The models are fitted again rather than stored, so that `results/` holds only tables, which every
later release can open.
"""

import os
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from whymake.analysis.scoring import Scorer
from whymake.data.source import fetch, local_files
from whymake.data.table import AnyFrame, Table
from whymake.pipeline.console import say
from whymake.pipeline.layout import Layout
from whymake.pipeline.store import checksum
from whymake.report.blocks import View
from whymake.report.heterogeneity.doubts import guessed, ranks
from whymake.spec.errors import StudyError
from whymake.spec.folder import Run, load, write_csv
from whymake.spec.progress import reported
from whymake.spec.settings.data import Data

_READING = {"encoding", "blanks"}
"""The settings that a table to score shares with the study's. Its layout is its own."""


class ScoreWarning(UserWarning):
    """The scores were made, and there is something to know before they are used."""


def score(folder: str | os.PathLike[str], table: AnyFrame | str | os.PathLike[str]) -> pd.DataFrame:
    """Predicted effects for a table, or a file of one, from the study in `folder`.

    There is a row for each `row` (its position, from 0), `outcome` and `contrast`. With a cost or
    a budget, `gain`, `segment` and `treat` follow the `effect`.
    """
    run, study = load(folder), Path(folder)
    if (study / "summary.json").exists():
        study = study.resolve().parent
    with reported(), TemporaryDirectory() as scratch, Layout(study).importable():
        if not isinstance(table, str | os.PathLike):
            new = Table.of(table)
        else:
            data = Data(source=os.fspath(table), **run.settings.data.model_dump(include=_READING))
            new = Table.open(fetch(data, Path.cwd(), Path(scratch)), data)
        scores, notices = _scorer(run, study)(new)
    for notice in [*notices, *_doubts(run)]:
        warnings.warn(notice, ScoreWarning, stacklevel=2)
    return scores


def export_scores(study: Path, table: str, out: Path) -> None:
    """Score `table` into a CSV or Parquet file, and say what to know before using it."""
    if out.suffix not in (".csv", ".parquet"):
        raise StudyError(f"`--out` must end in .csv or .parquet, and `{out}` does not.")
    layout = Layout(study)
    kept = [
        ("the table to score", Path(table)),
        *(("the study's table", path) for path in local_files(load(study).settings.data, study)),
        ("results/, where it would pass for part of a later run", layout.results),
    ]
    for what, path in kept:
        if out.resolve().is_relative_to(path.expanduser().resolve()):
            raise StudyError(f"`{out}` would write into {what}. Name another file with `--out`.")
    if os.path.lexists(out) and not (out.is_file() and _receipt(layout, out).exists()):
        raise StudyError(
            f"`{out}` exists, and may hold your work. Remove it, or name another file with `--out`."
        )
    target = out.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ScoreWarning)
        scores = score(study, table)
    with TemporaryDirectory(dir=target.parent, prefix=".scores-") as scratch:
        draft = Path(scratch, out.name)
        if out.suffix == ".csv":
            write_csv(scores, draft, [])
        else:
            scores.to_parquet(draft, index=False)
        layout.receipts.mkdir(parents=True, exist_ok=True)
        _receipt(layout, draft).touch()
        draft.replace(target)
    for each in caught:
        if each.category is ScoreWarning:
            say(f"Note: {each.message}")
    say(f"Scores: {target}")


def _receipt(layout: Layout, scores: Path) -> Path:
    return layout.receipts / checksum(scores).replace(":", "-")


def _scorer(run: Run, study: Path) -> Scorer:
    data = run.settings.data
    snapshot = fetch(data, study, Layout(study).sources)
    if snapshot.sha256 != run.manifest["data"]["sha256"]:
        what = "The result of `data.query`" if snapshot.inputs else f"`{data.source}`"
        raise StudyError(
            f"{what} has changed since the results were made. Restore it, or run the study again."
        )
    scorer = Scorer.refit(Table.open(snapshot, data), run.settings)
    if not scorer.reproduces(run.effects):
        raise StudyError(
            "The software no longer gives the per-row effects in `results/`, so the report would "
            "not describe these scores. Run the study again."
        )
    return scorer


def _doubts(run: Run) -> list[str]:
    doubts = []
    for answer in run.answers:
        view = View(
            run.findings.where(outcome=answer.outcome, contrast=answer.contrast), run.settings
        )
        subject = f"`{answer.outcome}` ({answer.contrast})"
        if answer.verdict == "unreliable":
            doubts.append(f"The study's answer on {subject} is unreliable, and so are its scores.")
        elif share := guessed(view):
            doubts.append(
                f"{share:.0%} of the study's rows were nearly certain of their arm, so the scores "
                f"of rows like them on {subject} are guesses."
            )
        elif not ranks(view):
            doubts.append(
                f"There is no evidence that the predicted effects on {subject} tell rows apart, "
                "so their order may be noise."
            )
    return doubts
