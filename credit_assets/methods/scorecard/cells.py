"""The fine cells on which the joint fit draws a feature's curve, before it merges them to bins."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from credit_assets.methods.binning.bins import Bins, CategoryBins, Codes, NumberBins
from credit_assets.methods.binning.engine import fixed_groups, shortest_cut, stored_levels
from credit_assets.methods.binning.levels import sorted_levels, with_other_spellings
from credit_assets.methods.binning.sorting import sums_by_value
from credit_assets.methods.binning.sums import TOLERANCE, Edges, Outcomes, sum_by
from credit_assets.methods.inputs import Floats, Positions, as_floats
from credit_assets.methods.scorecard.candidates import Candidate
from credit_assets.methods.scorecard.training import Training

_PARTS = 28
_TAILS = np.array([0.006, 0.012, 0.022])  # much of the risk lies there
# A cut may move by this share of the smaller cell beside it, to a rounder number.
_LEEWAY = 0.15
_PROBED_ROWS = 20_000


@dataclass(frozen=True)
class Cells:
    """The first `settled` groups are the user's, and the cells after `main` never merge either."""

    bins: Bins
    codes: Codes
    settled: int = 0

    @property
    def is_number(self) -> bool:
        return isinstance(self.bins, NumberBins)

    @property
    def main(self) -> int:
        """How many intervals or groups there are. Special and missing values come after them."""
        bins = self.bins
        return len(bins.cuts) + 1 if isinstance(bins, NumberBins) else len(bins.groups)

    def merged(self, owner: Edges) -> Bins:
        """The bins that come of putting each main cell in the bin `owner`."""
        bins = self.bins
        if isinstance(bins, NumberBins):
            cuts = tuple(bins.cuts[edge] for edge in np.flatnonzero(np.diff(owner)))
            return NumberBins(cuts, bins.special_values)
        groups: list[list[str]] = [[] for _ in range(owner.max(initial=-1) + 1)]
        for group, levels in zip(owner.tolist(), bins.groups, strict=True):
            groups[group] += levels
        return CategoryBins(tuple(map(tuple, groups)), bins.names)


def cells_of(candidate: Candidate, data: Training) -> Cells:
    name, column = candidate.name, candidate.column
    if candidate.is_number:
        cuts = candidate.cuts
        bins = NumberBins.of(cuts, candidate.special_values, name)
        if cuts is not None:
            return Cells(bins, bins.codes(column, name), len(bins.cuts) + 1)
        numbers, weight, places = _condensed(as_floats(column, name), data)
        bins = _fine_intervals(numbers, bins.special_values, Outcomes(weight))
        return Cells(bins, bins.codes(numbers, name)[places])
    codes, levels = sorted_levels(column)
    stored = stored_levels(codes, levels, data.applications)
    given = fixed_groups(candidate.groups, candidate.special_values, levels, name)
    listed = with_other_spellings(given.groups)
    free = [level for level, ok in zip(levels, stored, strict=True) if ok and level not in listed]
    groups = CategoryBins(given.groups + tuple((level,) for level in free), given.names)
    return Cells(groups, groups.codes(column, name), len(given.groups))


def _condensed(numbers: Floats, data: Training) -> tuple[Floats, Floats, Positions | slice]:
    """Values, their weights and each row's value. Where they repeat, hashing spares a slow sort."""
    probe = numbers[:: len(numbers) // _PROBED_ROWS + 1]
    if data.outcomes.bad_rows is not None or len(pd.unique(probe)) > 0.8 * len(probe):
        return numbers, data.weight, slice(None)
    places, distinct = pd.factorize(numbers, use_na_sentinel=False)
    return distinct, sum_by(places, data.weight), places


def _fine_intervals(numbers: Floats, special: tuple[float, ...], outcomes: Outcomes) -> NumberBins:
    values, sums = sums_by_value(numbers, special, outcomes)
    if sums.steps < 2:
        return NumberBins((), special)
    below, total = sums.weight, sums.weight[-1]
    slack = TOLERANCE * total
    lower = np.searchsorted(below, _TAILS * total - slack)
    upper = np.searchsorted(below, (1 - _TAILS) * total + slack) - 1
    edges = np.unique(np.concatenate([sums.grid(_PARTS), lower, upper]))
    sizes, inner = np.diff(below[edges]), below[edges[1:-1]]
    leeway = _LEEWAY * np.minimum(sizes[:-1], sizes[1:]) + slack
    first = np.searchsorted(below, inner - leeway).clip(1)
    last = (np.searchsorted(below, inner + leeway) - 1).clip(max=sums.steps - 1)
    cuts = map(shortest_cut, values[first - 1].tolist(), values[last].tolist())
    return NumberBins(tuple(sorted(set(cuts))), special)
