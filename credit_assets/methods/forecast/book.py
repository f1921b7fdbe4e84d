"""The loans' arrears, counted into the cells that forecasts are made from."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from credit_assets.methods.division import ratio
from credit_assets.methods.forecast.loans import BookedLoans, Codes, Outcome, sums
from credit_assets.methods.forecast.states import States
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags

# Within its vintage, a loan falls in one of five bands of risk and one of two of amount.
_RISK_CUTS = (-0.9, -0.2, 0.5, 1.2)


class Reports(NamedTuple):
    """Performance rows. `loan` is a position in `BookedLoans`; a write-off is an infinite DPD."""

    loan: Codes
    mob: Codes
    dpd: Floats
    balance: Floats | None = None

    def where(self, kept: Flags) -> "Reports":
        if kept.all():
            return self
        balance = None if self.balance is None else self.balance[kept]
        return Reports(self.loan[kept], self.mob[kept], self.dpd[kept], balance)


class Book:
    """The loans' states after each step, and how many made each move.

    A step is a MOB at which loans report. A cohort is the loans of one vintage that were booked in
    one month. Whatever is kept for a cohort and step depends on no other vintage and no later
    month, so that a forecast for a past date can use the same book.

    `reports` may come in parts. `followed` marks the loans whose history is whole. `columns` says
    that the DPDs came from one column per MOB, where an empty cell means "not known" rather than
    "repaid".
    """

    def __init__(
        self,
        loans: BookedLoans,
        reports: Iterable[Reports],
        followed: Flags,
        outcomes: Sequence[Outcome],
        columns: bool = False,
    ) -> None:
        self.loans, self.columns = loans, columns
        self.states = States([outcome.rule for outcome in outcomes if outcome.rule])
        windows = [outcome.mob for outcome in outcomes if outcome.mob is not None]
        reported = self._tabulate(reports, max(windows))
        self.mobs = np.unique(windows if columns else [*windows, *self._reporting_mobs(reported)])
        self._count(reported[self.mobs], followed)

    def _count(self, reported: Codes, followed: Flags) -> None:
        loans = self.loans
        self.cohort, keys = pd.factorize(loans.start * len(loans.months) + loans.vintage, sort=True)
        self.start, self.vintage = np.divmod(keys, len(loans.months))
        self.weights = np.array(list(loans.bases.values())) * followed
        order = np.argsort(self.cohort, kind="stable")
        self.members = np.split(order, np.bincount(self.cohort).cumsum())
        self._segment()
        self._follow(reported)

    def _tabulate(self, reports: Iterable[Reports], longest: int) -> Codes:
        """Each loan's report, by MOB."""
        loans = len(self.loans.weight)
        # A spare last row takes the MOBs beyond the longest window.
        reported = np.full((longest + 2, loans), self.states.silence, dtype=np.int8)
        for loan, mob, dpd, _ in reports:
            places = np.minimum(mob, longest + 1, dtype=np.int64) * loans + loan
            reported.ravel()[places] = self.states.buckets(dpd)
        return reported[:-1]

    def _reporting_mobs(self, reported: Codes) -> list[int]:
        """The MOBs seen so far, then every later one."""
        seen = np.flatnonzero(reported.min(axis=1) < self.states.silence)
        return [*seen, *range(seen.max(initial=0) + 1, len(reported))]

    def banded_traits(self) -> list[tuple[Floats, list[Flags]]]:
        """Each trait's value by loan, and which loans lie above each cut between its bands."""
        loans = self.loans
        risk, risk_z = loans.standardised(loans.risk)
        amount = np.ones(len(risk)) if loans.amount is None else loans.amount
        size, size_z = loans.standardised(np.log(np.where(amount > 0, amount, np.nan)))
        return [(risk, [risk_z > cut for cut in _RISK_CUTS]), (size, [size_z > 0.3])]

    def _segment(self) -> None:
        self.cell, self.segments, self.loan_traits = self.cohort, 1, []
        for values, above in self.banded_traits():
            self.cell = self.cell * (len(above) + 1) + sum(above)
            self.segments *= len(above) + 1
            self.loan_traits.append(values)

        def by_cell(values: Floats) -> Floats:
            cells = len(self.start) * self.segments
            by_basis = [sums(self.cell, weight * values, cells) for weight in self.weights]
            return np.reshape(by_basis, (len(by_basis), -1, self.segments))

        # These are by basis, cohort and segment; `traits` holds the traits' means.
        self.weight = by_cell(np.ones(len(self.cell)))
        self.squared_weight = by_cell(self.weights[0])[0]
        self.traits = np.nan_to_num(
            np.stack([ratio(by_cell(v), self.weight) for v in self.loan_traits], axis=1)
        )

    def _follow(self, reported: Codes) -> None:
        states, (steps, loans) = self.states, reported.shape
        self.state = np.zeros((steps + 1, loans), dtype=np.int16)
        shape = (len(self.start), self.segments, states.count, states.reports)
        self.moves = np.zeros((steps, *shape))
        first_move = self.cell * (states.count * states.reports)
        begun = np.full(loans, self.columns)
        for step, report in enumerate(reported):
            begun |= report != states.silence
            # Until its first row, a loan is taken to be up to date.
            move = self.state[step] * np.int16(states.reports) + report * begun
            self.state[step + 1] = states.next.ravel().take(move)
            counts = np.bincount(first_move + move, self.weights[0], np.prod(shape))
            self.moves[step] = counts.reshape(shape)

    @cached_property
    def cohort_moves(self) -> Floats:
        return self.moves.sum(axis=2)

    def window(self, mob: int) -> int:
        """How many steps it takes to reach a label's MOB."""
        return int(np.searchsorted(self.mobs, mob)) + 1

    def steps_taken(self, as_of: int) -> Codes:
        """How many steps each cohort has reported on."""
        due = self.start + self.mobs[:, None] <= as_of
        if self.columns:
            due &= self.moves[..., : self.states.silence].any(axis=(2, 3, 4))
        return (due * np.arange(1, len(self.mobs) + 1)[:, None]).max(axis=0)

    def digest(self, as_of: int) -> str:
        """Of the counts that a forecast by count is made from in that month."""
        cohorts = np.flatnonzero(self.loans.months[self.vintage] <= as_of)
        taken = self.steps_taken(as_of)
        moves = [self.moves[: taken[cohort], cohort] for cohort in cohorts]
        months = self.loans.months[self.vintage]
        by_cohort = months, self.start, taken, self.weight[0], self.squared_weight
        held = [each[cohorts] for each in (*by_cohort, *self.traits[0])]
        digest = hashlib.sha1(f"{as_of} {self.columns}".encode(), usedforsecurity=False)
        for counts in self.mobs, self.states.first_days, *held, *moves:
            digest.update(counts.tobytes())
        return digest.hexdigest()

    def holdings(self, cohort: int, steps: int, basis: int) -> Floats:
        """A cohort's weight, then its squared weight, by segment and state after `steps` steps."""
        rows, states = self.members[cohort], self.states.count
        cells = (self.cell[rows] - cohort * self.segments) * states + self.state[steps, rows]
        weight = self.weights[basis, rows]
        held = [sums(cells, values, self.segments * states) for values in (weight, weight**2)]
        return np.reshape(held, (2, self.segments, states))
