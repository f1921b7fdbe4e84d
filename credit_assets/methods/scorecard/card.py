"""A finished scorecard: the published points, and the scoring that follows from them alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, floor, log, log2
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from credit_assets.methods.binning.bins import UNSEEN, Bins, Codes, NumberBins
from credit_assets.methods.binning.woe import evidence
from credit_assets.methods.inputs import Floats, as_floats

REASONS = ("reason_1", "reason_2", "reason_3", "reason_4")
# Odds stop at 2¹⁰⁰ to 1 either way, so that no database overflows.
_MOST_DOUBLINGS = 100

Whole = NDArray[np.int64]


def rounded(values: ArrayLike, digits: int = 10) -> list[float]:
    """What a model stores, and scores with: the last digits depend on the order of the rows."""
    return [float(f"{value:.{digits}g}") + 0.0 for value in np.ravel(values)]


class Scale(NamedTuple):
    """`points` stand for good-to-bad `odds`, and every `pdo` points more double them."""

    points: float
    odds: float
    pdo: float

    @property
    def even_odds_at(self) -> float:
        return self.points - self.pdo * log2(self.odds)


class Limits(NamedTuple):
    """What a number may be: within the bounds, or a special value."""

    minimum: float | None
    maximum: float | None
    special: Sequence[float]

    def broken_by(self, numbers: Floats) -> NDArray[np.bool_]:
        beyond = numbers < (-np.inf if self.minimum is None else self.minimum)
        beyond |= numbers > (np.inf if self.maximum is None else self.maximum)
        beyond[beyond] = ~np.isin(numbers[beyond], self.special)
        return beyond


@dataclass(frozen=True)
class Characteristic:
    """One feature. Each list has an entry per bin; `points` has a last one for unseen values.

    A number beyond `minimum` or `maximum` is unseen. `reason` is its wording for applicants.
    """

    name: str
    bins: Bins
    rows: list[int]
    observed_rows: list[int]
    goods: list[float]
    bads: list[float]
    observed_iv: float
    coefficient: float = 0.0
    standard_error: float = 0.0
    points: Sequence[int] = ()
    effects: Sequence[float] = ()  # like `points`, in log-odds; by default coefficient × WoE
    places_missing: bool = False  # a missing value has points by a rule, even if training had none
    p_value: float | None = None
    vif: float | None = None
    minimum: float | None = None
    maximum: float | None = None
    reason: str | None = None

    @property
    def wording(self) -> str:
        return self.reason or self.name

    @cached_property
    def weight(self) -> Floats:
        return np.add(self.goods, self.bads)

    @cached_property
    def woe(self) -> Floats:
        """By code. The last entry, for unseen values, is 0: average risk."""
        return np.append(evidence(np.array(self.goods), np.array(self.bads))[0], 0)

    @cached_property
    def log_odds(self) -> Floats:
        """By code, what the feature adds to the good-to-bad log-odds before rounding."""
        return np.array(self.effects) if self.effects else self.coefficient * self.woe

    @cached_property
    def iv(self) -> Floats:
        return evidence(np.array(self.goods), np.array(self.bads))[1]

    @cached_property
    def mean_points(self) -> float:
        return float(np.average(self.points[:-1], weights=self.weight))

    @cached_property
    def empty_bins(self) -> list[int]:
        return np.flatnonzero(self.weight[: -1 if self.places_missing else None] == 0).tolist()

    def codes(self, column: pd.Series) -> Codes:
        """Each value's bin, or -1 if training put no weight there or it breaks a limit."""
        codes = self.bins.codes(column, self.name)
        for code in self.empty_bins:
            codes[codes == code] = UNSEEN
        if isinstance(self.bins, NumberBins) and (self.minimum, self.maximum) != (None, None):
            limits = Limits(self.minimum, self.maximum, self.bins.special_values)
            codes[limits.broken_by(as_floats(column, self.name))] = UNSEEN
        return codes


@dataclass(frozen=True)
class Card:
    scale: Scale
    intercept: float
    features: tuple[Characteristic, ...]

    @classmethod
    def of(
        cls, scale: Scale, features: Sequence[Characteristic], coefficients: Floats, errors: Floats
    ) -> Self:
        """Turn a regression into whole points, with the intercept shared among the features.

        Each feature's share is nudged by under half a point to where rounding harms least, and
        the next makes up the difference. Plain rounding would bias every pd the same way.
        """
        intercept, *slopes = rounded(coefficients.round(12), 8)
        per_log_odds = scale.pdo / log(2)
        share = (scale.even_odds_at + per_log_odds * intercept) / len(features)
        priced = [
            replace(feature, coefficient=slope, standard_error=error)
            for feature, slope, error in zip(features, slopes, rounded(errors[1:], 4), strict=True)
        ]
        # The feature with the most bins has the most ways to settle, so it comes last.
        order = np.argsort([np.count_nonzero(f.bads) for f in features], kind="stable")
        owed = 0.0
        for index in order:
            feature = priced[index]
            exact = share + owed + per_log_odds * feature.log_odds
            options = np.rint(exact + np.linspace(-0.5, 0.5, 101)[:, None])
            misses = (exact - options)[:, :-1]
            bias = np.average(misses, axis=1, weights=feature.bads)
            spread = np.average((misses - bias[:, None]) ** 2, axis=1, weights=feature.bads)
            best = np.argmin((spread + bias**2 * (30 if index == order[-1] else 0.1)).round(9))
            owed = bias[best]
            priced[index] = replace(feature, points=options[best].astype(int).tolist())
        return cls(scale, intercept, tuple(priced))

    @cached_property
    def score_range(self) -> tuple[int, int]:
        """The lowest and highest totals that differ in pd."""
        reach = _MOST_DOUBLINGS * self.scale.pdo
        limits = floor(self.scale.even_odds_at - reach), ceil(self.scale.even_odds_at + reach)
        ends = [sum(end(feature.points) for feature in self.features) for end in (min, max)]
        lowest, highest = np.clip(ends, *limits).tolist()
        return lowest, highest

    @cached_property
    def odds_factors(self) -> list[float]:
        """The odds at the lowest score, then what 1, 2, 4, 8… more points multiply them by.

        Python and SQL both multiply these, so they agree to the last bit, and the database needs
        no exponential function.
        """
        lowest, highest = self.score_range
        steps = [2**bit for bit in range((highest - lowest).bit_length())]
        first = lowest - self.scale.even_odds_at
        return [2.0 ** (points / self.scale.pdo) for points in (first, *steps)]

    @cached_property
    def _pd_by_score(self) -> Floats:
        odds = np.array(self.odds_factors[:1])
        for factor in self.odds_factors[1:]:
            odds = np.concatenate([odds, odds * factor])
        return 1 / (1 + odds)

    @cached_property
    def reason_order(self) -> list[tuple[int, int]]:
        """Every (feature, points) below its feature's mean, furthest first; ties by feature."""
        gaps = {
            (round(points - feature.mean_points, 6), index, points)
            for index, feature in enumerate(self.features)
            for points in feature.points
        }
        return [(index, points) for gap, index, points in sorted(gaps) if gap < 0]

    @cached_property
    def _reason_ranks(self) -> list[Codes]:
        rank = {pair: place for place, pair in enumerate(self.reason_order)}
        dtype = np.min_scalar_type(-len(rank) - 1)
        return [
            np.array([rank.get((index, points), len(rank)) for points in feature.points], dtype)
            for index, feature in enumerate(self.features)
        ]

    @cached_property
    def _reason_dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype([feature.wording for feature in self.features])

    def total(self, codes: Sequence[Codes]) -> Whole:
        total = np.zeros(len(codes[0]), dtype=np.int32)
        for feature, column in zip(self.features, codes, strict=True):
            total += np.array(feature.points, dtype=np.int32).take(column)
        return total.astype(np.int64)

    def risk(self, total: Whole) -> Floats:
        lowest, highest = self.score_range
        return self._pd_by_score.take(total.clip(lowest, highest) - lowest)

    def reasons(self, codes: Sequence[Codes]) -> dict[str, pd.Categorical]:
        ranks, none = self._reason_ranks, len(self.reason_order)
        best = [np.full(len(codes[0]), none, dtype=ranks[0].dtype) for _ in REASONS]
        for rank_of, column in zip(ranks, codes, strict=True):
            rank = rank_of.take(column)
            for place, held in enumerate(best):
                best[place], rank = np.minimum(held, rank), np.maximum(held, rank)
        feature_of = np.array([*(index for index, _ in self.reason_order), -1], dtype=np.int16)
        return {
            name: pd.Categorical.from_codes(
                feature_of.take(rank), dtype=self._reason_dtype, validate=False
            )
            for name, rank in zip(REASONS, best, strict=True)
        }

    def table(self) -> pd.DataFrame:
        def stacked(field: str) -> NDArray[np.generic]:
            return np.concatenate([getattr(f, field)[: len(f.bins)] for f in self.features])

        table = pd.DataFrame(
            {
                "feature": [f.name for f in self.features for _ in f.rows],
                "bin": [label for f in self.features for label in f.bins.labels],
                "rows": stacked("rows"),
                "weight": stacked("weight"),
                "share": np.concatenate([f.weight / f.weight.sum() for f in self.features]),
                **{name: stacked(name) for name in ("goods", "bads", "woe", "iv", "points")},
                "observed_rows": stacked("observed_rows"),
            }
        )
        table.insert(7, "bad_rate", table["bads"] / table["weight"])
        return table

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "feature": feature.name,
                "iv": feature.iv.sum(),
                "observed_iv": feature.observed_iv,
                "coefficient": feature.coefficient,
                "standard_error": feature.standard_error,
                "p_value": np.nan if feature.p_value is None else feature.p_value,
                "vif": np.nan if feature.vif is None else feature.vif,
                "mean_points": feature.mean_points,
                "unseen_points": feature.points[-1],
            }
            for feature in self.features
        )
