"""The best partition under all the limits, by dynamic programming."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.binning.sums import Edges, RunningSums, first_best
from credit_assets.methods.binning.woe import woe_and_iv
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats

_EXACT_UP_TO = 200
_COARSE_PARTS = 60
_WINDOW_PARTS = 12
_REFINEMENTS = 2
# A bin must earn this much, so neighbours with equal rates are one bin.
_PRICE_OF_A_BIN = 1e-9

# Each trend's allowed shapes. A shape lists the directions that the rate takes, in turn.
_SHAPES: dict[object, list[tuple[int, ...]]] = {
    False: [(0,)],
    "increasing": [(1,)],
    "decreasing": [(-1,)],
    "auto": [(1,), (-1,)],
    "peak": [(1, -1)],
    "valley": [(-1, 1)],
}

Gain = Callable[[Floats, Floats], Floats]


def optimal_edges(sums: RunningSums, rules: Rules) -> Edges:
    """The partition with the most information value.

    The search is exhaustive up to 200 steps. Beyond, it is exhaustive on a coarse grid, and then
    on ever finer grids around the cuts that it found.
    """
    outcomes = sums.outcomes
    all_goods = outcomes.total_weight - outcomes.total_events * outcomes.binary

    def information(weight: Floats, events: Floats) -> Floats:
        goods = outcomes.non_events(weight, events)
        return woe_and_iv(goods / all_goods, events / outcomes.total_events)[1]

    if sums.steps <= _EXACT_UP_TO:
        return best_partition(sums, np.arange(sums.steps + 1), information, rules)
    candidates = sums.grid(max(_COARSE_PARTS, 2 * rules.max_bins))
    edges = best_partition(sums, candidates, information, rules)
    parts = min(_WINDOW_PARTS, max(4, _EXACT_UP_TO // len(edges)))
    for _ in range(_REFINEMENTS):
        places = np.searchsorted(candidates, edges[1:-1])
        starts = candidates[np.maximum(places - 2, 0)]
        stops = candidates[np.minimum(places + 2, len(candidates) - 1)]
        windows = [sums.grid(parts, *window) for window in zip(starts, stops, strict=True)]
        candidates = np.unique(np.concatenate([edges, *windows]))
        edges = best_partition(sums, candidates, information, rules)
    return edges


def best_partition(sums: RunningSums, candidates: Edges, gain: Gain, rules: Rules) -> Edges:
    """The edges among `candidates` whose bins have the highest total `gain(weight, events)`."""
    weight, events, claims = (
        np.abs(running - running[:, None])
        for running in (sums.weight[candidates], sums.events[candidates], sums.claims[candidates])
    )
    allowed = np.triu(rules.big_enough(weight, claims, sums.outcomes), 1)
    gains = np.where(allowed, gain(weight, events) - _PRICE_OF_A_BIN, -np.inf)
    search = _Search(
        gains, ratio(events, weight, empty=0), min(rules.max_bins, len(candidates) - 1)
    )
    shapes = _SHAPES[rules.monotonic]
    layers = [search.layers(shape) for shape in shapes]
    best = first_best(np.array([of_shape[..., -1].max() for of_shape in layers]))
    return candidates[search.path(layers[best], shapes[best])]


class _Search:
    """`gains[i, j]` and `rates[i, j]` describe the bin from candidate i to candidate j.

    A *layer* holds, at [i, j], the best total of a given number of bins of which (i, j) is the
    last. The bin (j, k) may follow (i, j) if its rate lies in the right direction. With all the
    bins that touch j sorted by rate, the best such i is a running maximum, so a layer costs n²
    rather than n³.
    """

    def __init__(self, gains: Floats, rates: Floats, max_bins: int) -> None:
        self.gains, self.max_bins, size = gains, max_bins, len(gains)
        by_rate, rows = np.argsort(rates, axis=1), np.arange(size)[:, None]
        self.ending_by_rate = by_rate * size + rows
        self.rank = np.empty_like(by_rate)
        self.rank[rows, by_rate] = np.arange(size * size).reshape(size, size)

    def layers(self, shape: tuple[int, ...]) -> Floats:
        """A layer for each number of bins, and for each of the shape's directions."""
        layers = np.empty((self.max_bins, len(shape), *self.gains.shape))
        layers[0], layers[0, :, 0] = -np.inf, self.gains[0]
        for earlier, later in pairwise(layers):
            for phase, direction in enumerate(shape):
                reached = earlier[: phase + 1].max(axis=0) if phase else earlier[0]
                np.add(self.gains, self._best_before(reached, direction), out=later[phase])
        return layers

    def path(self, layers: Floats, shape: tuple[int, ...]) -> list[int]:
        """The candidates of the best partition. If none is feasible, one bin holds everything."""
        endings = layers[..., -1]
        count, phase, start = np.unravel_index(first_best(endings.ravel()), endings.shape)
        path = [int(start), len(self.gains) - 1]
        for layer in reversed(layers[:count]):
            rank = self.rank[path[0]]
            may_precede = shape[phase] * (rank[path[1]] - rank) >= 0
            totals = np.where(may_precede, layer[: phase + 1, :, path[0]], -np.inf)
            phase, start = np.unravel_index(first_best(totals.ravel()), totals.shape)
            path.insert(0, int(start))
        return path

    def _best_before(self, layer: Floats, direction: int) -> Floats:
        if not direction:
            return layer.max(axis=0)[:, None]
        totals = layer.take(self.ending_by_rate)
        in_direction = totals[:, ::direction]
        np.fmax.accumulate(in_direction, axis=1, out=in_direction)
        return totals.take(self.rank)
