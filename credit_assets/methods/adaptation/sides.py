"""The two populations, each as a sample that depends on what its rows hold, not on their order."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from credit_assets.methods.feature_space import Features, FeatureSpace, rows_of
from credit_assets.methods.hashing import hash_keys
from credit_assets.methods.inputs import Floats, Positions

MAX_SAMPLE_ROWS = 40_000
POINT_MASS_COPIES = 30
_BLOCK_ROWS = 8_192
_ODD_MULTIPLIER = np.uint64(0xD1342543DE82EF95)

Keys = NDArray[np.uint64]


def evenly(rows: int, most: int) -> Positions:
    """At most `most` positions, evenly spaced. In key order, that is a random sample."""
    taken = min(rows, most)
    return np.arange(taken) * rows // taken


class Side:
    """One population's rows, and the sample of them, in key order, that everything is fitted on."""

    def __init__(self, features: Features, weights: Floats, keys: Keys) -> None:
        self.features, self.weights, self.keys = features, weights, keys
        self.order = np.argsort(keys)
        ordered = keys[self.order]
        self.starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        if len(self.starts) < len(keys) and np.ptp(weights) > 0:
            self.order = np.lexsort((weights, keys))
        weighty = self.order if weights.all() else self.order[weights[self.order] > 0]
        self.sampled = weighty[evenly(len(weighty), MAX_SAMPLE_ROWS)]
        self.sample_weights = weights[self.sampled] / weights[self.sampled].mean()

    def alike_for_equal_rows(self, values: Floats) -> Floats:
        """Equal rows can fall into different folds; their mean makes their order irrelevant."""
        if len(self.starts) == len(values):
            return values
        copies = np.diff(self.starts, append=len(values))
        means = np.empty_like(values)
        means[self.order] = np.repeat(
            np.add.reduceat(values[self.order], self.starts) / copies, copies
        )
        return means


class Populations:
    """Both sides in one feature space. Its arrays hold the training sample, then the target's."""

    def __init__(
        self, features: list[Features], weights: list[Floats], special: Mapping[Any, Floats]
    ) -> None:
        self.train, self.target = train, target = [
            *map(Side, features, weights, _content_keys(features))
        ]
        self.sample = {
            name: (union_categoricals if isinstance(values, pd.Categorical) else np.concatenate)(
                [values[train.sampled], target.features[name][target.sampled]]
            )
            for name, values in train.features.items()
        }
        self.weights = np.append(train.sample_weights, target.sample_weights)
        self.keys = np.append(train.keys[train.sampled], target.keys[target.sampled])
        self.is_target = np.arange(len(self.keys)) >= len(train.sampled)
        keys = np.split(self.keys, [len(train.sampled)])
        self.draws = np.append(_independent_draws(*keys), _independent_draws(*keys[::-1]))
        self.space = FeatureSpace(self.sample, special, self.weights, tame_outliers=True)
        self.points = self.space.encode(self.sample)

    def rows_of_each(self, most: int) -> tuple[Positions, Positions]:
        """Positions in `points` of up to `most` training rows, and of as many target rows."""
        train, target = len(self.train.sampled), len(self.target.sampled)
        return evenly(train, most), train + evenly(target, most)

    def over_training_rows(self, function: Callable[[Floats, Keys], Floats]) -> Floats:
        """A function of points and their keys for every training row, a block at a time."""
        features, keys = self.train.features, self.train.keys
        blocks = (slice(start, start + _BLOCK_ROWS) for start in range(0, len(keys), _BLOCK_ROWS))
        return np.concatenate(
            [function(self.space.encode(rows_of(features, b)), keys[b]) for b in blocks]
        )


def _independent_draws(keys: Keys, other_side: Keys) -> Positions:
    """Number one side's rows, in key order, so that those to be held out together share a number.

    A few equal rows are one repeat customer, who must not vouch for themselves. Many, or any that
    the other side has too, are a common value, which every fold has to see.
    """
    is_first = np.append(True, keys[1:] != keys[:-1])
    run = is_first.cumsum()
    is_many = np.bincount(run)[run] >= min(POINT_MASS_COPIES, len(keys) / 10)
    is_shared = other_side.take(other_side.searchsorted(keys), mode="clip") == keys
    return (is_first | is_many | is_shared).cumsum() - 1


def _content_keys(sides: list[Features]) -> list[Keys]:
    """A hash of each row that, unlike `hash_rows`, stays the same in other units."""
    keys = [np.zeros(len(next(iter(side.values()))), dtype=np.uint64) for side in sides]
    for name in sides[0]:
        for key, cells in zip(keys, _unit_free([side[name] for side in sides]), strict=True):
            key ^= cells
            key *= _ODD_MULTIPLIER
            key ^= key >> np.uint64(32)
    return [key * _ODD_MULTIPLIER for key in keys]


def _unit_free(values: list[Any]) -> list[NDArray[Any]]:
    if isinstance(values[0], pd.Categorical):
        levels = np.append(hash_keys(values[0].categories), np.uint64(0))
        return [levels.take(side.codes) for side in values]
    known = values[0][~np.isnan(values[0])]
    middle, spread = 0.0, 1.0
    if known.size:
        known.partition(known.size // 2)
        middle, spread = known[known.size // 2], np.ptp(known) or 1.0
    # Single precision forgets the rounding errors of a change of units; fmax gives NaN one value.
    return [
        np.fmax(((side - middle) / spread).astype(np.float32) + 0, -np.inf).view(np.uint32)
        for side in values
    ]
