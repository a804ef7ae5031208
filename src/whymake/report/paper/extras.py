"""The analyses that a study runs on request."""

from collections.abc import Callable, Iterator

from whymake.report.paper.checks import outcomes
from whymake.report.paper.markdown import code, codes, plain
from whymake.report.paper.subject import Subject
from whymake.spec.contrasts import change_label, scenario_label
from whymake.spec.folder import Run
from whymake.spec.literature import EFFECT_LEARNERS
from whymake.spec.words import count, joined


def mediation(subject: Subject) -> Iterator[str]:
    found = subject.everyones
    if (parts := found["mediation"]).empty:
        return
    if len(found["mediation_fits"]):
        yield (
            "The effect was split into natural direct and indirect effects through "
            f"{code(parts['mediator'].iloc[0])}, by a cross-fitted, multiply robust estimator "
            "[@tchetgentchetgen2012; @farbmacher2022]. The product of coefficients was fitted for "
            "comparison [@baron1986]."
        )
    if parts["verdict"].eq("unreliable").any():
        yield "**The split is unreliable, and supports no conclusion.**"
    yield from map(plain, found["mediation_basis"]["assumption"])


def heterogeneity(subject: Subject) -> Iterator[str]:
    found = subject.everyones
    if len(subgroups := found["subgroups"]):
        yield f"Effects were estimated within subgroups of {codes(subgroups['column'].unique())}."
    if len(found["variation"]) > 1:
        yield "The p-values for whether the effect varies were adjusted by Holm's method."
    fitted = found["effect_learners"]["learner"]
    if learners := [EFFECT_LEARNERS[name] for name in fitted if name in EFFECT_LEARNERS]:
        yield f"Conditional average effects were modelled by a stack of {joined(learners)}."
    if len(found["policy_values"]):
        yield "A rule for whom to treat was learnt from them, and valued on held-out rows."
    for part, reason in found["heterogeneity_gaps"][["part", "reason"]].to_numpy():
        what = "Conditional average" if part == "rows" else "Subgroup"
        yield f"{what} effects were not estimated. {plain(reason)}"


def multiplicity(run: Run) -> Iterator[str]:
    if len(run.answers) > 1:
        yield (
            f"There were {len(run.answers)} comparisons. `estimates.csv` also gives Bonferroni "
            "intervals, which hold for all of them at once."
        )


def further(run: Run) -> Iterator[str]:
    named = [name for name in run.further if name in run.settings.analyses]
    if named:
        yield f"The analysis was repeated with the changed settings of {codes(named)}."
    if levels := len(run.further) - len(named):
        yield f"It was repeated within {count(levels, 'level')} of {code(run.settings.for_each)}."
    if len(vetoed := run.analyses.query("verdict == 'unreliable'")["analysis"].unique()):
        yield f"**Unreliable, and supporting no conclusion:** {codes(vetoed)}."


def scenarios(run: Run) -> Iterator[str]:
    if run.scenarios.empty:
        return
    model, found = run.findings["model"].iloc[0], run.findings["mechanisms"]
    fitted = [
        f"{code(row.variable)} ({plain(', '.join(filter(_given, [row.mechanism, row.shape])))})"
        for row in found.itertuples()
    ]
    yield (
        f"The scenarios {codes(run.scenarios['scenario'].unique())} were simulated from a "
        f"structural causal model [@pearl2009], fitted to {count(int(model['rows']), 'row')} on "
        f"the causal graph. The mechanisms were those of {joined(fitted, 200)}. Intervals came "
        f"from {run.settings.model.resamples:,} draws of the Bayesian bootstrap [@rubin1981] over "
        f"{plain(model['resampled'])}. The answers assume that the graph is right."
    )
    yield from _judged(run, "scenarios", "scenario", scenario_label)


def changes(run: Run) -> Iterator[str]:
    if run.findings["changes"].empty:
        return
    for row in run.findings["change_totals"].to_dict("records"):
        given = run.settings.changes[row["change"]]
        yield (
            f"The change {code(row['change'])} was that in the mean of {code(given.of)}, from "
            f"{code(f'{given.by} = {given.from_}')} ({count(int(row['rows_before']), 'row')}) to "
            f"{code(given.to)} ({int(row['rows_after']):,}), resampling {plain(row['resampled'])}."
        )
    yield (
        "Each change was attributed to the mechanisms of the graph's nodes by their Shapley values "
        f"[@budhathoki2021], with intervals from {run.settings.model.resamples:,} draws of the "
        "Bayesian bootstrap [@rubin1981]. The split assumes that the graph is right."
    )
    yield from _judged(run, "changes", "change", change_label)


def _judged(run: Run, table: str, kind: str, label: Callable[[str], str]) -> Iterator[str]:
    rows, checks = run.findings[table], run.checks
    if len(vetoed := rows.loc[rows["verdict"] == "unreliable", kind].unique()):
        yield f"**Unreliable, and supporting no conclusion:** {codes(vetoed)}."
    theirs = checks["contrast"].isin(rows[kind].map(label))
    if lines := outcomes(checks[theirs], reliable=not len(vetoed)):
        yield f"The checks were these.\n\n{lines}"


def _given(cell: object) -> bool:
    return isinstance(cell, str) and bool(cell)
