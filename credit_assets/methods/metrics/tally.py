"""Sums per distinct score, from which every measure is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credit_assets.errors import InputError
from credit_assets.methods.inputs import Floats, as_bad_flags, as_floats, as_weights, in_range

Codes = NDArray[np.intp]
_CUTS_TO_COMPARE = 60


@dataclass(frozen=True)
class Tally:
    """Rows with their outcome, their weight, and the `codes` that index the rising `values`."""

    values: Floats
    codes: Codes
    bad: Floats
    weight: Floats

    @classmethod
    def of(
        cls, y: ArrayLike, score: ArrayLike, weight: ArrayLike | None, name: str = "risk"
    ) -> Self:
        bad = as_bad_flags(y)
        values, codes = distinct(as_scores(score, len(bad), name))
        return cls(values, codes, bad, as_weights(weight, len(bad), "weight"))

    def total(self, amounts: ArrayLike | None = None) -> Floats:
        """The sum of `amounts`, or else the number of rows, at each value."""
        return np.bincount(self.codes, amounts, len(self.values))  # type: ignore[return-value]

    @cached_property
    def cells(self) -> Codes:
        """Each row's place among the goods at each value, followed by the bads at each."""
        return self.codes + len(self.values) * self.bad.astype(np.intp)

    @cached_property
    def _weights(self) -> Floats:
        return np.bincount(self.cells, self.weight, 2 * len(self.values)).reshape(2, -1)  # type: ignore[return-value]

    @property
    def goods(self) -> Floats:
        return self._weights[0]

    @property
    def bads(self) -> Floats:
        return self._weights[1]

    @property
    def has_both_classes(self) -> bool:
        return bool(self.bads.any() and self.goods.any())


def as_scores(score: ArrayLike, rows: int, name: str) -> Floats:
    if np.shape(score) != (rows,):
        raise InputError(
            f"'{name}' must hold one number for each of the {rows:,} rows, but its shape is "
            f"{np.shape(score)}. From predict_proba, pass the column [:, 1]."
        )
    scores = as_floats(score, name)
    if missing := int(np.isnan(scores).sum()):
        raise InputError(f"'{name}' is missing in {missing:,} rows. Drop the unscored rows.")
    return scores


def as_flags(values: ArrayLike | None, rows: int, name: str) -> NDArray[np.bool_]:
    """One true or false per row; all false when none are given."""
    return np.zeros(rows, bool) if values is None else as_scores(values, rows, name) != 0


def distinct(scores: Floats) -> tuple[Floats, Codes]:
    """The rising distinct values, and each row's index among them."""
    if (
        len(scores)
        and -(2**31) < (low := scores.min()) < 2**31
        and scores.max() - low <= len(scores)
    ):
        whole = scores.astype(np.intp)
        if (whole == scores).all():  # points: counting is several times faster than sorting
            whole -= int(low)
            present = np.bincount(whole) > 0
            return np.flatnonzero(present) + low, (np.cumsum(present) - 1)[whole]
    return np.unique(scores, return_inverse=True)


def band_starts(weights: Floats, bands: int) -> Codes:
    """Where each of at most `bands` runs of about equal weight starts. No value is split."""
    in_range(bands, "bands", 1, whole=True)
    used = np.flatnonzero(weights)
    middle = np.cumsum(weights[used]) - weights[used] / 2
    # A hair low, so that rescaling the weights can't tip a value into the band before.
    firsts = np.unique(middle.searchsorted((np.arange(bands) - 5e-10) * weights.sum() / bands))
    starts = used[firsts[firsts < len(used)]]
    starts[:1] = 0
    return starts


def interval_codes(numbers: Floats, cuts: Sequence[float] | Floats) -> NDArray[np.signedinteger]:
    """How many of the rising `cuts` each number reaches. A missing one's code means nothing."""
    if len(cuts) > _CUTS_TO_COMPARE:
        return np.searchsorted(cuts, numbers, side="right")
    numbers, codes = np.ascontiguousarray(numbers), np.zeros(len(numbers), np.int8)
    for cut in cuts:  # for a few cuts, ten times as fast
        codes += (numbers >= cut).view(np.int8)
    return codes


def band_ends(starts: Codes, count: int) -> Codes:
    """The index of each band's last value, among `count` values."""
    return np.append(starts, count)[1:] - 1
