"""SMOTE's new rows, made in the features' own units and types.

imbalanced-learn's sampler can't say which rows a new one came from, which missing values,
categories and weights all need.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.methods.binning.levels import holds_numbers
from credit_assets.methods.feature_space import is_plain
from credit_assets.methods.inputs import Floats
from credit_assets.methods.neighbours import nearest_others


@dataclass(frozen=True)
class Blends:
    """New rows, each `steps` of the way from its source row to a neighbour of the same class."""

    sources: NDArray[np.intp]
    partners: NDArray[np.intp]
    steps: Floats

    @classmethod
    def draw(cls, points: Floats, rows: NDArray[np.intp], count: int, k: int, seed: int) -> Self:
        """`count` blends among `rows`, whose places are `points`."""
        random = np.random.RandomState(seed)
        source, choice = np.divmod(random.randint(len(rows) * k, size=count), k)
        nearest = nearest_others(points, np.arange(len(rows)), k)
        return cls(rows[source], rows[nearest[source, choice]], random.uniform(size=count))

    def applied(
        self, resampled: pd.DataFrame, typed: pd.DataFrame, special: Mapping[Any, Floats]
    ) -> pd.DataFrame:
        """`resampled`, which ends in copies of the sources, with their numbers moved.

        Categories, flags, dates, and numbers missing or special at either end stay as they are.
        """
        blended = dict(resampled.items())
        for name, column in blended.items():
            if not holds_numbers(column):
                continue
            values = typed[name].to_numpy()
            plain = is_plain(values, special[name])
            both = np.flatnonzero(plain[self.sources] & plain[self.partners])
            start, end = values[self.sources[both]], values[self.partners[both]]
            moved = start + self.steps[both] * (end - start)
            if (values[plain] == values[plain].round()).all():
                moved = moved.round()
            cells = column.array.copy()
            cells[len(typed) + both] = pd.array(moved, dtype=column.dtype)
            blended[name] = pd.Series(cells, dtype=column.dtype, copy=False)
        return pd.DataFrame(blended, copy=False).set_axis(resampled.columns, axis=1)
