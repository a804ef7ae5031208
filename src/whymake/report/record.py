"""The end of the report: every check, and what it takes to get the same answer again."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from whymake.report.blocks import Block, Bullets, Code, Details, Grid, Heading, Text, View
from whymake.report.checks.measures import legend, measured
from whymake.report.concerns import concerns, own_checks
from whymake.report.reading import checks_on, methods
from whymake.report.telling import in_nouns
from whymake.report.wording import check_title
from whymake.spec.load import as_yaml
from whymake.spec.words import joined

_TALLY = {
    "fail": "failed",
    "warn": "gave a warning",
    "not_evaluated": "could not be evaluated",
    "pass": "passed",
}
_CONCERNS = {"fail": "Failures", "warn": "Warnings", "not_evaluated": "Not evaluated"}
_GATES = "A gate makes the answer unreliable if it fails, and the other checks only warn."


def checks(view: View) -> Iterator[Block]:
    """Those that bear on the answer, then the other estimators'."""
    everyone = view.findings["checks"]
    if everyone.empty:
        return
    if view.answer is None:
        yield checks_table(everyone.assign(gate=False), view)
        return
    own = checks_on(view.findings, view.answer.estimator)
    if len(own):
        yield Text(f"Of the checks on the design and the primary method, {_tally(own)}. {_GATES}")
        yield checks_table(own, view)
    if view.answer.verdict == "unreliable":
        yield Text("With no answer to weigh, the checks of its robustness are left out.", "small")
    if len(others := everyone.drop(index=own.index)):
        yield Text(
            f"Of the checks on the other methods, {_tally(others)}. None of these affects the "
            "answer, and `checks.csv` has them all."
        )
        if not view.settings.report.full:
            others = others[others["status"].isin(["warn", "fail"])]
    if len(others):
        table = checks_table(others.assign(gate=False), view, methods(view, others) + ": ")
        yield Details("The other methods' checks", [table])


def summary(view: View) -> Iterator[Block]:
    """For a whole run of many comparisons: a line for each check, then all that did not pass."""
    own = own_checks(view)
    if own.empty:
        return
    yield Text(f"Of the checks on the design and the primary method, {_tally(own)}.")
    lines = [
        {
            "Check": in_nouns(check_title(str(check)), view.settings)
            + " (gate)" * bool(rows["gate"].any()),
            "Status": min(rows["status"], key=list(_TALLY).index),
            "Comparisons": _tally(rows),
        }
        for check, rows in own.groupby("check", sort=False)
    ]
    yield Grid.of(
        sorted(lines, key=lambda line: list(_TALLY).index(line["Status"])),
        f"The status is the worst over the comparisons. {_GATES} `checks.csv` has every value, "
        "limit and finding, and those of the other methods.",
    )
    for status, title in _CONCERNS.items():
        if found := concerns(view, status):
            yield Heading(title)
            yield Bullets([each.sentence for each in found])


def _tally(rows: pd.DataFrame) -> str:
    counts = rows["status"].value_counts()
    if list(counts.index) == ["pass"] and len(rows) > 2:
        return f"all {len(rows)} passed"
    return joined(f"{counts[each]} {words}" for each, words in _TALLY.items() if each in counts)


def checks_table(rows: pd.DataFrame, view: View, owners: pd.Series | str = "") -> Grid:
    """The worst first."""
    titles = rows["check"].map(lambda name: in_nouns(check_title(name), view.settings))
    rows = rows.assign(title=owners + titles + rows["gate"].map({True: " (gate)", False: ""}))
    rows = rows.sort_values("status", key=lambda s: s.map(list(_TALLY).index), kind="stable")
    lines = [
        (r.title, r.status, *measured(r.check, r.value, r.limit, view.scale), r.message)
        for r in rows.itertuples()
    ]
    table = pd.DataFrame(lines, columns=["Check", "Status", "Value", "Passes if", "Finding"])
    return Grid(table, legend(dict(zip(rows["check"], table["Value"], strict=True))))


def reproduction(view: View) -> Iterator[Block]:
    """For the whole run."""
    manifest = view.manifest
    yield Text(
        "The same data, settings and versions give the same numbers. In the study's folder, "
        "`whymake verify` recomputes them from nothing and compares them with these."
    )
    if not view.settings.report.full:
        yield Text(
            "Every result is in `results/tables/`. `report.full: true` adds the models' workings "
            "and the remaining tables to this report."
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
