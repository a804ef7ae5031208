"""The layout of `results/`: writing a run's tables, and reading them back."""

import json
from dataclasses import asdict, dataclass
from os import PathLike, fstat
from os.path import samestat
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from whymake.spec.errors import StudyError, listing
from whymake.spec.findings import Conclusion, Findings
from whymake.spec.inventory import absent, own_files
from whymake.spec.load import read_settings, write_settings
from whymake.spec.migration import migrate_answer, migrate_table
from whymake.spec.posterior import write_posterior
from whymake.spec.results import FORMAT
from whymake.spec.settings.study import Settings
from whymake.spec.tables import TABLES, kept_as

# A spreadsheet runs a cell that starts with one of these. A leading apostrophe keeps it text.
_FORMULA = r"('*[=+\-@\t\r])"


@dataclass(frozen=True)
class Run(Conclusion):
    """A finished run, as stored."""

    settings: Settings
    manifest: dict[str, Any]

    @property
    def estimates(self) -> pd.DataFrame:
        return self.findings["estimates"]

    @property
    def checks(self) -> pd.DataFrame:
        return self.findings["checks"]

    @property
    def scenarios(self) -> pd.DataFrame:
        return self.findings["scenarios"]

    @property
    def mediation(self) -> pd.DataFrame:
        return self.findings["mediation"]

    @property
    def changes(self) -> pd.DataFrame:
        return self.findings["changes"]

    @property
    def analyses(self) -> pd.DataFrame:
        return self.findings["analyses"]

    @property
    def effects(self) -> pd.DataFrame:
        return self.findings["effects"]

    @property
    def scorecard(self) -> pd.DataFrame:
        return self.findings["scorecard"]

    @property
    def decisions(self) -> pd.DataFrame:
        return self.findings["decisions"]

    @property
    def summary(self) -> dict[str, Any]:
        return _summary(self)


def save(run: Run, folder: Path) -> None:
    """Write everything but the report."""
    (folder / "tables").mkdir(parents=True, exist_ok=True)
    for name in sorted({"estimates", "checks", *run.findings.tables}):
        table = run.findings[name]
        if name in kept_as("csv"):
            write_csv(table, folder / f"{name}.csv", list(TABLES[name].columns))
        else:
            home = folder if name in kept_as("private") else folder / "tables"
            table.to_parquet(home / f"{name}.parquet", index=False)
    write_posterior(run.findings, folder / "posterior.nc")
    write_settings(run.settings, folder / "params.yaml")
    write_json(_summary(run), folder / "summary.json")
    write_json(run.manifest, folder / "manifest.json")


def load(folder: str | PathLike[str]) -> Run:
    """A run's answers, tables and settings, from a study's folder or its `results/`."""
    folder = Path(folder)
    if (folder / "results" / "summary.json").exists():
        folder = folder / "results"
    path = folder / "summary.json"
    if not path.exists():
        raise StudyError(f"`{folder}` holds no results. Run `whymake run` in the study first.")
    # A new run takes the summary away before anything else, so the same file means the same run.
    with path.open("rb") as file:
        try:
            return _read(folder, json.load(file))
        finally:
            if not (path.exists() and samestat(fstat(file.fileno()), path.stat())):
                raise StudyError(f"A run replaced `{folder}` while it was read. Try again.")


def _read(folder: Path, summary: dict[str, Any]) -> Run:
    if summary["format"] > FORMAT:
        raise StudyError(f"`{folder}` was written by a newer whymake. Upgrade to read it.")
    if lost := absent(folder, "manifest.json", "*.csv"):
        raise StudyError(
            f"`{folder}` holds part of a run: it lacks {listing(lost, 3)}. Copy all of it, or run "
            "`whymake run` in the study."
        )
    private = (f"{name}.parquet" for name in kept_as("private"))
    parquet = own_files(folder, *private, "tables/*.parquet")
    tables = {path.stem: _read_parquet(path) for path in parquet}
    for path in own_files(folder, *(f"{name}.csv" for name in kept_as("csv"))):
        tables[path.stem] = _read_csv(path)
    tables = {name: migrate_table(name, table) for name, table in tables.items()}
    findings = Findings(tables, validate=False)
    return Run(
        answers=[migrate_answer(answer, findings) for answer in summary["answers"]],
        findings=findings,
        settings=read_settings(folder / "params.yaml", stored=True),
        manifest=json.loads((folder / "manifest.json").read_bytes()),
        further={
            name: [migrate_answer(answer, findings) for answer in answers]
            for name, answers in summary.get("analyses", {}).items()
        },
    )


def write_json(value: Any, path: Path) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def _summary(conclusion: Conclusion) -> dict[str, Any]:
    summary = {"format": FORMAT, "answers": [asdict(answer) for answer in conclusion.answers]}
    if "decisions" in conclusion.findings:
        summary["decisions"] = conclusion.findings["decisions"].to_dict("records")
    if further := conclusion.further:
        summary["analyses"] = {name: list(map(asdict, own)) for name, own in further.items()}
    return summary


def write_csv(table: pd.DataFrame, path: Path, first: list[str]) -> None:
    table = table.reindex(columns=[*first, *table.columns.difference(first, sort=False)])
    text = table.select_dtypes(object).replace(f"^{_FORMULA}", r"'\1", regex=True)
    table.assign(**text).to_csv(path, index=False, lineterminator="\n")


def _read_parquet(path: Path) -> pd.DataFrame:
    """On tables so small, threads cost more than they save."""
    with pq.ParquetFile(path) as file:
        return file.read(use_threads=False).to_pandas(use_threads=False)


def _read_csv(path: Path) -> pd.DataFrame:
    table = pd.read_csv(
        path,
        dtype={name: str for name, kind in TABLES[path.stem].columns.items() if kind is str},
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
    )
    text = table.select_dtypes(object).fillna("").replace(f"^'{_FORMULA}", r"\1", regex=True)
    return table.assign(**text)
