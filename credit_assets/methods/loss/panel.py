"""Each loan's life so far, read from its performance rows."""

from collections.abc import Iterable

import numpy as np

from credit_assets.errors import InputError, counted
from credit_assets.methods.division import ratio
from credit_assets.methods.forecast.book import Reports
from credit_assets.methods.forecast.loans import Codes
from credit_assets.methods.forecast.states import States
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import BadRule, Flags
from credit_assets.methods.loss.contracts import Contracts
from credit_assets.methods.loss.lives import DEFAULT_DPD, FEW_LOANS, Lives, check_terms

_CHARGE_OFF_DPD = 180  # a loan that is further behind is lost, written off or not
_LATE_FILE_MONTHS = 3  # for so long, loans that dropped out together are taken to be open
_LIKELY_BALANCES = (0.005, 20)  # the book's, as a multiple of its schedule's


def lives_from_panel(contracts: Contracts, reports: Iterable[Reports], as_of: int) -> Lives:
    """A loan ends with a write-off, a balance of zero, `contracts.ended`, or when its rows stop.

    Rows that stop in default are a write-off, and those that stop while the loan is up to date
    are a repayment, unless far more loans than usual stop in the same month.
    """
    states, start = States([BadRule(_CHARGE_OFF_DPD)], remembers_worst=False), contracts.loans.start
    age, term, vintage = as_of - start, contracts.term, contracts.loans.vintage
    panel = _Panel(states, age, reports)
    has_rows = panel.last >= 0
    first_month = (start + panel.first)[has_rows].min(initial=as_of)
    last_month = (start + panel.last)[has_rows].max(initial=0)
    seen = np.minimum(last_month - start, panel.last.max()).clip(0, age)
    vintage_reports = np.bincount(vintage, has_rows)[vintage] > 0

    told = np.fmin(contracts.ended, panel.paid_off)
    told = np.where(np.isnan(panel.written_off), told, panel.written_off)
    check_terms(term, np.fmin(told, panel.last), seen)
    _check_balances(contracts, panel)
    stopped = has_rows & (panel.last + panel.spacing <= seen) & np.isnan(told)
    unexplained = stopped & ~contracts.sold
    dropped = _dropped_together(unexplained & (panel.last + panel.spacing < term), start, panel)
    awaited = dropped & (last_month - start - panel.last <= max(_LATE_FILE_MONTHS, panel.spacing))
    first_due = start + panel.first[has_rows].min(initial=age.max())
    before_files = ~has_rows & vintage_reports & (first_due < first_month)
    # Without rows, or beyond the last MOB that the files hold, only its term can end a loan.
    expired = (age >= term) & (~has_rows | ((age > seen) & (panel.behind == 0)))
    expired |= (panel.last >= term) & (panel.behind == 0) & np.isnan(panel.balance)
    ended: Floats = np.select(
        [~np.isnan(told), stopped & ~awaited, before_files, expired],
        [told, panel.last + 1, np.minimum(first_month - start, term), np.maximum(term, panel.last)],
        np.nan,
    )

    closed, unexplained = ~np.isnan(ended), unexplained & ~dropped
    # A balance that drops to zero in default was written off, whatever the status is called.
    paid_off = ~np.isnan(panel.paid_off) & np.isnan(contracts.ended)
    written_off = (unexplained | paid_off) & (states.first_days[panel.behind] > DEFAULT_DPD)
    written_off |= ~np.isnan(panel.written_off)
    written_off |= closed & ~contracts.sold & (contracts.written_off | (contracts.loss > 0))
    unseen_end = closed & (~has_rows | ((np.isnan(told) & ~stopped) | dropped))
    repaid = closed & ~written_off & ~contracts.sold & ~dropped & has_rows
    repaid &= ~(unexplained & (panel.behind > 0))

    # Loans are up to date until a first row that comes in time. Later ones join when it comes.
    watched = np.where(has_rows, panel.first <= panel.spacing, vintage_reports & ~before_files)
    seen_to_end = (written_off | repaid) & has_rows & ~dropped
    until = np.where(dropped, panel.last, np.fmin(ended - ~seen_to_end, seen)).astype(np.int16)
    reported = _carried_forward(panel.reported[: seen.max() + 1], watched, until, states.silence)
    last = np.flatnonzero(seen_to_end & (ended <= seen))
    reported[until[last], last] = states.top * written_off[last]
    return Lives(
        states,
        reported,
        seen,
        ended,
        unseen_end,
        written_off,
        repaid,
        panel.behind,
        panel.balance,
        has_arrears=True,
        spacing=panel.spacing,
        assumed=_said(awaited.sum(), (dropped & ~awaited).sum(), before_files.sum()),
    )


class _Panel:
    """The reports up to each loan's `age`, as buckets by MOB and as figures by loan."""

    def __init__(self, states: States, age: Codes, reports: Iterable[Reports]) -> None:
        loans = len(age)
        self.reported = np.full((age.max() + 1, loans), states.silence, dtype=np.int8)
        self.written_off, self.balance = np.full((2, loans), np.nan)
        self.negative = self.positive = 0  # rows, by their balance
        self._funded, self._empty = np.full((2, loans), -1, dtype=np.int16)  # the latest such MOBs
        ages = age.astype(np.int16)
        for part in reports:
            loan, mob, dpd, balance = part.where(part.mob <= ages[part.loan])
            mob, lost = mob.astype(np.int16, copy=False), np.flatnonzero(dpd == np.inf)
            np.fmin.at(self.written_off, loan[lost], mob[lost].astype(np.float64))
            buckets = states.buckets(dpd)
            buckets[lost] = states.silence
            self.reported.ravel()[mob * np.int64(loans) + loan] = buckets
            if balance is not None:
                self._take_balances(loan, mob, balance, lost)

        # Some systems go on listing a loan that is paid off. It ended when its balance did.
        self.paid_off = np.where(self._empty > self._funded, self._funded.clip(0) + 1.0, np.nan)
        self.first, self.last, gaps = np.full((3, loans), -1, dtype=np.int16)
        self.behind = np.zeros(loans, dtype=np.int8)
        until = np.nan_to_num(np.fmin(self.paid_off, self.written_off), nan=len(self.reported))
        until = until.astype(np.int16)
        for month, row in enumerate(self.reported):
            there = row != states.silence
            np.copyto(self.first, month, where=there & (self.first < 0))
            np.copyto(self.last, month, where=there)
            np.copyto(self.behind, row, where=there & (until > month))
            gaps += there
        spans = (self.last - self.first)[gaps > 0].sum()
        self.spacing = max(1, round(spans / gaps[gaps > 0].sum())) if spans else 1
        self.last = np.fmax(self.last, self.written_off).astype(np.int64)
        np.copyto(self.first, self.last, where=self.first < 0, casting="unsafe")

    def _take_balances(self, loan: Codes, mob: Codes, balance: Floats, lost: Codes) -> None:
        empty = np.flatnonzero((balance <= 0) & (mob > 0))
        np.maximum.at(self._empty, loan[empty], mob[empty])
        owing = (balance > 0) & (balance < np.inf)
        owing[lost] = False
        np.maximum.at(self._funded, loan, np.where(owing, mob, np.int16(-1)))
        latest = owing & (mob == self._funded[loan])
        self.balance[loan[latest]] = balance[latest]
        self.negative += int((balance[empty] < 0).sum())
        self.positive += int(np.count_nonzero(owing))


def _check_balances(contracts: Contracts, panel: _Panel) -> None:
    if panel.negative > panel.positive:
        raise InputError("Most balances are below zero. Give what a loan owes as a positive sum.")
    rows = np.flatnonzero(~np.isnan(panel.balance))
    scheduled = contracts.owed(panel.last[rows] - panel.behind[rows], rows).sum()
    times = float(ratio(panel.balance[rows].sum(), scheduled, empty=1))
    if not _LIKELY_BALANCES[0] < times < _LIKELY_BALANCES[1]:
        raise InputError(
            f"The balances are {times:.3g} times what the loans' amounts and terms leave owing. "
            "Give balances and amounts in the same unit."
        )


def _dropped_together(stopped: Flags, start: Codes, panel: _Panel) -> Flags:
    """Of the loans that `stopped`, those of a month in which far too many did to have been repaid:
    a file is missing or cut short, or part of the book has moved."""
    if not stopped.any():
        return stopped
    has_rows, start = panel.last >= 0, start - start.min()
    first, last = start + panel.first.clip(0), start + panel.last.clip(0)
    came, left, stops = (
        np.bincount(months, minlength=last.max() + 1)
        for months in (first[has_rows], last[has_rows], last[stopped])
    )
    on_book = came.cumsum() - left.cumsum() + left
    share = ratio(stops, on_book, empty=0)
    usual = np.median(share[on_book > 0][:: panel.spacing])
    return stopped & ((share > 0.1 * panel.spacing + 3 * usual) & (stops >= FEW_LOANS))[last]


def _carried_forward(reported: Codes, watched: Flags, until: Codes, silence: int) -> Codes:
    """A month without a row repeats the one before, and those after `until` are silent."""
    previous = np.where(watched, 0, silence).astype(np.int8)
    for mob, row in enumerate(reported):
        np.copyto(row, previous, where=row == silence)
        np.copyto(row, silence, where=until < mob)
        previous = row
    return reported


def _said(awaited: int, moved: int, before_files: int) -> list[str]:
    sentences = {
        f"The latest performance files lack {counted(awaited, 'loan')}, too many to have been "
        "repaid. They count as open, as their last rows left them.": awaited,
        f"The rows of {counted(moved, 'loan')} stop together, too many to have been repaid. They "
        "count as sold.": moved,
        f"The performance files begin after the end of {counted(before_files, 'loan')}. Only a "
        "recorded loss of theirs counts as lost.": before_files,
    }
    return [sentence for sentence, loans in sentences.items() if loans]
