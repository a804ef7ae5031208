"""Which strategies a study's graph, or its list of confounders, leaves open."""

from dataclasses import dataclass

from whymake.analysis.designs.base import Request
from whymake.data.rows.where import filter_columns
from whymake.data.table import Table
from whymake.graph.adjustment import judge
from whymake.graph.dag import Dag
from whymake.graph.effect import Route
from whymake.graph.identify import Identification, identify, identify_listed
from whymake.graph.read import match_columns, read_graph
from whymake.spec.designs import Strategy
from whymake.spec.errors import StudyError, listing
from whymake.spec.findings import Findings
from whymake.spec.settings.base import Estimand


@dataclass(frozen=True)
class Routes:
    open: dict[Strategy, Route]
    refusals: dict[str, str]
    estimand: Estimand
    everything: tuple[str, ...] | None
    findings: Findings

    @property
    def controls(self) -> tuple[str, ...]:
        """Those of the best route."""
        return next(iter(self.open.values())).controls

    @property
    def covariates(self) -> list[str]:
        """Those that some route adjusts for, and that none has as an instrument or a mediator."""
        special = {name for route in self.open.values() for name in route.variables}
        return [name for name in self.columns if name not in special]

    @property
    def columns(self) -> list[str]:
        """What the open routes need, the adjustment set first."""
        names = (name for r in self.open.values() for name in (*r.controls, *r.variables))
        return list(dict.fromkeys(names))


def study_graph(table: Table, request: Request) -> tuple[Dag | None, Findings]:
    """The graph of the rows that are kept, once nothing selects on the treatment's effects."""
    study, question = request.study, request.question
    filters = filter_columns(table, study.data.where)
    later, dag = {*question.outcome, *question.mediator}, None
    defined = {name: each.columns(name) for name, each in request.outcomes.items() if each.parts}
    if study.graph is not None:
        dag = read_graph(study.graph)
        match_columns(dag, [*table.columns, *defined])
        if question.treatment in dag.graph:
            later |= dag.descendants(str(question.treatment))
        # Choosing which arms to keep is part of the question, not a selection that biases it.
        dag = dag.filtered_on(name for name in filters if name != question.treatment)
    # A part, such as an exposure, counts as fixed beforehand only where the study says so.
    placed = dag.graph if dag else (*(study.confounders or ()), *study.covariates)
    later |= {name for parts in defined.values() for name in parts if name not in placed}
    for key, names in {"data.where": filters, "heterogeneity": request.subgroups}.items():
        if bad := [name for name in names if name in later]:
            raise StudyError(
                f"`{key}` uses {listing(bad)}, which the treatment can affect. Comparing rows "
                "that were picked by it biases the estimate, as adjusting for it would. "
                "Use only what was fixed before the treatment."
            )
    if bad := [name for name in request.negative_controls if name in (*later, question.treatment)]:
        raise StudyError(
            f"A negative control must be out of the treatment's reach, and {listing(bad)} is "
            "not. Remove it from `checks.negative_controls`."
        )
    known = {
        question.treatment,
        *(dag.graph if dag else study.confounders or ()),
        *study.covariates,
    }
    unplaced = [name for name in dict.fromkeys([*filters, *request.subgroups]) if name not in known]
    notice = (
        f"Rows are selected or grouped by {listing(unplaced)}. The answer assumes that this was "
        "fixed before the treatment."
    )
    return dag, Findings.notice(notice) if unplaced else Findings()


def find_routes(dag: Dag | None, request: Request, outcome: str) -> Routes:
    """Stop unless some strategy identifies the effect on this outcome."""
    study, treatment = request.study, str(request.question.treatment)
    if dag is None:
        found = identify_listed(treatment, outcome, study.confounders or (), study.covariates)
    else:
        found = identify(dag, treatment, outcome, request.question.outcome)
    possible: dict[Strategy, Route | None] = {
        "backdoor": None if found.adjustment is None else Route((), found.adjustment),
        "instrument": found.instrument,
        "frontdoor": found.frontdoor,
    }
    if not any(possible.values()):
        raise StudyError(
            f"The effect of `{treatment}` on `{outcome}` is not identified: no measured variable "
            f"blocks the path {found.open_path}, and the graph has no instrument or front door.\n"
            "Measure a variable on that path, or find an instrument for the treatment."
        )
    if dag and request.subgroups and found.adjustment is not None:
        grouped = [name for name in request.subgroups if name in dag.graph]
        judged = judge(dag, treatment, outcome, [*dict.fromkeys([*found.adjustment, *grouped])])
        if not judged.valid:
            raise StudyError(f"`heterogeneity` cannot use {listing(grouped)}. {judged.reason}")
    asked = request.question.estimand
    wanted = {"backdoor", *request.fallbacks, *(["instrument"] if asked == "local" else [])}
    routes = {
        strategy: route
        for strategy, route in possible.items()
        if route and (strategy in wanted or found.adjustment is None)
    }
    only_local = list(routes) == ["instrument"]
    findings = found.findings
    if only_local and asked not in (None, "local"):
        findings += Findings.notice(
            f"The graph does not identify `{asked}`. The answer is the local effect: that on the "
            "rows whose treatment the instrument changes."
        )
    by_instrument = only_local or (asked is None and next(iter(routes)) == "instrument")
    refusals = {s: reason for s, reason in _refusals(found).items() if s not in routes}
    estimand = "local" if by_instrument else asked or "ate"
    return Routes(routes, refusals, estimand, found.everything, findings)


def _refusals(found: Identification) -> dict[str, str]:
    return {
        "backdoor": f"No measured variable blocks the path {found.open_path}.",
        "instrument": "The graph has no instrument: a measured cause of the treatment that "
        "reaches the outcome through it alone.",
        "frontdoor": "The graph has no front door: measured mediators that carry the whole effect "
        "and are not themselves confounded.",
    }
