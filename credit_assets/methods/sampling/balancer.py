"""SampleBalancer: six ways to change the mix of goods and bads."""

import warnings
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from credit_assets.errors import InputError
from credit_assets.methods.binning.columns import per_row
from credit_assets.methods.feature_space import (
    Features,
    FeatureSpace,
    SpecialValues,
    as_table,
    rows_of,
    special_codes,
    typed_features,
)
from credit_assets.methods.inputs import (
    Flags,
    Floats,
    Positions,
    as_bad_flags,
    as_pandas,
    as_weights,
    in_range,
    one_of,
)
from credit_assets.methods.neighbours import is_isolated, nearest, nearest_others
from credit_assets.methods.sampling.keys import RandomState, as_seed
from credit_assets.methods.sampling.smote import Blends

METHODS = ("undersample", "oversample", "smote", "nearmiss", "tomek", "enn")
CLEANERS = ("tomek", "enn")
GROWERS = ("oversample", "smote")
ALIASES = {"random": "undersample"}
_CLASS_NAMES = ("goods", "bads")


class BalancingWarning(UserWarning):
    """A balancing method could not be used as asked."""


@dataclass(eq=False, repr=False)
class SampleBalancer(BaseEstimator):
    """Drops or adds rows of one class until the bads hold `target_rate` of the weight.

    - `undersample` (`random`) drops rows at random, and `oversample` repeats them.
    - `smote` adds x + u·(x′ − x), with x′ among x's 5 nearest in its class and u uniform on [0, 1).
    - `nearmiss` keeps the rows with the least mean distance to their 3 nearest of the other class.
    - `tomek` drops a row of the larger class if it and one of the smaller are each other's nearest.
    - `enn` drops a row of the larger class if any of its 3 nearest is of the smaller.

    The last two are cleaners, and have no target. Distances are Euclidean, between standardised
    numbers and 0/1 axes for levels, missing values and `special_values`.

    After `fit_resample`, one value per resulting row: `sample_indices_`, the position of its source
    row; `synthetic_`; and `sample_weight_`. `method_` is the method that was really used.

    >>> X, y = pd.DataFrame({"income": range(100)}), [1] * 10 + [0] * 90
    >>> X_new, y_new = SampleBalancer("undersample", target_rate=0.25).fit_resample(X, y)
    >>> len(X_new), int(y_new.sum())
    (40, 10)
    """

    method: str = "undersample"
    target_rate: float = 0.5
    random_state: RandomState = None
    _: KW_ONLY
    n_neighbors: int | None = None
    special_values: SpecialValues = None

    def fit_resample(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> tuple[Any, Any]:
        """The new X and y, in the containers and types given. Frames get a fresh index."""
        resampled = self.resample_quietly(X, y, sample_weight)
        for message in self.warnings_:
            warnings.warn(message, BalancingWarning, stacklevel=2)
        return resampled

    def resample_quietly(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> tuple[Any, Any]:
        """`fit_resample` for a caller that shows `warnings_` in its own way."""
        method, X, y = check_parameters(self), as_pandas(X), as_pandas(y)
        rows = _Rows(as_table(X), y, sample_weight, self.special_values)
        k, seed = self.n_neighbors or (5 if method == "smote" else 3), as_seed(self.random_state)
        blends, messages = None, []
        if method in CLEANERS:
            sources = _tomek(rows) if method == "tomek" else _edited(rows, k)
        else:
            changed, factor = class_to_change(rows.totals, self.target_rate, method)
            members = np.flatnonzero(rows.bad == changed)
            count = max(round(len(members) * factor), 1)
            if method == "smote" and len(members) <= k:
                method = "oversample"
                messages.append(
                    f"SMOTE needs more than {k} {_CLASS_NAMES[changed]}, but there are only "
                    f"{len(members)}, so it falls back to oversampling."
                )
            if method == "smote":
                blends = Blends.draw(rows.points(members), members, count - len(members), k, seed)
                sources = np.append(np.arange(len(rows.bad)), blends.sources)
            elif method == "nearmiss":
                sources = _near_misses(rows, members, count, k)
            else:
                sources = _at_random(rows.bad, members, count, seed)

        weights = rows.weights[sources]
        if method not in CLEANERS and np.ptp(rows.weights) > 0:
            # Whole rows of unequal weight only come near the target; one factor closes the gap.
            resized = rows.bad[sources] == changed
            weights[resized] *= rows.totals[changed] * factor / (weights[resized].sum() or 1)
        if blends:
            X = _like(X, blends.added_to(rows.table, rows.typed, rows.special))
        else:
            X = _taken(rows.table.to_numpy() if isinstance(X, list) else X, sources)

        self.method_, self.warnings_ = method, messages
        self.sample_indices_ = sources
        self.sample_weight_ = weights
        self.synthetic_ = np.arange(len(sources)) >= (len(rows.bad) if blends else len(sources))
        self.n_features_in_ = rows.table.shape[1]
        return X, _taken(y if isinstance(y, pd.Series | pd.DataFrame) else np.ravel(y), sources)


def check_parameters(balancer: SampleBalancer) -> str:
    """Refuse a wrong parameter, and return the method's own name."""
    method = one_of(balancer.method, METHODS, "method", ALIASES)
    if method not in CLEANERS or balancer.target_rate is not None:
        in_range(balancer.target_rate, "target_rate", 0, 1, brackets="()")
    if balancer.n_neighbors is not None:
        in_range(balancer.n_neighbors, "n_neighbors", 1, 100, whole=True)
    if isinstance(balancer.random_state, str | float | int):
        in_range(balancer.random_state, "random_state", 0, 2**32 - 1, whole=True)
    return method


def class_totals(bad: NDArray[np.int8], weights: Floats) -> Floats:
    return np.bincount(bad, weights, 2).astype(float)


def class_to_change(totals: Floats, target_rate: float, method: str) -> tuple[int, float]:
    """The class that `method` resizes, given the goods' and bads' weight, and by what factor."""
    odds_factor = target_rate / (1 - target_rate) * totals[0] / totals[1]
    return (1, odds_factor) if (odds_factor > 1) == (method in GROWERS) else (0, 1 / odds_factor)


class _Rows:
    """The checked input. Only the methods that measure distance pay for typing and scaling it."""

    def __init__(
        self, table: pd.DataFrame, y: Any, weights: ArrayLike | None, special: SpecialValues
    ) -> None:
        self.table = table
        self.bad = as_bad_flags(per_row(y, table, "y")).astype(np.int8)
        self.weights = as_weights(weights, len(table))
        self.totals = class_totals(self.bad, self.weights)
        if not self.totals.all():
            absent = _CLASS_NAMES[self.totals.argmin()]
            raise InputError(f"Balancing needs both goods and bads, but there are no {absent}.")
        self.special = special_codes(special, table)

    @cached_property
    def typed(self) -> Features:
        return typed_features(self.table)[0]

    def points(self, rows: Positions | slice = slice(None)) -> Floats:
        return FeatureSpace(self.typed, self.special).encode(rows_of(self.typed, rows))

    @property
    def in_larger_class(self) -> Flags:
        return self.bad == int(2 * self.bad.sum() > len(self.bad))


def _at_random(bad: NDArray[np.int8], members: Positions, count: int, seed: int) -> Positions:
    """Draws as imbalanced-learn does, so that a seed gives the same rows in both."""
    random = np.random.RandomState(seed)
    if count >= len(members):
        return np.append(np.arange(len(bad)), random.choice(members, count - len(members)))
    kept = bad != bad[members[0]]
    kept[random.choice(members, count, replace=False)] = True
    return np.flatnonzero(kept)


def _near_misses(rows: _Rows, members: Positions, count: int, k: int) -> Positions:
    """imbalanced-learn's measures from the smaller class, even when that is the one to shrink."""
    points = rows.points()
    distances, _ = nearest(np.delete(points, members, axis=0), points[members], k)
    farthest = np.argsort(distances.sum(axis=1), kind="stable")[count:]
    return np.delete(np.arange(len(points)), members[farthest])


def _edited(rows: _Rows, k: int) -> Positions:
    """A row stays if k of its own class are as near as the nearest of the other."""
    points, larger = rows.points(), np.flatnonzero(rows.in_larger_class)
    radii, _ = nearest(np.delete(points, larger, axis=0), points[larger], 1)
    return np.delete(np.arange(len(points)), larger[is_isolated(points[larger], radii[:, 0], k)])


def _tomek(rows: _Rows) -> Positions:
    """Every link has an end in the smaller class, so the search starts only from there."""
    points, smaller = rows.points(), np.flatnonzero(~rows.in_larger_class)
    partners = nearest_others(points, smaller, 1)[:, 0]
    across = rows.in_larger_class[partners]
    mutual = nearest_others(points, partners[across], 1)[:, 0] == smaller[across]
    return np.delete(np.arange(len(points)), partners[across][mutual])


def _taken(values: Any, rows: Positions) -> Any:
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.take(rows).reset_index(drop=True)
    return np.take(values, rows, axis=0)


def _like(given: Any, frame: pd.DataFrame) -> Any:
    if isinstance(given, pd.Series):
        return frame.squeeze(axis=1).rename(given.name)
    return frame if isinstance(given, pd.DataFrame) else frame.to_numpy(copy=True)
