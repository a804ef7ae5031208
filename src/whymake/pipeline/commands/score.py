"""Writing the scores of `whymake score` to a file."""

import warnings
from pathlib import Path

from whymake.pipeline.layout import Layout
from whymake.pipeline.scoring import ScoreWarning, score
from whymake.spec.errors import StudyError
from whymake.spec.folder import load, write_csv


def export_scores(study: Path, table: str, out: Path) -> list[str]:
    """Score `table` into a CSV or Parquet file. Returns what to know before using the scores."""
    if out.suffix not in (".csv", ".parquet"):
        raise StudyError(f"`--out` must end in .csv or .parquet, and `{out}` does not.")
    kept = {
        "the table to score": Path(table),
        "the study's table": study / load(study).settings.data.source,
        "results/, which each run replaces": Layout(study).results,
    }
    for what, path in kept.items():
        if out.resolve().is_relative_to(path.expanduser().resolve()):
            raise StudyError(f"`{out}` would write into {what}. Name another file with `--out`.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ScoreWarning)
        scores = score(study, table)
    if out.suffix == ".csv":
        write_csv(scores, out, [])
    else:
        scores.to_parquet(out, index=False)
    return [str(each.message) for each in caught if each.category is ScoreWarning]
