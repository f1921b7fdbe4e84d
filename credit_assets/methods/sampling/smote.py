"""SMOTE's new rows, made in the features' own units and types.

imbalanced-learn's sampler can't say which rows a new one came from, which missing values,
categories and weights all need.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from credit_assets.methods.binning.levels import holds_numbers
from credit_assets.methods.feature_space import Features
from credit_assets.methods.inputs import Floats, Positions, is_plain
from credit_assets.methods.neighbours import nearest_others


@dataclass(frozen=True)
class Blends:
    """New rows, each `steps` of the way from its source row to a neighbour of the same class."""

    sources: Positions
    partners: Positions
    steps: Floats

    @classmethod
    def draw(cls, points: Floats, rows: Positions, count: int, k: int, seed: int) -> Self:
        """`count` blends among `rows`, whose places are `points`."""
        random = np.random.RandomState(seed)
        source, choice = np.divmod(random.randint(len(rows) * k, size=count), k)
        nearest = nearest_others(points, np.arange(len(rows)), k)
        return cls(rows[source], rows[nearest[source, choice]], random.uniform(size=count))

    def added_to(
        self, table: pd.DataFrame, typed: Features, special: Mapping[Any, Floats]
    ) -> pd.DataFrame:
        """`table`, then copies of the sources with their numbers moved.

        Categories, flags, dates, and numbers missing or special at either end stay as they are.
        """
        blended, rows = {}, np.append(np.arange(len(table)), self.sources)
        added = np.arange(len(table), len(rows))
        for name, column in table.items():
            is_numpy = isinstance(column.dtype, np.dtype)
            cells = (column.to_numpy() if is_numpy else column.array).take(rows)
            if holds_numbers(column):
                values, plain = typed[name], is_plain(typed[name], special[name])
                both = slice(None) if plain.all() else plain[self.sources] & plain[self.partners]
                start, end = values.take(self.sources[both]), values.take(self.partners[both])
                moved = start + self.steps[both] * (end - start)
                if not ((values != values.round()) & plain).any():
                    moved = moved.round()
                cells[added[both]] = moved if is_numpy else pd.array(moved, dtype=column.dtype)
            # A frame would take bare objects for text or dates.
            blended[name] = pd.Series(cells, dtype=object) if cells.dtype == object else cells
        return pd.DataFrame(blended, copy=False).set_axis(table.columns, axis=1)
