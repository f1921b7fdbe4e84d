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

from credit_assets.methods.feature_space import is_plain
from credit_assets.methods.inputs import Floats
from credit_assets.methods.sampling.neighbours import nearest_others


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
        blended = resampled.copy(deep=False)
        for name, column in typed.items():
            dtype = resampled[name].dtype
            is_flag = pd.api.types.infer_dtype(resampled[name]) == "boolean"
            if isinstance(column.dtype, pd.CategoricalDtype) or is_flag or dtype.kind == "M":
                continue
            values = column.to_numpy()
            plain = is_plain(values, special[name])
            start, end = values[self.sources], values[self.partners]
            moved = start + self.steps * (end - start)
            if (values[plain] == values[plain].round()).all():
                moved = moved.round()
            both = np.flatnonzero(plain[self.sources] & plain[self.partners])
            cells = resampled[name].array.copy()
            cells[len(cells) - len(moved) + both] = pd.array(moved[both]).astype(dtype)
            blended[name] = pd.Series(cells, index=resampled.index, dtype=dtype)
        return blended
