"""The whole of params.yaml."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BeforeValidator, Field, create_model, field_validator, model_validator

from whymake.spec.aims import Aim
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.designs import DESIGNS, Design
from whymake.spec.errors import did_you_mean, listing
from whymake.spec.level import USUAL
from whymake.spec.outcomes import RATIO
from whymake.spec.settings.base import Model, Names, is_percentage
from whymake.spec.settings.changes import ObservedChange
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.data import Data
from whymake.spec.settings.heterogeneity import Heterogeneity
from whymake.spec.settings.learners import Learners
from whymake.spec.settings.outcomes import PLAIN, Definition, Outcome
from whymake.spec.settings.own_estimator import OwnEstimators
from whymake.spec.settings.panel import Followed
from whymake.spec.settings.question import Question, threshold_for
from whymake.spec.settings.report import ReportSettings
from whymake.spec.settings.scenarios import CausalModel, Scenario

MOST_ANALYSES = 100
"""The limit on `analyses`, and on the levels of `for_each`."""
AnalysisName = Annotated[str, Field(min_length=1, max_length=200)]
Changes = Annotated[dict[str, Any], BeforeValidator(lambda given: {} if given is None else given)]
"""Settings to lay over the main ones, as `spec.overlay` does."""

if TYPE_CHECKING:
    Estimators = Model
    AnyDesign = Any
else:
    AnyDesign = reduce(or_, (design.settings for design in DESIGNS.values() if design.settings))
    Estimators = create_model(
        "Estimators",
        __base__=OwnEstimators,
        __doc__="The estimators to run, each with its options.",
        **{
            name: (method.options | None, Field(None, description=method.summary))
            for name, method in ESTIMATORS.items()
        },
    )


class Study(Model):
    """The settings that decide which rows and columns are analysed."""

    seed: int = Field(0, ge=0)
    """Every random choice derives from this."""
    data: Data
    question: Question | None = None
    graph: str | None = None
    """The causal graph as text, or the path of a graph file."""
    confounders: Names | None = None
    """In place of a graph, the columns to adjust for. `[]` states a randomised experiment."""
    covariates: Names = ()
    """Further pre-treatment columns: for precision in an experiment, as controls in a panel or
    a series, and to test for jumps at a discontinuity."""
    blocks: Names = ()
    """An experiment was randomised within each combination of these columns, such as sites or
    pairs. The arms' shares may differ between them."""
    design: Annotated[AnyDesign, Field(discriminator="kind")] | None = None
    """In place of a graph: a panel, cross-sections, one series or a discontinuity."""

    @property
    def kind(self) -> str:
        return self.design.kind if self.design else "adjustment"

    @property
    def declared(self) -> Design:
        return DESIGNS[self.kind]

    @property
    def randomised(self) -> bool:
        return self.confounders == ()

    @property
    def level(self) -> float:
        return self.question.level if self.question else USUAL


class Settings(Study):
    """One study."""

    outcomes: dict[str, Outcome] = Field({}, max_length=500)
    """What is known of each outcome, by name."""
    estimators: Estimators | None = None
    """Left out: every default estimator that applies."""
    primary: str | None = None
    """The estimator that gives the answer. Left out: the most robust listed one that applies."""
    learners: Learners = Learners()
    checks: Checks = Checks()
    heterogeneity: Heterogeneity | None = None
    scenarios: dict[str, Scenario] = Field({}, max_length=200)
    """What-if questions, by name."""
    changes: dict[str, ObservedChange] = Field({}, max_length=50)
    """Differences in a mean to explain, by name."""
    model: CausalModel = CausalModel()
    analyses: dict[AnalysisName, Changes] = Field({}, max_length=MOST_ANALYSES)
    """[Further analyses](analyses.md) by name, each as changes to these settings."""
    for_each: str | None = None
    """A column with up to 100 levels, each of which gets a further analysis of its own rows."""
    report: ReportSettings = ReportSettings()

    @property
    def further(self) -> bool:
        """Whether there are analyses besides the main one."""
        return bool(self.analyses or self.for_each)

    @property
    def sides(self) -> list[str]:
        """The columns that say which side of a change a row is on."""
        return [each.by for each in self.changes.values()]

    @property
    def chosen(self) -> dict[str, Model]:
        """The estimators to run and their options, in the order of the capability table."""
        if self.question is None:
            return {}
        if self.estimators is not None:
            return {name: options for name, options in self.estimators if options is not None}
        names = (name for name in ESTIMATORS if name == self.primary or self._is_default(name))
        return {name: ESTIMATORS[name].options() for name in names}

    @property
    def standby(self) -> tuple[str, ...]:
        """An experiment's default estimators that run only for what `lin` cannot take.

        That is a dose, or a time to an event.
        """
        return ("aipw",) if self.randomised and not (self.estimators or self.primary) else ()

    @property
    def extras(self) -> bool:
        """Whether anything is asked of the rows besides the estimates and their usual checks."""
        checks = self.checks
        asked = (checks.calibration, checks.negative_controls, checks.repetitions)
        return bool(self.heterogeneity or any(asked))

    @property
    def takes_counts(self) -> bool:
        """Whether all that will run can take counted rows without their being expanded."""
        data, kinds = self.data, {each.kind for each in self.definitions.values()}
        plain = not (data.structural or data.trim or data.missing == "impute" or self.extras)
        able = all(ESTIMATORS[name].counts or name in self.standby for name in self.chosen)
        return bool(data.counts) and self.randomised and plain and able and kinds <= {None, RATIO}

    @property
    def scales(self) -> dict[str, str]:
        """The outcomes whose scale is stated."""
        return {name: each.scale for name, each in self.outcomes.items() if each.scale}

    @property
    def definitions(self) -> dict[str, Definition]:
        """Those of the outcomes that are more than a column on its own scale."""
        found = {name: each.definition for name, each in self.outcomes.items()}
        return {name: each for name, each in found.items() if each != PLAIN}

    @property
    def aims(self) -> dict[str, Aim]:
        """What is wanted of each outcome. Empty if the study judges no effect good or bad."""
        stated = any(each.better or each.role for each in self.outcomes.values())
        if self.question is None or not (stated or self.randomised):
            return {}
        aims = {}
        for name in self.question.outcome:
            given = self.outcomes.get(name) or Outcome()
            role = given.role or "goal"
            # A negative threshold may be a fall that is hoped for, or one that can be tolerated.
            unclear = role != "guardrail" and threshold_for(self.question.threshold, name) < 0
            costly = self.heterogeneity and self.heterogeneity.worth(name) < 0
            known = given.better or ("lower" if costly else None)
            aims[name] = Aim(role, known or (None if unclear else "higher"), assumed=not known)
        return aims

    def _is_default(self, name: str) -> bool:
        method = ESTIMATORS[name]
        if self.randomised:  # With nothing to adjust for, `lin` is the plain difference.
            adjusts = name == "lin" and bool(self.covariates or self.blocks)
            return adjusts or name in ("naive", *self.standby)
        # Only a graph can justify an instrument or a front door.
        justified = self.graph is not None or not method.fallback
        return method.default and method.strategy in self.declared.strategies and justified

    @field_validator("estimators", mode="before")
    @classmethod
    def _names_alone_will_do(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = [value]
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            value = dict.fromkeys(value)
        if isinstance(value, dict):
            return {name: {} if given is None else given for name, given in value.items()} or None
        return value

    @model_validator(mode="before")
    @classmethod
    def _default_time(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and (given.get("scenarios") or given.get("changes"))):
            return given
        data, model = given.get("data"), given.get("model", {})
        if isinstance(data, dict) and isinstance(model, dict) and data.get("time"):
            return given | {"model": model | {"time": model.get("time") or data["time"]}}
        return given

    @model_validator(mode="before")
    @classmethod
    def _blocks_state_an_experiment(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and given.get("blocks")):
            return given
        stated = any(given.get(key) is not None for key in ("graph", "confounders", "design"))
        return given if stated else given | {"confounders": []}

    @model_validator(mode="after")
    def _blocks_agree(self) -> Self:
        if problems := [*self._basis_problems(), *self._question_problems()]:
            raise ValueError("\n".join(problems))
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _thresholds_suit_scales(cls, given: Any, read: Callable[[Any], Self]) -> Self:
        """Only what was typed tells a percentage from a number."""
        settings = read(given)
        asked = given.get("question") if isinstance(given, dict) else None
        if not (settings.question and isinstance(asked, dict)):
            return settings
        for name in settings.question.outcome:
            typed = threshold_for(asked.get("threshold", 0.0), name)
            value = threshold_for(settings.question.threshold, name)
            relative = settings.scales.get(name) == "relative"
            if is_percentage(typed) and value and not relative:
                raise ValueError(
                    f"`question.threshold` is `{typed}`, but effects on `{name}` are in its own "
                    f"units. For a lift, set `outcomes.{name}.scale: relative`. For percentage "
                    f"points of a yes/no outcome, write {value:g}."
                )
            if relative and value <= -1 and not is_percentage(typed):
                raise ValueError(
                    f"`{name}` is on a relative scale, so a `question.threshold` of {value:g} "
                    f"means {value:.0%}. Write it as a percentage, such as `{value:g}%`."
                )
        return settings

    def _basis_problems(self) -> list[str]:
        problems = []
        given = [
            key for key in ("graph", "confounders", "design") if getattr(self, key) is not None
        ]
        if len(given) != 1:
            problems.append(
                "Give exactly one of `graph`, `confounders` and `design`; "
                f"found {listing(given) or 'none'}."
            )
        if self.blocks and not self.randomised:
            problems.append(
                "`blocks` are for an experiment, which `confounders: []` states. List what else "
                "was measured beforehand in `covariates`."
            )
        if self.graph is None:
            modelled = (key for key in ("scenarios", "changes") if getattr(self, key))
            problems += [f"`{key}` need a `graph`." for key in modelled]
        if self.model.lags and self.question:
            problems.append("`model.lags` are for `scenarios` alone. Ask the `question` elsewhere.")
        if self.covariates and self.graph is not None:
            problems.append("The graph decides what is adjusted for: draw `covariates` in it.")
        followed = isinstance(self.design, Followed)
        if followed and (asked := self.heterogeneity):
            keys = asked.model_dump(exclude_defaults=True).keys()
            if not keys or keys - {"by", "bands"}:
                problems.append(
                    f"In a {self.kind} study, `heterogeneity` gives effects by subgroup alone. "
                    "Give it `by` or `bands`, and nothing else."
                )
        if self.design and ((self.heterogeneity and not followed) or self.checks.calibration):
            problems.append(
                "`heterogeneity` and `checks.calibration` need `graph` or `confounders`, "
                "not a `design`."
            )
        if self.data.time and self.data.time != getattr(self.design, "time", self.data.time):
            problems.append("`design.time` puts the rows in order. Remove `data.time`.")
        if self.design and self.data.trim:
            problems.append("`data.trim` needs `graph` or `confounders`, not a `design`.")
        return problems

    def _question_problems(self) -> list[str]:
        if self.question is None:
            if self.further:
                return ["`analyses` and `for_each` vary a `question`. Give one."]
            if not (self.scenarios or self.changes):
                return ["Give a `question`, or `scenarios` or `changes`."]
            return ["`outcomes` describes those of a `question`."] if self.outcomes else []
        problems = []
        outcomes, threshold = self.question.outcome, self.question.threshold
        if self.question.treatment is None and not self.declared.treatment:
            problems.append("`question.treatment` is required.")
        if self.question.treatment in outcomes or len(set(outcomes)) < len(outcomes):
            problems.append("The treatment and each outcome must be different columns.")
        if self.for_each and self.for_each in (self.question.treatment, *outcomes):
            problems.append(
                f"`for_each` is `{self.for_each}`, which the question is about. Name a column that "
                "was fixed before the treatment."
            )
        names = self.report.threshold
        by_column: dict[str, tuple[Iterable[str], Sequence[str]]] = {
            "question.threshold": (threshold if isinstance(threshold, dict) else {}, outcomes),
            "outcomes": (self.outcomes, outcomes),
            "report.threshold": (names if isinstance(names, dict) else {}, outcomes),
            "report.units": (self.report.units, outcomes),
            "report.labels": (
                self.report.labels,
                (*outcomes, self.question.treatment or "", *self.question.mediator),
            ),
        }
        problems += [
            f"`{key}` names `{name}`, but takes only {listing(filter(None, known))}."
            + did_you_mean(name, known)
            for key, (given, known) in by_column.items()
            for name in given
            if name not in known
        ]
        problems += [*self._guardrail_problems(self.question), *self._targeting_problems()]
        problems += self._mediator_problems(self.question)
        if self.primary is not None and self.primary not in self.chosen:
            problems.append(
                f"`primary` is `{self.primary}`, which is not among the estimators: "
                f"{listing(self.chosen)}.{did_you_mean(self.primary, self.chosen)}"
            )
        return problems

    def _mediator_problems(self, question: Question) -> Iterator[str]:
        if question.mediator and self.design:
            yield "`question.mediator` needs `graph` or `confounders`, not a `design`."
        if len({question.treatment, *question.mediator}) <= len(question.mediator):
            yield "The treatment and each mediator must be different columns."
        earlier = {
            "confounders": self.confounders or (),
            "covariates": self.covariates,
            "blocks": self.blocks,
            "for_each": [self.for_each],
        }
        for key, names in earlier.items():
            for name in (name for name in question.mediator if name in names):
                yield f"The treatment affects the mediator `{name}`, so remove it from `{key}`."

    def _guardrail_problems(self, question: Question) -> Iterator[str]:
        for name, aim in self.aims.items():
            if aim.role != "guardrail":
                continue
            limit, sign = threshold_for(question.threshold, name), "-" * (aim.better == "higher")
            if not (limit or (isinstance(question.threshold, dict) and name in question.threshold)):
                yield (
                    f"The guardrail `{name}` needs a threshold: the worst effect that can be "
                    f"tolerated. Give one, as in `question.threshold: {{{name}: {sign}0.01}}`."
                )
            elif aim.gain(limit) > 0:
                other, side = ("lower", "negative") if sign else ("higher", "positive")
                yield (
                    f"The threshold of the guardrail `{name}` is the worst effect that can be "
                    f"tolerated, and {aim.better} is {'taken to be ' * aim.assumed}better, so it "
                    f"must be {side}. Change its sign, or set `outcomes.{name}.better: {other}`."
                )

    def _targeting_problems(self) -> Iterator[str]:
        """A rule must not treat the very rows that the outcome's `better` says are harmed."""
        if not (self.heterogeneity and self.heterogeneity.targets):
            return
        for name, aim in self.aims.items():
            worth = self.heterogeneity.worth(name)
            if not aim.assumed and aim.gain(worth) < 0:
                yield (
                    f"{str(aim.better).capitalize()} is better for `{name}`, but "
                    f"`heterogeneity.value` makes one more of it worth {worth:g}. Give its worth "
                    f"by name, as in `value: {{{name}: {-worth:g}}}`."
                )
