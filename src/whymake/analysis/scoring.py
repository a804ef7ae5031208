"""Predicting the effects of rows that were not in the study."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from whymake.analysis.designs.base import Comparison
from whymake.analysis.heterogeneity import fit_stack, payoff_of
from whymake.data.rows.indicators import BLANK, flag_of, indicated, owner_of
from whymake.data.rows.kinds import as_number
from whymake.data.table import Table
from whymake.data.table.labels import as_category, find
from whymake.heterogeneity.stack import Stack
from whymake.heterogeneity.targeting import SEGMENTS, Segmenter, best_arms
from whymake.spec.errors import NotApplicable, StudyError, listing
from whymake.spec.plan import SOURCE, plan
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
        models = []
        for comparison in prepared.comparisons:
            task = next(prepared.tasks(comparison, "backdoor", shared))
            try:
                models.append((comparison, fit_stack(task, settings.heterogeneity)))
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
        by_outcome: dict[str, dict[str, pd.DataFrame]] = {}
        for comparison, stack in self.models:
            frame, said = _like(table, comparison.samples["backdoor"][0].frame, stack)
            notices |= dict.fromkeys(said)
            scored = self._score(comparison, stack, frame)
            by_outcome.setdefault(comparison.outcome, {})[comparison.contrast.label] = scored
        parts = [part for arms in by_outcome.values() for part in self._decide(arms)]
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

    def _decide(self, arms: Mapping[str, pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Mark each row's best arm, for as many rows as gain from one and the budget allows."""
        gains = pd.DataFrame({name: part["gain"] for name, part in arms.items() if "gain" in part})
        if gains.empty or self.settings.heterogeneity is None:
            yield from arms.values()
            return
        rng = np.random.default_rng(derive(self.settings.seed, "score"))
        chosen = best_arms(gains, self.settings.heterogeneity.budget or 1.0, rng)
        yield from (part.assign(treat=chosen == name) for name, part in arms.items())


def _like(table: Table, study: pd.DataFrame, stack: Stack) -> tuple[pd.DataFrame, list[str]]:
    """The table's features, typed as they were in the study."""
    features = list(stack.features.like.columns)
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
