"""Booked loans and their arrears, counted into the cells that forecasts are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csc_array

from credit_assets.methods.forecast.states import Codes, States
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import BadRule, Flags, LoanHistories

# Within its vintage, a loan falls in one of five bands of risk and one of two of amount.
_RISK_CUTS = (-0.9, -0.2, 0.5, 1.2)
SEGMENTS = 2 * (len(_RISK_CUTS) + 1)


@dataclass(frozen=True)
class Outcome:
    """One label. That of an outcome column has neither `mob` nor `rule`."""

    name: str
    mob: int | None
    rule: BadRule | None
    labels: Floats  # by loan: 1, 0 or NaN
    bin_rates: Floats  # by basis and bin
    mature: Flags  # by vintage


@dataclass(frozen=True)
class Loans:
    """Booked loans. Months are counted from January 1970, and `start` is the month of MOB 0."""

    months: Codes  # the distinct vintages, in order
    vintage: Codes  # a position in `months`
    start: Codes
    risk: Floats  # any score, best on a log-odds scale
    bin: Codes
    bins: int
    weight: Floats
    amount: Floats | None

    @cached_property
    def bases(self) -> dict[str, Floats]:
        """Each loan's weight in a rate by count and, if there are amounts, in a rate by amount."""
        if self.amount is None:
            return {"count": self.weight}
        return {"count": self.weight, "amount": self.weight * np.fmax(self.amount, 0)}

    @cached_property
    def _summing(self) -> csc_array:
        loans, bases = len(self.weight), len(self.bases)
        rows = self.vintage[:, None] + len(self.months) * np.arange(bases)
        weights = np.column_stack(list(self.bases.values()))
        starts = np.arange(0, loans * bases + 1, bases)
        return csc_array((weights.ravel(), rows.ravel(), starts), (bases * len(self.months), loans))

    def totals(self, values: Floats | Flags) -> Floats:
        """Weighted sums, by basis and vintage."""
        return (self._summing @ values).reshape(len(self.bases), -1)

    def by_bin(self, group: Codes, groups: int, weight: Floats) -> Floats:
        return np.bincount(group * self.bins + self.bin, weight, groups * self.bins).reshape(
            groups, self.bins
        )

    @cached_property
    def mix(self) -> Floats:
        """The share of each bin, by basis and vintage."""
        held = np.array(
            [self.by_bin(self.vintage, len(self.months), w) for w in self.bases.values()]
        )
        return ratio(held, held.sum(axis=-1, keepdims=True))

    def expected(self, outcome: Outcome) -> Floats:
        """The plain bin rates' prediction, by basis and vintage."""
        return np.einsum("bvk,bk->bv", self.mix, outcome.bin_rates)

    def mean(self, values: Floats) -> Floats:
        """Weighted means of the values that are not NaN, by basis and vintage."""
        known = ~np.isnan(values)
        return ratio(self.totals(np.where(known, values, 0)), self.totals(known))

    def standardised(self, values: Floats) -> tuple[Floats, Floats]:
        """`values` with their vintage's mean in place of NaN, and as z-scores in their vintage."""
        centre = np.nan_to_num(self.mean(values)[0])[self.vintage]
        filled = np.where(np.isnan(values), centre, values)
        spread = np.sqrt(np.nan_to_num(self.mean((filled - centre) ** 2)[0]))
        # The small term keeps rounding noise in a constant column from being taken for spread.
        return filled, (filled - centre) / (spread + 1e-6)[self.vintage]


class Reports(NamedTuple):
    """Performance rows. `loan` is a position in `Loans`, and a write-off is an infinite DPD."""

    loan: Codes
    mob: Codes
    dpd: Floats

    def where(self, kept: Flags) -> "Reports":
        return self if kept.all() else Reports(self.loan[kept], self.mob[kept], self.dpd[kept])


class Book:
    """The loans' states after each step, and how many made each move.

    A step is a MOB at which loans report. A cohort is the loans of one vintage that were booked in
    one month. Whatever is kept for a cohort and step depends on no other vintage and no later
    month, so that a forecast for a past date can use the same book.

    `followed` marks the loans whose history is whole. `columns` says that the DPDs came from one
    column per MOB, where an empty cell means "not known" rather than "repaid".
    """

    def __init__(
        self,
        loans: Loans,
        reports: Reports,
        followed: Flags,
        outcomes: Sequence[Outcome],
        columns: bool = False,
    ) -> None:
        self.loans, self.columns = loans, columns
        self.states = States([outcome.rule for outcome in outcomes if outcome.rule])
        self.mobs = _reporting_mobs(
            reports.mob, [o.mob for o in outcomes if o.mob is not None], columns
        )
        self.cohort, keys = pd.factorize(
            loans.vintage.astype(np.int64) << 32 | (loans.start + 2**31), sort=True
        )
        self.vintage, self.start = keys >> 32, keys % 2**32 - 2**31
        self.weights = np.array(list(loans.bases.values())) * followed
        self._segment(loans)
        self._follow(reports)

    def _segment(self, loans: Loans) -> None:
        risk, risk_z = loans.standardised(loans.risk)
        amount = np.zeros(len(risk)) if loans.amount is None else loans.amount
        size, size_z = loans.standardised(np.log1p(np.maximum(amount, 0)))
        self.cell = self.cohort * SEGMENTS + (size_z > 0.3)
        for cut in _RISK_CUTS:
            self.cell += 2 * (risk_z > cut)

        def by_cell(values: Floats) -> Floats:
            cells = len(self.start) * SEGMENTS
            sums = [np.bincount(self.cell, weight * values, cells) for weight in self.weights]
            return np.reshape(sums, (len(sums), -1, SEGMENTS))

        # These are by basis, cohort and segment; `traits` holds the means of risk and size.
        self.weight = by_cell(np.ones(len(risk)))
        self.squared_weight = by_cell(self.weights[0])[0]
        self.traits = np.stack([ratio(by_cell(v), self.weight, 0) for v in (risk, size)], axis=1)

    def _follow(self, reports: Reports) -> None:
        states, steps, loans = self.states, len(self.mobs), len(self.cell)
        step_of = np.append(np.searchsorted(self.mobs, np.arange(self.mobs[-1] + 1)), steps)
        reported = np.full((steps + 1, loans), states.silence, dtype=np.int8)
        places = (step_of * loans).take(reports.mob, mode="clip") + reports.loan
        reported.ravel()[places] = states.buckets(reports.dpd)

        self.state = np.zeros((steps + 1, loans), dtype=np.int16)
        shape = (len(self.start), SEGMENTS, states.count, states.reports)
        self.moves = np.zeros((steps, *shape))
        first_move = self.cell * (states.count * states.reports)
        begun = np.full(loans, self.columns)
        for step, report in enumerate(reported[:steps]):
            begun |= report != states.silence
            # Until its first row, a loan is taken to be up to date.
            move = self.state[step] * np.int16(states.reports) + report * begun
            self.state[step + 1] = states.next.ravel().take(move)
            counts = np.bincount(first_move + move, self.weights[0], np.prod(shape))
            self.moves[step] = counts.reshape(shape)

    def steps_taken(self, as_of: int) -> Codes:
        """How many steps each cohort has reported on."""
        due = self.start + self.mobs[:, None] <= as_of
        if self.columns:
            due &= self.moves[..., : self.states.silence].any(axis=(2, 3, 4))
        return (due * np.arange(1, len(self.mobs) + 1)[:, None]).max(axis=0)

    def holdings(self, cohorts: Codes, steps: Codes) -> Floats:
        """Weight, then squared weight, by basis, cohort, segment and state after `steps` steps."""
        place = np.full(len(self.start), -1)
        place[cohorts] = np.arange(len(cohorts))
        rows = np.flatnonzero((place >= 0)[self.cohort])
        place = place[self.cohort[rows]]
        cells = place * SEGMENTS + self.cell[rows] % SEGMENTS
        cells = cells * self.states.count + self.state[steps[place], rows]
        shape = (len(cohorts), SEGMENTS, self.states.count)
        weights = self.weights[:, rows]
        sums = [np.bincount(cells, w, np.prod(shape)) for w in (*weights, *weights**2)]
        return np.reshape(sums, (2, len(weights), *shape))


def _reporting_mobs(mobs: Codes, windows: list[int], columns: bool) -> NDArray[np.int64]:
    """The MOBs seen so far, then every one up to the longest window."""
    if columns:
        return np.unique(windows)
    longest = max(windows)
    seen = np.flatnonzero(np.bincount(mobs)[: longest + 1])
    return np.union1d(windows, [*seen, *range(seen.max(initial=0) + 1, longest + 1)]).astype(int)


def rates_by_bin(bad: Floats, labelled: Floats) -> Floats:
    """Bins lie along the last axis. One without a labelled loan gets the overall rate."""
    overall = ratio(bad.sum(axis=-1, keepdims=True), labelled.sum(axis=-1, keepdims=True))
    return np.where(labelled > 0, ratio(bad, labelled), overall)


def whole_histories(histories: LoanHistories) -> Flags:
    """The loans that have reported since their start, or are too young to have reported."""
    first = histories.usual_first_mob
    return (histories.first_mob <= first) | (histories.age < first)


def month_numbers(dates: ArrayLike) -> tuple[Codes, NDArray[np.int64]]:
    """The distinct months among `dates`, in order and counted from January 1970, and each date's
    position among them. Converting a date is slow, so each distinct one is converted once."""
    codes, distinct = pd.factorize(pd.Series(dates))
    months = (
        pd.to_datetime(distinct.astype(str).str[:10], format="ISO8601")
        .to_numpy()
        .astype("datetime64[M]")
    )
    months, places = np.unique(months.astype(np.int64), return_inverse=True)
    return months, places[codes]


def ratio(above: Floats, below: Floats, otherwise: float = np.nan) -> Floats:
    above, below = np.broadcast_arrays(above, below)
    return np.divide(above, below, out=np.full(above.shape, float(otherwise)), where=below > 0)
