"""A run's headline numbers and settings under flat keys, for DVC, MLflow and `whymake diff`."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whymake.pipeline.layout import Layout
from whymake.pipeline.store import write_whole
from whymake.spec.outcomes import TOTALS
from whymake.spec.settings.study import Settings

if TYPE_CHECKING:
    from whymake.spec.folder import Run
    from whymake.spec.results import Answer

INTERVAL = ("estimate", "ci_low", "ci_high")
DIAGNOSTICS = (
    *("overlap", "balance", "robustness_value"),
    *("pre_trends", "pre_fit", "weak_instrument", "manipulation"),
)
"""The checks whose values stand beside the answer, where the design has them."""
_FAMILY = ("family_low", "family_high")
_COUNTS = ("n", "gates_failed", "gates_unchecked", "warnings")
_OF_A_LIFT = ("scale", "baseline")
_WHAT_IF = ("scenarios.", "changes.")
_PART = ("verdict", "contribution", "ci_low", "ci_high")
_LABELS = ("verdict", "estimator", "estimand")


def write(run: "Run", folder: Path) -> None:
    """Write metrics.json, and the points that `dvc plots` draws."""
    from whymake.spec.folder import write_json

    write_json(headline(run), folder / "metrics.json")
    write_json(list(_points(run)), folder / "forest.json")


def mirror(results: Path, study: Path) -> str | None:
    """Copy metrics.json to the study's root, since a DVC metric cannot lie inside an output.

    Says so if the file there is the user's.
    """
    content, copy = (results / "metrics.json").read_bytes(), study / "metrics.json"
    if copy.is_file() and copy.read_bytes() == content:
        return None
    if os.path.lexists(copy) and not _ours(copy, json.loads(content)):
        return (
            "metrics.json holds what whymake did not write, and was left as it is. Rename it, so "
            "that DVC shows this run's metrics, which are in results/metrics.json."
        )
    write_whole(copy, content)
    return None


def _ours(path: Path, latest: dict[str, Any]) -> bool:
    """Known by the store or else by its keys, since git brings back those of anyone's runs."""
    try:
        keys = json.loads(path.read_bytes()).keys()
    except (OSError, ValueError, AttributeError):
        return False
    stored = Layout(path.parent).store.glob("tables/*/files/metrics.json")
    if path.read_bytes() in map(Path.read_bytes, stored):
        return True
    names = {key.rpartition(".")[2] for key in keys}
    known = {
        *INTERVAL,
        *DIAGNOSTICS,
        *_COUNTS,
        *_OF_A_LIFT,
        *TOTALS,
        *_LABELS,
        *_FAMILY,
        *_PART,
        "change",
        "difference",
        "decision",
    }
    known |= {key.rpartition(".")[2] for key in latest}
    signed = "gates_unchecked" in names or all(key.startswith(_WHAT_IF) for key in keys)
    return signed and names <= known


def headline(run: "Run") -> dict[str, float | str]:
    """Each answer with its key diagnostics, then decisions, analyses, scenarios and changes."""
    values: dict[str, Any] = {}
    for prefix, answer in zip(prefixes(run.answers), run.answers, strict=True):
        values |= {prefix + key: value for key, value in _facts(run, answer).items()}
    for each in run.decisions.itertuples():
        values[f"{each.contrast}." * (len(run.decisions) > 1) + "decision"] = each.decision
    for name in run.further:
        values |= {f"analyses.{name}.{key}": value for key, value in further(run, name).items()}
    rows = run.scenarios.to_dict("records")
    kinds = Counter((row["scenario"], row["variable"]) for row in rows)
    for row in rows:
        kind = f"{row['kind']}." if kinds[row["scenario"], row["variable"]] > 1 else ""
        prefix = f"scenarios.{row['scenario']}.{kind}{row['variable']}."
        values |= {prefix + key: row.get(key) for key in ("verdict", "change", "ci_low", "ci_high")}
    for row in run.findings["change_totals"].to_dict("records"):
        values[f"changes.{row['change']}.difference"] = row["difference"]
    for row in run.changes.to_dict("records"):
        values |= {f"changes.{row['change']}.{row['variable']}.{key}": row[key] for key in _PART}
    return {key: value for key, value in values.items() if isinstance(value, str) or real(value)}


def further(run: "Run", name: str) -> dict[str, Any]:
    """The answers of one further analysis."""
    answers = run.further[name]
    values: dict[str, Any] = {}
    rows = run.analyses[run.analyses["analysis"] == name].to_dict("records")
    for prefix, answer, row in zip(prefixes(answers), answers, rows, strict=True):
        facts = {
            key: row[key] for key in (*INTERVAL, *_FAMILY, *_LABELS, *TOTALS) if row[key] != ""
        }
        facts["n"] = int(row["n"]) if real(row["n"]) else None
        facts |= {"gates_failed": len(answer.failed), "gates_unchecked": len(answer.unchecked)}
        values |= {prefix + key: value for key, value in facts.items()}
    return values


def prefixes(answers: Sequence["Answer"]) -> list[str]:
    """What sets each answer's metrics apart: nothing if it is alone, else `sales.b vs a.`."""
    varied = [key for key in ("outcome", "contrast") if len({getattr(a, key) for a in answers}) > 1]
    return ["".join(f"{getattr(answer, key)}." for key in varied) for answer in answers]


def real(value: Any) -> bool:
    """Whether this is a finite number. Neither JSON nor a metric can hold the others."""
    return isinstance(value, int | float) and isfinite(value)


def _facts(run: "Run", answer: "Answer") -> dict[str, Any]:
    own = run.findings.where(
        outcome=answer.outcome, contrast=answer.contrast, estimator=answer.estimator
    )
    checks, estimates = own["checks"], own["estimates"]
    rows = estimates[estimates["adjustment"] != "everything"].to_dict("records")
    measured = {row["check"]: row["value"] for row in checks.to_dict("records")}
    return {
        **{key: getattr(answer, key) for key in (*INTERVAL, *_LABELS, *TOTALS)},
        **{key: getattr(answer, key) for key in _OF_A_LIFT if answer.scale == "relative"},
        "n": int(rows[0]["n"]) if rows and real(rows[0]["n"]) else None,
        "gates_failed": len(answer.failed),
        "gates_unchecked": len(answer.unchecked),
        "warnings": int((checks["status"] == "warn").sum()),
        **{name: measured.get(name) for name in DIAGNOSTICS},
        **{
            f"{row['part']}.{key}": row[key]
            for row in own["mediation"].query("part != 'total'").to_dict("records")
            for key in (*INTERVAL, "verdict")
        },
    }


def _points(run: "Run") -> Iterator[dict[str, Any]]:
    def point(panel: str, label: str, *interval: float) -> dict[str, Any]:
        ends = (value if real(value) else None for value in interval)
        return {"panel": panel, "label": label, **dict(zip(INTERVAL, ends, strict=True))}

    for row in run.estimates.to_dict("records"):
        if row["status"] == "ok" and row["adjustment"] != "everything":
            panel = f"{row['outcome']}: {row['contrast']}"
            yield point(panel, row["estimator"], *(row[key] for key in INTERVAL))
    for row in run.analyses.query("verdict != 'unreliable'").to_dict("records"):
        panel = f"Further analyses of {row['outcome']}: {row['contrast']}"
        yield point(panel, row["analysis"], *(row[key] for key in INTERVAL))
    for row in run.scenarios.to_dict("records"):
        label = f"{row['scenario']} ({row['kind']})"
        panel = f"Change in {row['variable']}"
        yield point(panel, label, row["change"], row["ci_low"], row["ci_high"])
    for row in run.changes.query("verdict != 'unreliable'").to_dict("records"):
        panel = f"Contributions to {row['change']}"
        yield point(panel, row["variable"], row["contribution"], row["ci_low"], row["ci_high"])


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{a: {b: 1}}` as `{"a.b": 1}`. Keys that are not set are left out."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        elif value is not None or prefix.startswith("analyses."):  # There, null is a change.
            flat[f"{prefix}{key}"] = value
    return flat


def flat_settings(settings: Settings) -> dict[str, str]:
    """Every setting as text, with `estimators` listing those that ran."""
    options = {name: each.model_dump(mode="json") for name, each in settings.chosen.items()}
    values = flatten(settings.model_dump(mode="json") | {"estimators": options})
    return {key: _text(value) for key, value in (values | {"estimators": list(options)}).items()}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value)) or "[]"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
