"""Writing the scores of `whymake score` to a file."""

import os
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from whymake.pipeline.layout import Layout
from whymake.pipeline.scoring import ScoreWarning, score
from whymake.pipeline.store import checksum
from whymake.spec.errors import StudyError
from whymake.spec.folder import load, write_csv


def export_scores(study: Path, table: str, out: Path) -> list[str]:
    """Score `table` into a CSV or Parquet file. Returns what to know before using the scores."""
    if out.suffix not in (".csv", ".parquet"):
        raise StudyError(f"`--out` must end in .csv or .parquet, and `{out}` does not.")
    layout = Layout(study)
    kept = {
        "the table to score": Path(table),
        "the study's table": study / load(study).settings.data.source,
        "results/, where it would pass for part of a later run": layout.results,
    }
    for what, path in kept.items():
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
    return [str(each.message) for each in caught if each.category is ScoreWarning]


def _receipt(layout: Layout, scores: Path) -> Path:
    return layout.receipts / checksum(scores).replace(":", "-")
