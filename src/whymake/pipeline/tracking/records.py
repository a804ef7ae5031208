"""What MLflow is told of a run: aggregates only, under names that it accepts."""

import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whymake.pipeline.metrics import (
    INTERVAL,
    flat_settings,
    flatten,
    further,
    headline,
    prefixes,
    real,
)
from whymake.pipeline.tracking.naming import verdicts
from whymake.report.reading import checks_on, own_row
from whymake.spec.analyses import analysis_settings, everyones, segment_changes
from whymake.spec.findings import Findings
from whymake.spec.folder import Run
from whymake.spec.inventory import own_files
from whymake.spec.outcomes import TOTALS
from whymake.spec.results import Answer, verdict

FILES = (
    *("report.html", "summary.json", "estimates.csv", "checks.csv", "scenarios.csv"),
    *("changes.csv", "analyses.csv", "analysis_estimates.csv", "analysis_checks.csv"),
    *("scorecard.csv", "params.yaml", "manifest.json", "figures/*.svg"),
    *("mediation.csv", "methods.md", "table1.csv", "flow.csv"),
)
"""All that is uploaded. Nothing here holds individual rows."""

LONGEST_VALUE = 6000
_BEST_FIRST = ("pass", "not_evaluated", "warn", "fail")
_NET = {"net_benefit": "net", "net_benefit_low": "ci_low", "net_benefit_high": "ci_high"}
_OF_SCENARIOS = (
    ("scenario_benefits", "scenario kind", _NET),
    ("scenarios", "scenario kind variable", {name: name for name in TOTALS[:3]}),
)


@dataclass(frozen=True)
class Record:
    """One MLflow run."""

    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]


def files(results: Path) -> list[Path]:
    return own_files(results, *FILES)


def parent(run: Run, name: str, tags: Mapping[str, str]) -> Record:
    """The analysis: its settings, provenance and answers."""
    facts = headline(run)
    settings = flat_settings(run.settings)
    provenance = flatten({key: run.manifest[key] for key in ("code", "versions")})
    provenance["data.sha256"] = run.manifest["data"]["sha256"]
    provenance |= flatten(run.manifest["data"].get("sources", {}), "data.sha256.")
    words = {key: value for key, value in facts.items() if isinstance(value, str)} | _vetoes(run)
    words["verdict"] = _overall(verdicts(run))
    if failed := dict.fromkeys(gate for answer in run.answers for gate in answer.failed):
        words["failed"] = ", ".join(failed)
    for prefix, answer in zip(prefixes(run.answers), run.answers, strict=True):
        words |= _checked(run, answer, answer.estimator, prefix)[1]
    return _record(name, settings, facts | _worth(run), {**tags, **words, **provenance})


def children(run: Run, tags: Mapping[str, str]) -> Iterator[Record]:
    """One record for each estimator. All use the same metric names."""
    settings = flat_settings(run.settings)
    for estimator in dict.fromkeys(run.estimates["estimator"]):
        metrics: dict[str, float] = {}
        words: dict[str, str] = {}
        for prefix, answer in zip(prefixes(run.answers), run.answers, strict=True):
            own = run.findings.where(
                outcome=answer.outcome, contrast=answer.contrast, estimator=estimator
            )
            for row in own["estimates"].to_dict("records"):
                start = prefix + ("everything." if row["adjustment"] == "everything" else "")
                metrics |= {start + key: row[key] for key in (*INTERVAL, "se", "n")}
                words |= {start + key: row[key] for key in ("status", "estimand", "note")}
            values, statuses = _checked(run, answer, estimator, prefix)
            metrics |= values
            words |= statuses | _judged(own, answer, estimator, prefix)
            words[prefix + "primary"] = str(answer.estimator == estimator).lower()
        starts = prefixes(run.answers)
        gates = (gate for start in starts for gate in words[f"{start}failed"].split(", "))
        words["failed"] = ", ".join(filter(None, dict.fromkeys(gates)))
        words["verdict"] = _overall([words[f"{start}verdict"] for start in starts])
        options = {k: v for k, v in settings.items() if k.startswith(f"estimators.{estimator}.")}
        params = {"estimator": estimator, "seed": settings["seed"], **options}
        yield _record(estimator, params, metrics, {**tags, **words})


def analyses(run: Run, tags: Mapping[str, str]) -> Iterator[Record]:
    """One record for each further analysis, with all its settings and the parent's metric names."""
    named = everyones(run.settings)
    for name, answers in run.further.items():
        facts = further(run, name)
        words = {key: value for key, value in facts.items() if isinstance(value, str)}
        rows = run.analyses[run.analyses["analysis"] == name].to_dict("records")
        for prefix, row in zip(prefixes(answers), rows, strict=True):
            words |= {prefix + key: row[key] for key in ("status", "failed", "note")}
        own = named.get(name) or analysis_settings(run.settings, segment_changes(rows[0]["where"]))
        params = {"analysis": name, **flat_settings(own)}
        # An estimator's run has the same parent, and a name is how a run is found again.
        label = f"{name} (analysis)" if name in run.settings.chosen else name
        yield _record(label, params, facts, {**tags, **words, "analysis": name})


def _overall(each: list[str]) -> str:
    """One word for several answers."""
    if "unreliable" in each:
        return "unreliable"
    return "mixed" if len(set(each)) > 1 else "".join(each[:1])


def _checked(
    run: Run, answer: Answer, estimator: str, prefix: str
) -> tuple[dict[str, float], dict[str, str]]:
    """Each check's value and status. One with several rows is as bad as its worst."""
    own = run.findings.where(outcome=answer.outcome, contrast=answer.contrast, estimator=estimator)
    rows = sorted(
        own["checks"].to_dict("records"), key=lambda row: _BEST_FIRST.index(row["status"])
    )
    worst = {f"{prefix}check.{row['check']}": row for row in rows}
    return {k: row["value"] for k, row in worst.items()}, {k: r["status"] for k, r in worst.items()}


def _judged(own: Findings, answer: Answer, estimator: str, prefix: str) -> dict[str, str]:
    """By its own interval and gates. Some gates, such as the self-test, try only the primary."""
    row, checks = own_row(own, estimator), checks_on(own, estimator)
    failed, unchecked = (
        list(dict.fromkeys(checks.loc[checks["gate"] & (checks["status"] == status), "check"]))
        for status in ("fail", "not_evaluated")
    )
    causal = row["status"] == "ok" and row["adjustment"] != "partial"
    sound = causal and row["estimand"] != "association" and not failed
    ruling: str = verdict(row["ci_low"], row["ci_high"], answer.threshold, sound=sound)
    if estimator == answer.estimator:
        ruling, failed, unchecked = answer.verdict, answer.failed, answer.unchecked
    elif row["status"] == "not_applicable":
        ruling, failed, unchecked = "not_applicable", [], []
    words = {"verdict": ruling, "failed": ", ".join(failed), "unchecked": ", ".join(unchecked)}
    return {prefix + key: value for key, value in words.items()}


def _worth(run: Run) -> dict[str, float]:
    """The net benefit of each policy and scenario, and what a scenario adds up to."""
    values: dict[str, float] = {}
    doubted = {answer.outcome for answer in run.answers if answer.verdict == "unreliable"}
    several = len({answer.outcome for answer in run.answers}) > 1
    for row in run.findings["policy_values"].to_dict("records"):
        parts = [row["outcome"] * several, "policy", row["policy"], row["arm"], "net_benefit"]
        for end in ("", "_low", "_high") if row["outcome"] not in doubted else ():
            values[".".join(filter(None, parts)) + end] = row[f"gain{end}"]
    vetoed = set(run.scenarios.query("verdict == 'unreliable'")["scenario"])
    for table, key, columns in _OF_SCENARIOS:
        for row in run.findings[table].to_dict("records"):
            start = ".".join(["scenarios", *(row[part] for part in key.split()), ""])
            if row["scenario"] not in vetoed:
                values |= {start + name: row[column] for name, column in columns.items()}
    return values


def _vetoes(run: Run) -> dict[str, str]:
    """The checks that each unreliable scenario or change failed."""
    return {
        f"{kind}s.{row[kind]}.failed": row["failed"]
        for kind, table in (("scenario", run.scenarios), ("change", run.changes))
        for row in table.to_dict("records")
        if row.get("failed")
    }


def legal(key: str) -> str:
    """A name that MLflow accepts. Where it had to change, a checksum keeps it distinct."""
    labels, dot, last = key.rpartition(".")
    return (_plain(labels, 160) + dot if labels else "") + (last and _plain(last, 60))


def _plain(text: str, most: int) -> str:
    plain = re.sub(r"[^\w.\- ]+", "_", text).lstrip(".")[:most]
    return text if plain == text else f"{plain} {zlib.crc32(text.encode()):08x}"


def _record(
    name: str, params: Mapping[str, Any], metrics: Mapping[str, Any], tags: Mapping[str, Any]
) -> Record:
    def texts(values: Mapping[str, Any]) -> dict[str, str]:
        return {legal(key): str(value)[:LONGEST_VALUE] for key, value in values.items() if value}

    numbers = {legal(key): float(value) for key, value in metrics.items() if real(value)}
    return Record(name[:200], texts(params), numbers, texts(tags))
