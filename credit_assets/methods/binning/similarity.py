"""Merges a line of levels into groups of similar risk."""

import heapq
from collections.abc import Callable

import numpy as np

from credit_assets.methods.binning.sums import Edges, RunningSums


def similarity_edges(sums: RunningSums, max_groups: int, credible: Callable[..., object]) -> Edges:
    """From the left, each group that isn't `credible(weight, claims)` joins its nearer neighbour
    in risk. Then the closest neighbours merge until `max_groups` are left. Ties go left."""
    weight, events, claims = sums.weight.tolist(), sums.events.tolist(), sums.claims.tolist()
    last, mean_risk = sums.steps, events[-1] / weight[-1] or 1
    # A linked list of the edges that still stand, since a column may have 50,000 levels.
    before, after = list(range(-1, last)), list(range(1, last + 2))
    standing = set(range(last + 1))

    def gap(edge: int) -> float:
        if edge in (0, last):
            return np.inf
        left = (events[edge] - events[before[edge]]) / (weight[edge] - weight[before[edge]] or 1)
        right = (events[after[edge]] - events[edge]) / (weight[after[edge]] - weight[edge] or 1)
        return round(abs(right - left) / mean_risk, 8)

    def remove(edge: int) -> None:
        after[before[edge]], before[after[edge]] = after[edge], before[edge]
        standing.remove(edge)

    start = 0
    while start < last and len(standing) > 2:
        stop = after[start]
        if credible(weight[stop] - weight[start], claims[stop] - claims[start]):
            start = stop
        elif gap(start) <= gap(stop):
            remove(start)
            start = stop
        else:
            remove(stop)

    queue = [(gap(edge), edge) for edge in standing]
    heapq.heapify(queue)
    while len(standing) - 1 > max_groups:
        queued_gap, edge = heapq.heappop(queue)
        if edge in standing and queued_gap == gap(edge):
            remove(edge)
            for neighbour in (before[edge], after[edge]):
                heapq.heappush(queue, (gap(neighbour), neighbour))
    return np.array(sorted(standing))
