"""Turns features into the terms of an additive model that extrapolates sensibly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from credit_assets.methods.inference.applicants import (
    Features,
    Flags,
    is_category,
    weighted_quantiles,
)
from credit_assets.methods.inputs import Floats

_KNOT_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
_RANK_SHARES = (0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.99)
_MAX_DEVIATIONS = 10
_MAX_MASSES, _MIN_MASS_SHARE = 4, 0.05
_MAX_LEVELS, _MIN_LEVEL_ROWS = 50, 20
_BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class _Number:
    codes: Floats  # values that are no measurement, NaN among them
    low: float
    high: float
    mean: float
    spread: float
    rank_values: Floats
    rank_scores: Floats
    knots: Floats  # in standard units
    facing_up: Flags
    masses: Floats

    @property
    def kinds(self) -> list[str]:
        counts = {
            "linear": 1,
            "rank": 1,
            "hinge": len(self.knots),
            "mass": len(self.masses),
            "code": len(self.codes),
        }
        return [kind for kind, count in counts.items() for _ in range(count)]

    def write(self, values: Floats, out: Floats) -> None:
        linear, rank = out[:2]
        hinges, masses, codes = np.split(out[2:], np.cumsum([len(self.knots), len(self.masses)]))
        linear[:] = (values.clip(self.low, self.high) - self.mean) / self.spread
        rank[:] = np.interp(values, self.rank_values, self.rank_scores)
        for hinge, knot, up in zip(hinges, self.knots, self.facing_up, strict=True):
            np.maximum(linear - knot if up else knot - linear, 0, out=hinge)
        masses[:] = values == self.masses[:, None]
        for indicator, code in zip(codes, self.codes, strict=True):
            indicator[:] = np.isnan(values) if np.isnan(code) else values == code
        unmeasured = np.flatnonzero(np.isnan(values) | np.isin(values, self.codes))
        out[: 2 + len(self.knots), unmeasured] = 0


@dataclass(frozen=True)
class _Category:
    levels: NDArray[np.uint64]

    @property
    def kinds(self) -> list[str]:
        return ["level" if level else "code" for level in self.levels]

    def write(self, values: NDArray[np.uint64], out: Floats) -> None:
        out[:] = values == self.levels[:, None]


class Basis:
    """An intercept, then each feature's terms. `kinds` and `owners` describe them in order.

    A number gives `linear` (clipped and standardised), `rank` (its normal score), `hinge`s that
    face outward, and indicators for its point masses (`mass`) and for missing values and special
    codes (`code`). A category gives an indicator for each common `level`.
    """

    def __init__(
        self,
        features: Features,
        weights: Floats,
        labelled: Flags,
        special_values: Mapping[str, Sequence[float]],
    ) -> None:
        self._encoders = {
            name: _category(values, weights, labelled)
            if is_category(values)
            else _number(values, weights, labelled, special_values.get(name, ()))
            for name, values in features.items()
        }
        terms = [(kind, name) for name, coder in self._encoders.items() for kind in coder.kinds]
        self.kinds = np.array(["intercept", *(kind for kind, _ in terms)])
        self.owners = np.array([None, *(name for _, name in terms)], dtype=object)

    def design(self, features: Features, spare: int = 0) -> Floats:
        """A row per term and a column per applicant, with `spare` zero rows at the end."""
        rows = len(next(iter(features.values())))
        design = np.zeros((len(self.kinds) + spare, rows))
        design[0] = 1
        first = 1
        for name, encoder in self._encoders.items():
            last = first + len(encoder.kinds)
            encoder.write(features[name], design[first:last])
            first = last
        return design

    def blocks(self, features: Features, spare: int = 0) -> Iterator[tuple[slice, Floats]]:
        """The design a few applicants at a time, so that memory doesn't grow with their number."""
        for first in range(0, len(next(iter(features.values()))), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            yield rows, self.design({name: v[rows] for name, v in features.items()}, spare)

    def index(self, features: Features, coefficients: Floats) -> Floats:
        return np.concatenate([[], *(coefficients @ part for _, part in self.blocks(features))])

    def per_term(self, by_kind: Mapping[str, float]) -> Floats:
        return np.array([by_kind[kind] for kind in self.kinds], dtype=np.float64)


def _category(values: NDArray[np.uint64], weights: Floats, labelled: Flags) -> _Category:
    levels, everyone, _ = _tally(values, weights, labelled)
    commonest = np.argsort(-everyone.round(6), kind="stable")[:_MAX_LEVELS]
    return _Category(levels[commonest[everyone[commonest].round(6) >= _MIN_LEVEL_ROWS]])


def _number(values: Floats, weights: Floats, labelled: Flags, special: Sequence[float]) -> _Number:
    distinct, everyone, known = _tally(values, weights, labelled)
    coded = np.isnan(distinct) | np.isin(distinct, special)
    coded[~coded] = _undeclared_codes(distinct[~coded], everyone[~coded])
    codes = np.union1d(distinct[coded], special)
    measured = ~coded & np.isfinite(distinct)
    if not measured.any():
        zero, none = np.zeros(1), np.zeros(0)
        return _Number(codes, 0, 0, 0, 1, zero, zero, none, none > 0, none)
    distinct, everyone, known = distinct[measured], everyone[measured], known[measured]

    centre, deviation = _median_and_deviation(distinct)
    low, high = weighted_quantiles(distinct, everyone, (0.01, 0.99))
    reach = _MAX_DEVIATIONS * deviation
    low, high = np.clip([low, high], centre - reach, centre + reach)
    clipped = distinct.clip(low, high)
    mean = np.average(clipped, weights=everyone)
    spread = np.sqrt(np.average((clipped - mean) ** 2, weights=everyone)) if low < high else 1.0

    share = everyone / everyone.sum()
    rank_values = np.unique(weighted_quantiles(distinct, everyone, _RANK_SHARES))
    rank_scores = ndtri(np.interp(rank_values, distinct, share.cumsum() - share / 2))

    knots = weighted_quantiles(clipped, known if known.any() else everyone, _KNOT_SHARES)
    knots, first = np.unique(knots, return_index=True)
    inner = (knots > low) & (knots < high)
    facing_up = np.array(_KNOT_SHARES)[first] >= 0.5

    heaviest = np.argsort(-share.round(12), kind="stable")[:_MAX_MASSES]
    masses = distinct[heaviest[share[heaviest].round(12) > _MIN_MASS_SHARE]]
    knots = (knots[inner] - mean) / spread
    return _Number(
        codes, low, high, mean, spread, rank_values, rank_scores, knots, facing_up[inner], masses
    )


def _undeclared_codes(distinct: Floats, weights: Floats) -> Flags:
    """Often repeated values that lie far from all the measurements, such as −999."""
    finite = np.isfinite(distinct)
    if finite.sum() < 5:
        return np.zeros(len(distinct), dtype=bool)
    centre, deviation = _median_and_deviation(distinct[finite])
    far = np.abs(distinct - centre) > _MAX_DEVIATIONS * deviation
    return far & (weights.round(6) >= max(0.01 * weights.sum(), _MIN_LEVEL_ROWS))


def _median_and_deviation(values: Floats) -> tuple[float, float]:
    centre = np.median(values)
    return centre, np.median(np.abs(values - centre))


def _tally(
    values: NDArray[Any], weights: Floats, labelled: Flags
) -> tuple[NDArray[Any], Floats, Floats]:
    """The distinct values in order, with the weight of all their rows and of the labelled ones."""
    distinct, place = np.unique(values, return_inverse=True)
    return distinct, np.bincount(place, weights), np.bincount(place, weights * labelled)
