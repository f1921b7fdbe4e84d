"""Turns features into the terms of an additive model that extrapolates sensibly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from credit_assets.methods.inference.applicants import (
    OLD_SCORE,
    Features,
    is_category,
    weighted_quantiles,
)
from credit_assets.methods.inputs import Flags, Floats

HINGE_SHARES = np.array([0.1, 0.35])  # from each end
_STEP_SHARES = (0.1, 0.22, 0.35, 0.5, 0.65, 0.78, 0.9, 0.97)
_RANK_SHARES = (0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.99)
_MAX_DEVIATIONS = 10
_MAX_MASSES, _MIN_MASS_SHARE = 4, 0.05
_MAX_LEVELS, _MIN_LEVEL_ROWS = 50, 20
_BLOCK_ROWS = 8192
_NONE = np.zeros(0)


class _Number(NamedTuple):
    codes: Floats  # values that are no measurement, NaN among them
    low: float = 0
    high: float = 0
    mean: float = 0
    spread: float = 1
    masses: Floats = _NONE
    # These are in standard units.
    lower_hinges: Floats = _NONE
    upper_hinges: Floats = _NONE
    steps: Floats = _NONE
    rank_values: Floats = _NONE
    rank_scores: Floats = _NONE

    @property
    def straight(self) -> list[str]:
        return ["linear"] + ["mass"] * len(self.masses) + ["code"] * len(self.codes)

    @property
    def bends(self) -> list[str]:
        hinges = len(self.lower_hinges) + len(self.upper_hinges)
        return (
            ["hinge"] * hinges + ["step"] * len(self.steps) + ["rank"] * bool(self.rank_values.size)
        )

    def write(self, values: Floats, straight: Floats, bends: Floats) -> None:
        linear, codes = straight[0], straight[1 + len(self.masses) :]
        linear[:] = (values.clip(self.low, self.high) - self.mean) / self.spread
        straight[1 : 1 + len(self.masses)] = values == self.masses[:, None]
        # Whatever is no measurement stands at the mean, and its indicator makes up the difference.
        linear[np.isnan(values)] = 0
        for indicator, code in zip(codes, self.codes, strict=True):
            indicator[:] = coded = np.isnan(values) if np.isnan(code) else values == code
            linear[coded] = 0
        if len(bends):
            lower, hinges = len(self.lower_hinges), len(self.lower_hinges) + len(self.upper_hinges)
            np.subtract(self.lower_hinges[:, None], linear, out=bends[:lower])
            np.subtract(linear, self.upper_hinges[:, None], out=bends[lower:hinges])
            bends[:hinges].clip(0, np.inf, out=bends[:hinges])
            bends[hinges : hinges + len(self.steps)] = linear > self.steps[:, None]
            if self.rank_values.size:
                bends[-1] = np.interp(linear, self.rank_values, self.rank_scores)


@dataclass(frozen=True)
class _Category:
    levels: NDArray[np.uint64]
    bends = ()

    @property
    def straight(self) -> list[str]:
        return ["level" if level else "code" for level in self.levels]

    def write(self, values: NDArray[np.uint64], straight: Floats, bends: Floats) -> None:
        straight[:] = values == self.levels[:, None]


class Basis:
    """An intercept, the features' straight terms, then their bends; see `kinds` and `owners`.

    Straight are a number's `linear` term (clipped and standardised), and indicators for its point
    masses (`mass`), for missing values and special codes (`code`), and for a category's common
    `level`s. The bends, placed among the labelled rows, are `hinge`s that face outward and `step`s;
    the old score has its normal score (`rank`) in place of steps.
    """

    def __init__(
        self,
        features: Features,
        weights: Floats,
        labelled: Flags,
        special_values: Mapping[str, Sequence[float]],
        bends: bool = False,
    ) -> None:
        self._encoders: dict[str, _Number | _Category] = {}
        for name, values in features.items():
            distinct, place = np.unique(values, return_inverse=True)
            everyone, known = (
                np.bincount(place, w).astype(np.float64) for w in (weights, weights * labelled)
            )
            if is_category(values):
                self._encoders[name] = _category(distinct, everyone)
            else:
                special = special_values.get(name, ())
                self._encoders[name] = _number(
                    distinct, everyone, known, special, name == OLD_SCORE
                )

        terms: list[tuple[str, str | None]] = [("intercept", None)]
        self._places: dict[str, list[slice]] = {name: [] for name in features}
        for part in ("straight", "bends"):
            self.straight = len(terms)
            for name, encoder in self._encoders.items():
                kinds = getattr(encoder, part) if bends or part == "straight" else []
                self._places[name].append(slice(len(terms), len(terms) + len(kinds)))
                terms += [(kind, name) for kind in kinds]
        self.kinds = np.array([kind for kind, _ in terms])
        self.owners = np.array([name for _, name in terms], dtype=object)

    def design(self, features: Features, terms: int | None = None) -> Floats:
        """A row per term and a column per applicant.

        With `terms` = `straight` it has no bends. Rows beyond the basis are the caller's to fill.
        """
        design = np.empty((terms or len(self.kinds), len(next(iter(features.values())))))
        design[0] = 1
        for name, encoder in self._encoders.items():
            encoder.write(features[name], *(design[place] for place in self._places[name]))
        return design

    def blocks(
        self, features: Features, terms: int | None = None
    ) -> Iterator[tuple[slice, Floats]]:
        """The design a few applicants at a time, so that memory doesn't grow with their number."""
        for first in range(0, len(next(iter(features.values()))), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            yield rows, self.design({name: v[rows] for name, v in features.items()}, terms)

    def per_term(self, by_kind: Mapping[str, float], terms: int | None = None) -> Floats:
        return np.array([by_kind[kind] for kind in self.kinds[:terms]], dtype=np.float64)


def _category(levels: NDArray[np.uint64], weights: Floats) -> _Category:
    commonest = np.argsort(-weights.round(6), kind="stable")[:_MAX_LEVELS]
    return _Category(levels[commonest[weights[commonest].round(6) >= _MIN_LEVEL_ROWS]])


def _number(
    distinct: Floats, everyone: Floats, known: Floats, special: Sequence[float], ranked: bool
) -> _Number:
    """From a feature's sorted values, with the weight of all their rows and of the labelled."""
    coded = np.isnan(distinct) | np.isin(distinct, special)
    coded[~coded] = _undeclared_codes(distinct[~coded], everyone[~coded])
    codes = np.union1d(distinct[coded], special)
    measured = ~coded & np.isfinite(distinct)
    if measured.sum() < 2:
        return _Number(codes)
    distinct, everyone, known = distinct[measured], everyone[measured], known[measured]
    share, known = everyone / everyone.sum(), known if known.any() else everyone

    low, high = weighted_quantiles(distinct, share, (0.01, 0.99))
    if low == high:  # a rare flag or count
        low, high = distinct[[0, -1]]
    low, high = np.clip([low, high], *_plausible_range(distinct))
    clipped = distinct.clip(low, high)
    mean = share @ clipped
    spread = np.sqrt(share @ (clipped - mean) ** 2) if low < high else 1.0
    linear = (clipped - mean) / spread

    def knots(shares: Any) -> Floats:
        return np.unique(weighted_quantiles(linear, known, shares))

    lower, upper = (
        at[(at > linear[0]) & (at < linear[-1])]
        for at in (knots(HINGE_SHARES), knots(1 - HINGE_SHARES))
    )
    steps = knots([] if ranked else _STEP_SHARES)
    rank_values = np.unique(weighted_quantiles(distinct, share, _RANK_SHARES if ranked else []))
    ranks = np.interp(rank_values, distinct, share.cumsum() - share / 2)
    heavy = np.flatnonzero(share.round(12) > _MIN_MASS_SHARE)
    heavy = heavy[np.argsort(-share[heavy].round(12), kind="stable")[:_MAX_MASSES]]
    return _Number(
        codes=codes,
        low=low,
        high=high,
        mean=mean,
        spread=spread,
        masses=distinct[heavy],
        lower_hinges=lower,
        upper_hinges=upper,
        steps=steps[steps < linear[-1]],
        rank_values=(rank_values - mean) / spread,
        rank_scores=ndtri(ranks),
    )


def _undeclared_codes(distinct: Floats, weights: Floats) -> Flags:
    """Often repeated values that lie far from all the measurements, such as −999."""
    finite = np.isfinite(distinct)
    if finite.sum() < 5:
        return np.zeros(len(distinct), dtype=bool)
    low, high = _plausible_range(distinct[finite])
    repeated = weights.round(6) >= max(0.01 * weights.sum(), _MIN_LEVEL_ROWS)
    return repeated & ((distinct < low) | (distinct > high))


def _plausible_range(distinct: Floats) -> tuple[float, float]:
    middle = [(len(distinct) - 1) // 2, len(distinct) // 2]
    centre = distinct[middle].mean()
    reach = _MAX_DEVIATIONS * np.sort(np.abs(distinct - centre))[middle].mean()
    return centre - reach, centre + reach
