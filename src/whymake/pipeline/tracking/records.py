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
from whymake.spec.analyses import analysis_settings, everyones, segment_changes
from whymake.spec.folder import Run
from whymake.spec.inventory import own_files

FILES = (
    *("report.html", "summary.json", "estimates.csv", "checks.csv", "scenarios.csv"),
    *("changes.csv", "analyses.csv", "analysis_estimates.csv", "analysis_checks.csv"),
    *("scorecard.csv", "params.yaml", "manifest.json", "figures/*.svg"),
)
"""All that is uploaded. Nothing here holds individual rows."""

LONGEST_VALUE = 6000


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
    if _vetoes(run) and not run.answers:
        words["verdict"] = "unreliable"
    return _record(name, settings, facts, {**tags, **words, **provenance})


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
            for row in own["checks"].to_dict("records"):
                metrics[f"{prefix}check.{row['check']}"] = row["value"]
            words[prefix + "primary"] = str(answer.estimator == estimator).lower()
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


def title(run: Run) -> str:
    """`discount → sales (att)`."""
    question, vetoed = run.settings.question, "unreliable " * bool(_vetoes(run))
    if question is None:
        asked = {"what if": run.settings.scenarios, "what changed": run.settings.changes}
        return vetoed + "; ".join(f"{k}: {', '.join(names)}" for k, names in asked.items() if names)
    effect = f"{question.treatment or 'cutoff'} → {', '.join(question.outcome)}"
    return f"{effect} ({run.answers[0].estimand})"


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
