"""Predicting the effects of rows that were not in the study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from whymake.analysis.designs.base import Comparison
from whymake.analysis.heterogeneity import Stacks, fit_stack, payoff_of, targeting_of
from whymake.data.rows.indicators import BLANK, flag_of, indicated, owner_of
from whymake.data.rows.kinds import as_number
from whymake.data.table import Table
from whymake.data.table.labels import as_category, find
from whymake.heterogeneity.population import Population
from whymake.heterogeneity.segments import SEGMENTS, Segmenter
from whymake.heterogeneity.stack import Stack
from whymake.spec.errors import NotApplicable, StudyError, listing
from whymake.spec.plan import SOURCE, plan
from whymake.spec.progress import counted
from whymake.spec.seeds import derive
from whymake.spec.settings.study import Settings
from whymake.spec.words import count


@dataclass(frozen=True, eq=False)
class Scorer:
    """A study's per-row models. One seed gives the same ones every time."""

    settings: Settings
    models: list[tuple[Comparison, Stack]]

    @classmethod
    def refit(cls, table: Table, settings: Settings) -> Self:
        if settings.heterogeneity is None:
            raise StudyError("Scoring needs a `heterogeneity` block. Add one, and run the study.")
        steps = {step.name: step for step in plan(settings)}
        prepared = steps["prepare"].run({SOURCE: table}.__getitem__)
        shared = steps["share"].run({"prepare": prepared}.__getitem__)
        models: list[tuple[Comparison, Stack]] = []
        for comparison in counted(prepared.comparisons, "comparison"):
            task = next(prepared.tasks(comparison, "backdoor", shared))
            earlier = _stacks([each for each in models if each[0].outcome == comparison.outcome])
            try:
                models.append((comparison, fit_stack(task, settings.heterogeneity, earlier)))
            except NotApplicable as reason:
                raise StudyError(f"The study has no per-row effects. {reason}") from None
        return cls(settings, models)

    def reproduces(self, effects: pd.DataFrame) -> bool:
        """Whether these are the models that gave the stored per-row effects."""
        for comparison, stack in self.models:
            own = (effects[list(comparison.labels)] == pd.Series(comparison.labels)).all(axis=1)
            rows = comparison.samples["backdoor"][0].frame.index
            stored = effects[own].set_index("row")["effect"].reindex(rows)
            if not np.allclose(stored, stack.effects, 1e-6, 1e-6 * np.abs(stack.effects).max()):
                return False
        return True

    def __call__(self, table: Table) -> tuple[pd.DataFrame, list[str]]:
        """A row for each row, outcome and contrast, and notices of what was assumed."""
        notices: dict[str, None] = {}
        parts = []
        for outcome in dict.fromkeys(comparison.outcome for comparison, _ in self.models):
            models, arms = [each for each in self.models if each[0].outcome == outcome], []
            for comparison, stack in models:
                study = comparison.samples["backdoor"][0].frame
                frame, said = _like(table, study, list(stack.features.like.columns))
                notices |= dict.fromkeys(said)
                arms.append(self._score(comparison, stack, frame))
            parts += self._decide(table, models, arms) if "gain" in arms[0] else arms
        return pd.concat(parts, ignore_index=True), list(notices)

    def _score(self, comparison: Comparison, stack: Stack, frame: pd.DataFrame) -> pd.DataFrame:
        effects, baselines = stack.predict(frame)
        scored = pd.DataFrame({"row": frame.index, **comparison.labels, "effect": effects})
        options = self.settings.heterogeneity
        if not (options and options.targets and (payoff := payoff_of(comparison, options))):
            return scored
        sorter = Segmenter.of(payoff, stack, comparison.samples["backdoor"][0].w)
        segments = np.array(SEGMENTS)[sorter(effects, baselines)]
        return scored.assign(gain=payoff.gain(effects), segment=segments)

    def _decide(
        self, table: Table, models: Sequence[tuple[Comparison, Stack]], arms: list[pd.DataFrame]
    ) -> list[pd.DataFrame]:
        """Mark the arm that the report's rule gives each row, as far as the budget reaches."""
        assert self.settings.heterogeneity
        population, comparisons = Population.of(_stacks(models)), [each[0] for each in models]
        targeting = targeting_of(population, comparisons, self.settings.heterogeneity)
        assert targeting
        study = comparisons[0].samples["backdoor"][0].frame.astype(population.frame.dtypes)
        frame, _ = _like(table, study, list(population.frame.columns))
        choice = targeting.rule()(population.columns(frame).values)
        gains = np.column_stack([part["gain"] for part in arms])
        rng = np.random.default_rng(derive(self.settings.seed, "score"))
        choice = targeting.afforded(choice, gains, rng)
        return [part.assign(treat=choice == arm) for arm, part in enumerate(arms)]


def _stacks(models: Sequence[tuple[Comparison, Stack]]) -> Stacks:
    return {each.contrast.label: (each.samples["backdoor"][0], stack) for each, stack in models}


def _like(table: Table, study: pd.DataFrame, features: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The table's features, typed as they were in the study."""
    frame, notices = table.read(owner_of(name, study) for name in features)
    if frame.empty:
        raise StudyError("The table to score has no rows.")
    for name, known in study[frame.columns].items():
        category = isinstance(known.dtype, pd.CategoricalDtype)
        flagged = BLANK in known.cat.categories if category else flag_of(str(name)) in study
        if flagged:
            column = as_category(frame[name]) if category else as_number(frame[name], table)
            frame = frame.assign(**indicated(column))
        if (blanks := int(frame[name].isna().sum())) and not known.isna().any():
            notices.append(f"`{name}` is blank in {count(blanks, 'row')}, scored as typical ones.")
        if category:
            frame[name], strangers = _levels(as_category(frame[name]), known.dtype)
            if strangers:
                notices.append(
                    f"`{name}` has {listing(strangers)}, which the study did not. Those rows are "
                    f"scored as if it were {'unknown' if flagged else 'blank'}."
                )
            continue
        frame[name] = values = as_number(frame[name], table)
        reach = known.max() - known.min()
        if far := int(
            ((values > known.max() + reach / 2) | (values < known.min() - reach / 2)).sum()
        ):
            notices.append(
                f"`{name}` lies far outside the study's range in {count(far, 'row')}, whose "
                "effects are guesses. Check its units."
            )
    return frame[features], notices


def _levels(column: pd.Series, dtype: pd.CategoricalDtype) -> tuple[pd.Categorical, list[str]]:
    """The column in the study's levels, and the labels that are none of them."""
    labels = list(dtype.categories)
    found = {label: find(label, labels) for label in column.cat.categories}
    codes = np.append(dtype.categories.get_indexer(list(found.values())), -1)[column.cat.codes]
    strangers = [label for label, match in found.items() if match is None]
    return pd.Categorical.from_codes(codes, dtype=dtype), strangers
