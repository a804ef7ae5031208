"""What `whymake check` prints: how the study will be run, before anything is fitted."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from whymake.analysis.api import inspect
from whymake.analysis.designs.base import Comparison, Prepared
from whymake.analysis.further.segments import segments
from whymake.analysis.preparation import refusals, why_not
from whymake.commands.run import make_missing
from whymake.data.rows.unused import without_columns
from whymake.data.source import fetch
from whymake.data.table import Table
from whymake.graph.adjustment import judge
from whymake.pipeline.console import heading, say, table
from whymake.pipeline.layout import Layout
from whymake.report.changes.wording import what_moved
from whymake.report.scenarios.wording import condition
from whymake.spec.aims import Aim
from whymake.spec.analyses import Analysis, analyses, other_tables, source_of, sources
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.errors import StudyError, listing
from whymake.spec.findings import Findings
from whymake.spec.load import read_settings
from whymake.spec.own_notebooks import own_notebooks
from whymake.spec.plan import SOURCE, Failure
from whymake.spec.progress import reported
from whymake.spec.settings.base import Model
from whymake.spec.settings.data import Data
from whymake.spec.settings.study import Settings
from whymake.spec.words import count


def check(study: Path, adjust: Sequence[str] | None = None) -> bool:
    """Print the study, or raise what would stop it. False if `adjust` is not a valid set."""
    layout = Layout(study)
    make_missing(study)
    settings = read_settings(layout.params)
    if adjust is not None and (settings.graph is None or settings.question is None):
        raise StudyError(
            "`--adjust` judges a set by the study's `graph` and `question`. Give both."
        )

    def read(data: Data) -> Table:
        return Table.open(fetch(data, study, layout.sources), data)

    own = own_notebooks(study, settings.report)
    with reported():
        source = read(settings.data)
    with reported(), layout.importable():
        prepared = inspect(source, settings)
        if adjust is not None:
            return _judge(prepared, adjust)
        tables = {SOURCE: source, **other_tables(settings, read)}
        further = [
            (each.name, _preview(each, tables[source_of(each, sources(settings))]))
            for each in analyses(settings, segments(source, settings))
        ]
    for outcome in dict.fromkeys(comparison.outcome for comparison in prepared.comparisons):
        comparisons = [each for each in prepared.comparisons if each.outcome == outcome]
        with layout.importable():
            _outcome(comparisons, prepared.findings.where(outcome=outcome), settings)
    if further:
        heading("Further analyses")
        table(
            (name, f"cannot run: {it.reason}" if isinstance(it, Failure) else it)
            for name, it in further
        )
    if settings.scenarios:
        heading("Scenarios")
        table([name, f"{condition(each)}."] for name, each in settings.scenarios.items())
    if settings.changes:
        heading("Changes")
        table([name, what_moved(each)] for name, each in settings.changes.items())
    if settings.question is None:
        heading("Rows")
        table(_rows(prepared.findings["attrition"]), ("", "removed", "left", ""))
    if own:
        heading("Notebooks")
        table([notebook.path, count(len(notebook.cells), "cell")] for notebook in own.values())
    said = without_columns(prepared.findings["notices"], [settings.for_each, *settings.sides])
    if notices := dict.fromkeys(said["message"]):
        heading("Notes")
        table(["-", notice] for notice in notices)
    say("\nThe study is ready to run.", "green")
    if unfit := [name for name, it in further if isinstance(it, Failure)]:
        say(f"It will give no answer for {listing(unfit)}.", "yellow")
    return True


def _preview(analysis: Analysis, source: Table | Failure) -> str | Failure:
    """What a further analysis will estimate, and how, or why it cannot."""
    if isinstance(source, Failure):
        return source
    try:
        prepared = inspect(source, analysis.settings)
    except StudyError as error:
        return Failure(str(error))
    lines = []
    for each in prepared.comparisons:
        rows = count(len(next(iter(each.samples.values()))[0]), "row")
        how = f"{each.estimand}, by {_primary(each, analysis.settings)} on {rows}"
        lines.append(f"{each.outcome}: {each.contrast.label}, {how}")
    return "\n".join(lines)


def _primary(comparison: Comparison, settings: Settings) -> str:
    names = comparison.candidates(_run(comparison, settings))
    return settings.primary or next(name for name in names if not why_not(name, comparison))


def _run(comparison: Comparison, settings: Settings) -> dict[str, Model]:
    """The estimators, less any that only stands by."""
    idle = () if why_not("lin", comparison) else settings.standby
    return {name: options for name, options in settings.chosen.items() if name not in idle}


def _outcome(comparisons: Sequence[Comparison], findings: Findings, settings: Settings) -> None:
    first = comparisons[0]
    cause = (settings.question and settings.question.treatment) or "the cutoff"
    heading(f"The effect of {cause} on {first.outcome}")
    adjusted = next(iter(first.adjusted_for.values()), ())
    reasons = refusals(_run(first, settings), first, settings.randomised)
    usable = [name for name, reason in reasons.items() if not reason]
    primary = _primary(first, settings)
    table(
        [
            ("Contrast", "; ".join(comparison.contrast.label for comparison in comparisons)),
            ("Estimand", first.estimand + ", as a lift" * (first.scale == "relative")),
            *_aim(settings.aims.get(first.outcome)),
            ("Adjustment set", ", ".join(adjusted) or "none"),
            *(("Mediation", each) for each in findings["mediation_basis"]["assumption"]),
            ("Estimators", ", ".join(name + " (primary)" * (name == primary) for name in usable)),
            *(
                (f"Not {name}", reason)
                for name, reason in reasons.items()
                if reason and (settings.estimators or not ESTIMATORS[name].fallback)
            ),
        ]
    )
    if "roles" in findings:
        heading("Roles")
        roles = findings["roles"].query("role not in ('treatment', 'outcome')").itertuples()
        table((r.variable, r.role, "in" if r.adjusted else "out", r.reason) for r in roles)
    if "attrition" in findings:
        heading("Rows")
        table(_rows(findings["attrition"]), ("", "removed", "left", "by arm"))


def _aim(aim: Aim | None) -> Iterator[tuple[str, str]]:
    if aim:
        way = f"{aim.better} is {'taken to be ' * aim.assumed}better"
        yield "Role", f"{aim.role}; {way if aim.better else 'set `better` to have it decide'}"


def _rows(attrition: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    for reason, arms in attrition.groupby("reason", sort=False):
        removed, left = arms["removed"].sum(), arms["remaining"].sum()
        each = ", ".join(f"{row.arm}: {row.remaining:,}" for row in arms.itertuples())
        yield reason, f"{removed:,}" if removed else "", f"{left:,}", each if len(arms) > 1 else ""


def _judge(prepared: Prepared, names: Sequence[str]) -> bool:
    question, dag = prepared.study.question, prepared.dag
    assert question and question.treatment and dag
    judged = {name: judge(dag, question.treatment, name, names) for name in question.outcome}
    for outcome, judgement in judged.items():
        word, colour = ("valid", "green") if judgement.valid else ("not valid", "red")
        chosen = ", ".join(names) or "nothing"
        say(f"Adjusting for {chosen} is {word} for the effect on {outcome}.", f"bold {colour}")
        say(judgement.reason)
    return all(judgement.valid for judgement in judged.values())
