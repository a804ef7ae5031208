"""What the user already knows about the arrows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import networkx as nx

from whymake.spec.errors import StudyError, did_you_mean

Arrow = tuple[str, str]


@dataclass(frozen=True)
class Knowledge:
    required: Sequence[Arrow] = ()
    forbidden: Sequence[Arrow] = ()
    order: Sequence[Sequence[str]] = ()
    """Groups of variables, from the earliest to the latest."""

    @property
    def ruled_out(self) -> set[Arrow]:
        pairs = combinations(self.order, 2)
        backwards = {arrow for early, late in pairs for arrow in product(late, early)}
        known = nx.transitive_closure(nx.DiGraph(list(self.required)))
        return {*self.forbidden, *backwards, *known.reverse().edges}

    @property
    def names(self) -> list[str]:
        groups = (*self.required, *self.forbidden, *self.order)
        return list(dict.fromkeys(name for group in groups for name in group))

    def check(self, columns: Sequence[str]) -> None:
        for name in self.names:
            if name not in columns:
                raise StudyError(f"`{name}` is not among the columns.{did_you_mean(name, columns)}")
        placed = Counter(name for group in self.order for name in group)
        if twice := [name for name, times in placed.items() if times > 1]:
            raise StudyError(f"`{twice[0]}` has two places in the order of time. Keep one.")
        if clashes := [arrow for arrow in self.required if arrow in self.ruled_out]:
            raise StudyError(
                f"The known arrow `{' -> '.join(clashes[0])}` is forbidden, runs back in time, or "
                "closes a loop. Remove it, or what it contradicts."
            )
