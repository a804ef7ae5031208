"""The end of the report: every check, and what it takes to get the same answer again."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from whymake.report.blocks import Block, Bullets, Code, Details, Grid, Heading, Text, View
from whymake.report.concerns import concerns, own_checks
from whymake.report.reading import checks_on
from whymake.report.scale import exact
from whymake.report.wording import check_title
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import CHECKS
from whymake.spec.load import as_yaml
from whymake.spec.words import joined

_SIDES: dict[str | None, str] = {"below": "≤\u00a0", "above": "≥\u00a0"}
_TALLY = {
    "fail": "failed",
    "warn": "gave a warning",
    "not_evaluated": "could not be evaluated",
    "pass": "passed",
}
_CONCERNS = {"fail": "Failures", "warn": "Warnings", "not_evaluated": "Not evaluated"}
_COLUMNS = "The value is what a check measures, with shares as fractions of 1."


def checks(view: View) -> Iterator[Block]:
    """Those that bear on the answer, then the other estimators'."""
    everyone = view.findings["checks"]
    if everyone.empty:
        return
    if view.answer is None:
        yield Grid(checks_table(everyone.assign(gate=False)), _COLUMNS)
        return
    own = checks_on(view.findings, view.answer.estimator)
    if len(own):
        yield Text(f"Of the checks on the design and the primary method, {_tally(own)}.")
        yield Grid(
            checks_table(own),
            "A gate makes the answer unreliable if it fails. The other checks only warn. Passing "
            "them all does not show that the assumptions hold. " + _COLUMNS,
        )
    for name in everyone.drop(index=own.index)["estimator"].unique():
        rows = checks_on(view.findings, name).drop(index=own.index, errors="ignore")
        yield Details(f"{ESTIMATORS[name].title}: {_tally(rows)}", [Grid(checks_table(rows))])


def summary(view: View) -> Iterator[Block]:
    """For a whole run of many comparisons: a line for each check, then all that did not pass."""
    own = own_checks(view)
    if own.empty:
        return
    yield Text(f"Of the checks on the design and the primary method, {_tally(own)}.")
    lines = [
        {
            "Check": check_title(str(check)) + " (gate)" * bool(rows["gate"].any()),
            "Status": min(rows["status"], key=list(_TALLY).index),
            "Comparisons": _tally(rows),
        }
        for check, rows in own.groupby("check", sort=False)
    ]
    yield Grid.of(
        sorted(lines, key=lambda line: list(_TALLY).index(line["Status"])),
        "The status is the worst over the comparisons. A gate makes an answer unreliable if it "
        "fails. The other checks only warn. `checks.csv` has every value, limit and finding, and "
        "those of the other methods.",
    )
    for status, title in _CONCERNS.items():
        if found := concerns(view, status):
            yield Heading(title)
            yield Bullets([each.sentence for each in found])


def _tally(rows: pd.DataFrame) -> str:
    counts = rows["status"].value_counts()
    if list(counts.index) == ["pass"] and len(rows) > 2:
        return f"all {len(rows)} passed"
    return joined(f"{counts[key]} {words}" for key, words in _TALLY.items() if key in counts)


def checks_table(rows: pd.DataFrame) -> pd.DataFrame:
    """The worst first."""
    rows = rows.sort_values("status", key=lambda s: s.map(list(_TALLY).index), kind="stable")
    slight = (rows["value"] != 0) & (rows["value"].abs() < rows["limit"].abs() / 1000)
    return pd.DataFrame(
        {
            "Check": rows["check"].map(check_title)
            + rows["gate"].map({True: " (gate)", False: ""}),
            "Status": rows["status"],
            "Value": rows["value"].astype(object).mask(slight, "≈ 0"),
            "Limit": list(map(_limit, rows["check"], rows["limit"])),
            "Finding": rows["message"],
        }
    )


def _limit(check: str, limit: float) -> str | float:
    """With the side of it that passes."""
    side = _SIDES.get(CHECKS[check].passes, "") if check in CHECKS else ""
    return limit if pd.isna(limit) else side + exact(float(f"{limit:.3g}"))


def reproduction(view: View) -> Iterator[Block]:
    """For the whole run."""
    manifest = view.manifest
    yield Text(
        "The same data, settings and versions give the same numbers. In the study's folder, "
        "`whymake verify` recomputes them from nothing and compares them with these."
    )
    marks = {
        "Seed": str(view.settings.seed),
        "SHA-256 of the data": manifest.get("data", {}).get("sha256"),
        **{
            f"SHA-256 of the source {name}": value
            for name, value in manifest.get("data", {}).get("sources", {}).items()
        },
        **{f"Hash of the {part} code": value for part, value in manifest.get("code", {}).items()},
    }
    yield Code("\n".join(f"{label}: {value}" for label, value in marks.items() if value))
    yield Details("Settings that differ from the defaults", [Code(_settings(view))])
    if versions := manifest.get("versions"):
        listed = ", ".join(f"{name} {version}" for name, version in versions.items())
        yield Details("Versions", [Text(listed, "small")])


def _settings(view: View) -> str:
    values = view.settings.model_dump(mode="json", exclude_defaults=True)
    return as_yaml({key: value for key, value in without_sources(values).items() if value != {}})


def without_sources(values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings less any table's address, which is no business of whoever is sent the report."""
    kept = dict(values)
    if kept.get("data"):
        kept["data"] = {key: value for key, value in kept["data"].items() if key != "source"}
    if kept.get("analyses"):
        kept["analyses"] = {name: without_sources(own) for name, own in kept["analyses"].items()}
    return kept
