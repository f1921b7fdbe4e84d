"""What the engine works on: weight and events per row, and their running sums along a column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from credit_assets.methods.binning.woe import evidence
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats

Edges = NDArray[np.intp]

# Sums that differ by less than this share of the total are equal: the rest is rounding, which
# depends on the order of the rows and the scale of the weights.
TOLERANCE = 1e-10


@dataclass(frozen=True)
class Outcomes:
    """Each row's weight and events (weight × target). Build it once for all of a table's columns.

    With `binary`, events are bads and the rest of the weight is goods. Otherwise they are claims
    or amounts, and are set against the whole weight, which is then an exposure.
    """

    weight: Floats
    events: Floats | None = None
    claims: Floats | None = None
    binary: bool = True

    @classmethod
    def of(
        cls,
        target: Floats | None,
        weight: Floats,
        *,
        exposure: Floats | None = None,
        claims: Floats | None = None,
    ) -> Self:
        """From checked arrays. `target` is a bad flag or a rate; `claims` counts each row's."""
        claims = None if claims is None else claims * weight
        weight = weight if exposure is None else weight * exposure
        if target is None:
            return cls(weight, None, claims)
        counted = target if weight.all() else target[weight > 0]
        lowest, highest = counted.min(initial=0), counted.max(initial=0)
        binary = bool(exposure is None and lowest == 0 and highest <= 1)
        # Shares of events need a target that is not negative; a shift keeps the order of risk.
        return cls(weight, weight * (target - lowest), claims, binary)

    @cached_property
    def total_weight(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def total_events(self) -> float:
        return 0.0 if self.events is None else float(self.events.sum())

    @cached_property
    def weighs(self) -> NDArray[np.bool_]:
        return self.weight > 0

    @cached_property
    def bad_rows(self) -> Edges | None:
        """Where the bads are, if every row is plainly one good or one bad: counting is faster."""
        if self.claims is not None or (self.weight != 1).any():
            return None
        events = np.zeros(0) if self.events is None else self.events
        rows = np.flatnonzero(events != 0)
        return rows if (events.take(rows) == 1).all() else None

    @cached_property
    def effective_rows(self) -> float:
        """Kish's sample size, which significance tests use in place of the total weight."""
        return float(1 / np.square(self.weight / self.total_weight).sum())

    @cached_property
    def dispersion(self) -> float:
        """The events that count as one in a test: about 1 for claims, a claim's cost for costs."""
        if self.binary or self.events is None:
            return self.total_weight / self.effective_rows
        expected = self.weight[self.weighs] * self.total_events / self.total_weight
        return float(np.mean((self.events[self.weighs] - expected) ** 2 / expected))

    def non_events(self, weight: Floats, events: Floats) -> Floats:
        return np.maximum(weight - events, 0) if self.binary else weight

    def per_bin(self, codes: NDArray[np.integer], bins: int) -> tuple[Floats, Floats, Floats]:
        """The weight, events and claims of each code. Those of the code -1 come last."""
        if self.bad_rows is not None:
            return count(codes, bins), count(codes.take(self.bad_rows), bins), np.zeros(bins + 1)
        slots = np.add(codes, 1, dtype=np.intp)
        weight, events, claims = (
            np.zeros(bins + 1) if of is None else np.roll(sum_by(slots, of, bins + 1), -1)
            for of in (self.weight, self.events, self.claims)
        )
        return weight, events, claims

    def woe(self, codes: NDArray[np.integer], bins: int) -> Floats:
        weight, events, _ = self.per_bin(codes, bins)
        return evidence(self.non_events(weight, events), events)[0][:bins]


@dataclass(frozen=True)
class RunningSums:
    """Sums over the first 0, 1, 2… steps of a column: its distinct values, or its levels by risk.

    An *edge* is an index into these arrays. A partition is a rising array of edges from 0 to
    `steps`, and the sums of its bins are differences.
    """

    weight: Floats
    events: Floats
    claims: Floats
    outcomes: Outcomes

    @classmethod
    def of_steps(cls, weight: Floats, events: Floats, claims: Floats, outcomes: Outcomes) -> Self:
        return cls(running(weight), running(events), running(claims), outcomes)

    @property
    def steps(self) -> int:
        return len(self.weight) - 1

    def rates(self, edges: Edges) -> Floats:
        return ratio(np.diff(self.events[edges]), np.diff(self.weight[edges]), empty=0)

    def grid(self, parts: int, start: int = 0, stop: int | None = None) -> Edges:
        """Edges that divide a stretch into about equal weights, on both sides of a point mass."""
        stop = self.steps if stop is None else stop
        if stop - start <= parts:
            return np.arange(start, stop + 1)
        step = (self.weight[stop] - self.weight[start]) / parts
        slack = TOLERANCE * self.weight[-1]
        targets = self.weight[start] + step * np.arange(1, parts) - slack
        after = np.clip(np.searchsorted(self.weight, targets), start + 1, stop)
        heavy = self.weight[after] - self.weight[after - 1] > step - slack
        return np.unique(np.concatenate([[start, stop], after, after[heavy] - 1]))


def running(amounts: Floats) -> Floats:
    sums = np.zeros(len(amounts) + 1)
    np.cumsum(amounts, out=sums[1:])
    return sums


def count(codes: NDArray[np.integer], size: int) -> Floats:
    """How often each code occurs, with -1 last."""
    if size * codes.itemsize < 24:  # for a few small codes, comparing beats `bincount`
        return np.array([np.count_nonzero(codes == code) for code in (*range(size), -1)], float)
    return np.roll(sum_by(np.add(codes, 1, dtype=np.intp), None, size + 1), -1)


def sum_by(codes: NDArray[np.integer], amounts: Floats | None, size: int = 0) -> Floats:
    return np.bincount(codes, amounts, size).astype(np.float64, copy=False)


def first_best(scores: Floats, slack: float = TOLERANCE) -> int:
    """The first position of the highest score, so that rounding never breaks a tie."""
    return int(np.argmax(scores >= scores.max() - slack))
