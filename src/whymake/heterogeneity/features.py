"""The columns that per-row effects depend on, as learners take them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.features import Columns, one_hot
from whymake.estimators.nuisance.encoding import Encoder


@dataclass(frozen=True, eq=False)
class Features:
    """A blank number becomes the median and a flag. A blank category is none of its levels."""

    like: pd.DataFrame
    """The columns and their types, with no rows."""
    medians: pd.Series
    flagged: tuple[str, ...]
    encoder: Encoder

    @classmethod
    def learn(cls, x: pd.DataFrame) -> Self:
        numbers = x.select_dtypes("number")
        medians = numbers.median().fillna(0.0)
        flagged = tuple(numbers.columns[numbers.isna().any()])
        return cls(x.iloc[:0], medians, flagged, Encoder.learn(x.fillna(medians)))

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        x = frame[self.like.columns]
        z = self.encoder(x.fillna(self.medians))
        return np.hstack([z, x[list(self.flagged)].isna()]) if self.flagged else z

    def plain(self, frame: pd.DataFrame) -> Columns:
        """The columns in their own units, with blank numbers left blank."""
        return one_hot(frame[self.like.columns], drop_first=False)
