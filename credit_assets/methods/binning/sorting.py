"""Running sums along a column of numbers. Nearly all of binning's time is spent here."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from credit_assets.methods.binning.sums import Edges, Outcomes, RunningSums, running
from credit_assets.methods.inputs import Floats, is_plain


def sums_by_value(
    numbers: Floats, special_values: tuple[float, ...], outcomes: Outcomes
) -> tuple[Floats, RunningSums]:
    """The distinct ordinary values in order, and the running sums over them."""
    numbers = np.ascontiguousarray(numbers)
    if outcomes.bad_rows is None:
        rows = np.flatnonzero(is_plain(numbers, special_values) & outcomes.weighs)
        order = rows.take(np.argsort(numbers.take(rows)))
        ordered = numbers.take(order)
    else:
        ordered = _sort_values(numbers, special_values)
    if len(ordered) and np.isinf(ordered[[0, -1]]).any():
        # A cut is finite, so infinities stay with the outermost finite values.
        finite = ordered[np.isfinite(ordered)]
        ordered = np.clip(ordered, *(finite[[0, -1]] if len(finite) else (0, 0)))
    is_edge = np.ones(len(ordered) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
    edges = slice(None) if is_edge.all() else np.flatnonzero(is_edge)
    values = ordered if isinstance(edges, slice) else ordered.take(edges[:-1])

    nothing = np.broadcast_to(0.0, len(values) + 1)
    if outcomes.bad_rows is None:
        weight, events, claims = (
            nothing if of is None else running(of.take(order))[edges]
            for of in (outcomes.weight, outcomes.events, outcomes.claims)
        )
        return values, RunningSums(weight, events, claims, outcomes)
    rows_below: Any = np.arange(len(is_edge), dtype=float) if isinstance(edges, slice) else edges
    bads: Any = _BadsBelow(values, _sort_values(numbers.take(outcomes.bad_rows), special_values))
    return values, RunningSums(rows_below.astype(float, copy=False), bads, nothing, outcomes)


@dataclass(frozen=True)
class _BadsBelow:
    """Stands in for the running sum of events, and counts only at the few edges asked for."""

    values: Floats
    bads: Floats

    def __getitem__(self, edges: Edges) -> Floats:
        below = np.searchsorted(self.bads, self.values.take(edges, mode="clip")) * (edges > 0)
        return np.where(edges < len(self.values), below, float(len(self.bads)))


def _sort_values(numbers: Floats, special_values: tuple[float, ...]) -> Floats:
    ordered = np.sort(numbers)
    if special_values:
        return ordered[is_plain(ordered, special_values)]
    return ordered[: np.searchsorted(ordered, np.nan)]
