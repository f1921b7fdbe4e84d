"""Each loan's life so far, month by month, from a panel or from the month in which it closed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from credit_assets.methods.forecast.loans import BookedLoans, Codes
from credit_assets.methods.forecast.states import States
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import BadRule, Flags

DEFAULT_DPD = 90  # a loan that is further behind is in default
CHARGE_OFF_DPD = 180  # and one that is further behind than this is lost, written off or not


@dataclass(frozen=True)
class Contracts:
    """The loans, and how those that are known to have ended did. All arrays are by loan."""

    loans: BookedLoans
    amount: Floats
    term: Codes
    rate: Floats  # a month, as a fraction
    loss: Floats  # NaN where it is not known
    ended: Floats  # the MOB; NaN for a loan that is open, or whose rows must tell
    written_off: Flags
    sold: Flags

    def owed(self, paid: Codes, rows: Codes | slice = slice(None)) -> Floats:
        """The annuity's balance after `paid` instalments. Loans lie along the last axis.

        A loan that is still on the book owes at least its last instalment.
        """
        growth, term = np.log1p(np.maximum(self.rate[rows], 1e-12)), self.term[rows]
        left = term - np.clip(paid, 0, term - 1)
        return np.expm1(-growth * left) * (self.amount[rows] / np.expm1(-growth * term))


class Statements(NamedTuple):
    """Performance rows. `loan` is a position in `Contracts`; a write-off is an infinite DPD."""

    loan: Codes
    mob: Codes
    dpd: Floats
    balance: Floats | None = None


@dataclass(frozen=True)
class Lives:
    """`reported` holds the arrears bucket by MOB and loan, or `silence` off the book."""

    states: States
    reported: Codes
    seen: Codes  # the last MOB of which anything could be known
    ended: Floats  # NaN while the loan is open
    written_off: Flags
    repaid: Flags
    behind: Codes  # payments missed, at the latest report before any write-off
    balance: Floats  # the latest above zero, or NaN
    has_arrears: bool

    @property
    def is_open(self) -> Flags:
        return np.isnan(self.ended)


def lives_from_closings(contracts: Contracts, as_of: int, lag: int) -> Lives:
    """A write-off comes `lag` months after the last payment, and no arrears are seen before it."""
    states, seen = States([BadRule(0)], remembers_worst=False), as_of - contracts.loans.start
    ended, written_off = contracts.ended, contracts.written_off
    repaid = ~np.isnan(ended) & ~written_off & ~contracts.sold
    # The loans still open after their term are mostly about to be written off. Unless those that
    # paid in full count beside them, that age would look ruinous for loans of longer terms too.
    horizon = contracts.term + lag
    until = np.where(repaid & (ended >= contracts.term), horizon, np.fmin(ended, horizon))
    until = np.minimum(until, seen).astype(np.int16)
    reported = np.empty((until.max(initial=0) + 1, len(seen)), dtype=np.int8)
    for mob, row in enumerate(reported):
        np.multiply(until < mob, np.int8(states.silence), out=row)
    lost = np.flatnonzero(written_off & (ended == until))
    reported[until[lost], lost] = states.top
    behind, balance = np.zeros(len(seen), dtype=np.int8), np.full(len(seen), np.nan)
    return Lives(states, reported, seen, ended, written_off, repaid, behind, balance, False)


def lives_from_panel(contracts: Contracts, statements: Iterable[Statements], as_of: int) -> Lives:
    """A loan ends with a write-off, a balance of zero, `contracts.ended`, or when its rows stop.

    Rows that stop in default are a write-off, and those that stop while the loan is up to date
    are a repayment.
    """
    states = States([BadRule(CHARGE_OFF_DPD)], remembers_worst=False)
    age = as_of - contracts.loans.start
    panel = _Panel(states, age, statements)
    has_rows = panel.last >= 0
    latest_month = (contracts.loans.start + panel.last)[has_rows].max(initial=0)
    seen = np.minimum(latest_month - contracts.loans.start, panel.last.max()).clip(0, age)

    told = np.fmin(contracts.ended, panel.paid_off)
    stopped = has_rows & (panel.last + panel.spacing <= seen)
    # Without rows, or beyond the last MOB that the files hold, only its term can end a loan.
    expired = (age >= contracts.term) & (~has_rows | ((age > seen) & (panel.behind == 0)))
    expired |= (panel.last >= contracts.term) & (panel.behind == 0) & np.isnan(panel.balance)
    ended: Floats = np.select(
        [~np.isnan(panel.written_off), ~np.isnan(told), stopped, expired],
        [panel.written_off, told, panel.last + 1, np.maximum(contracts.term, panel.last)],
        np.nan,
    )
    closed = ~np.isnan(ended)
    unexplained = stopped & np.isnan(told) & ~contracts.sold
    # A balance that drops to zero in default was written off, whatever the status is called.
    in_default = states.first_days[panel.behind] > DEFAULT_DPD
    written_off = ~np.isnan(panel.written_off) | (unexplained & in_default)
    written_off |= ~np.isnan(panel.paid_off) & np.isnan(contracts.ended) & in_default
    written_off |= closed & ~contracts.sold & (contracts.written_off | (contracts.loss > 0))
    repaid = closed & ~written_off & ~contracts.sold & ~(unexplained & (panel.behind > 0))

    reported = panel.reported[: seen.max() + 1]
    vintage = contracts.loans.vintage
    # Loans are up to date until a first row that comes in time. Later ones join when it comes.
    watched = np.where(
        has_rows, panel.first <= panel.spacing, np.bincount(vintage, has_rows)[vintage] > 0
    )
    previous = np.where(watched, 0, states.silence).astype(np.int8)
    until = np.fmin(ended - ~(written_off | repaid), seen).astype(np.int16)
    for mob, row in enumerate(reported):
        np.copyto(row, previous, where=row == states.silence)
        np.copyto(row, states.silence, where=until < mob)
        previous = row
    last = np.flatnonzero((written_off | repaid) & (ended <= seen))
    reported[until[last], last] = states.top * written_off[last]
    return Lives(
        states, reported, seen, ended, written_off, repaid, panel.behind, panel.balance, True
    )


class _Panel:
    """The statements up to each loan's `age`, as buckets by MOB and as figures by loan."""

    def __init__(self, states: States, age: Codes, statements: Iterable[Statements]) -> None:
        loans = len(age)
        self.reported = np.full((age.max() + 1, loans), states.silence, dtype=np.int8)
        self.written_off, self.balance, zero = np.full((3, loans), np.nan)
        funded = np.full(loans, -1, dtype=np.int64)
        for part in statements:
            kept = (part.loan >= 0) & (part.mob <= age[part.loan])
            loan, mob, dpd = part.loan[kept], part.mob[kept].astype(np.int64), part.dpd[kept]
            lost = np.isinf(dpd)
            np.fmin.at(self.written_off, loan[lost], mob[lost])
            buckets = states.buckets(dpd)
            buckets[lost] = states.silence
            if part.balance is not None:
                balance = part.balance[kept]
                empty = (balance <= 0) & (mob > 0)
                np.fmax.at(zero, loan[empty], mob[empty])
                owing = (balance > 0) & ~lost
                np.maximum.at(funded, loan[owing], mob[owing])
                latest = owing & (mob == funded[loan])
                self.balance[loan[latest]] = balance[latest]
            self.reported.ravel()[mob * loans + loan] = buckets

        # Some systems go on listing a loan that is paid off. It ended when its balance did.
        self.paid_off = np.where(zero > funded, np.maximum(funded, 0) + 1.0, np.nan)
        self.first, self.last, rows = np.full((3, loans), -1, dtype=np.int16)
        self.behind = np.zeros(loans, dtype=np.int8)
        until = np.nan_to_num(np.fmin(self.paid_off, self.written_off), nan=len(self.reported))
        until = until.astype(np.int16)
        for month, row in enumerate(self.reported):
            there = row != states.silence
            np.copyto(self.first, month, where=there & (self.first < 0))
            np.copyto(self.last, month, where=there)
            np.copyto(self.behind, row, where=there & (until > month))
            rows += there
        self.last = np.fmax(self.last, self.written_off).astype(np.int64)
        gaps = rows.clip(0).sum()
        spans = (self.last - self.first)[rows > 0].sum()
        self.spacing = max(1, round(spans / gaps)) if gaps else 1
