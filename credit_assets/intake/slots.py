"""The settled performance rows: one for each loan and month on book.

Each loan gets a run of slots, one for each MOB from its first to its last, and rows drop into their
slots. That finds shared keys and leaves the table in order, with no sort.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from credit_assets.intake.joining import ApprovedLoans, Joined
from credit_assets.intake.ledger import Account, Superseding
from credit_assets.intake.performance_file import BALANCE, DAY, DPD, OPEN, REPAID, SOLD, STATUS
from credit_assets.intake.weeks import weekly_months
from credit_assets.project.settings import Settings

_LEAST_ENDINGS = 10
_MOST_RISE = 62  # in DPD, between the reports of two months in a row


class Run(NamedTuple):
    """One vintage's slots. `loan` counts from the vintage's first, and `month` from the book's."""

    slots: slice
    loan: np.ndarray
    mob: np.ndarray
    month: np.ndarray


class Slots:
    """`owner` is the number of the file that filled a slot, from 1; 0 is empty."""

    def __init__(
        self,
        joined: list[list[Joined]],
        accounts: Sequence[Account],
        loans: ApprovedLoans,
        settings: Settings,
    ) -> None:
        self._loans, self._accounts, self._columns = loans, accounts, settings.columns
        self.last = np.full(len(loans.start), -1, dtype=np.int16)
        self.first = np.full(len(loans.start), np.iinfo(np.int16).max, dtype=np.int16)
        for rows in chain.from_iterable(joined):
            np.maximum.at(self.last, rows.loan, rows.mob)
            np.minimum.at(self.first, rows.loan, rows.mob)
        first, last = self.first, self.last
        if settings.labels.no_rows == "current":  # room for the months that the files leave out
            first, last = np.zeros_like(first), np.full_like(last, last.max(initial=-1))
        self.edges = np.append(0, np.cumsum(np.where(last < 0, 0, last - first + 1)))
        self.slot_of_mob0 = self.edges[:-1] - first
        count = self.edges[-1]
        self.owner = np.zeros(count, dtype=np.min_scalar_type(len(joined)))
        self.dpd, self.status = np.full(count, np.nan), np.zeros(count, dtype=np.int8)
        self.balance = np.full(count, np.nan) if settings.columns.balance else None
        # A bit for each day of the month that has a row.
        self._days = np.zeros(count, dtype=np.uint32 if settings.columns.snapshot else np.uint8)
        self.superseded: dict[str, Superseding] = defaultdict(Superseding)
        self._joined, self.rows_taken_as_weeks = joined, 0
        for number in range(len(joined), 0, -1):  # the file that sorts last keeps what it takes
            self._fill(number, joined[number - 1])
        joined.clear()
        del self._days
        self._date_statuses()

    def runs(self) -> Iterator[Run]:
        loans = self._loans
        for low, high in zip(loans.bounds, loans.bounds[1:], strict=False):
            begin, end = self.edges[low], self.edges[high]
            sizes = np.diff(self.edges[low : high + 1])
            loan = np.repeat(np.arange(high - low, dtype=np.int32), sizes)
            mob = np.arange(end - begin, dtype=np.int32)
            mob -= np.repeat((self.slot_of_mob0[low:high] - begin).astype(np.int32), sizes)
            yield Run(slice(begin, end), loan, mob, np.repeat(loans.start[low:high], sizes) + mob)

    def loans_of(self, slots: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, slots, side="right") - 1

    @cached_property
    def _weekly_months(self) -> np.ndarray:
        return weekly_months(self._joined, self._loans.start)

    def _fill(self, number: int, pieces: list[Joined]) -> None:
        """A later file's row for the same day supersedes. Of a month's days, the worst holds."""
        account, taken = self._accounts[number - 1], []
        for loan, mob, piece, rows, _ in pieces:
            slot = self.slot_of_mob0.take(loan) + mob
            day = np.left_shift(1, piece[DAY][rows], dtype=self._days.dtype, casting="unsafe")
            dpd = np.array(piece.notes["days"]).take(piece[DPD][rows])
            status = piece[STATUS][rows]
            balance = piece[BALANCE][rows] if self.balance is not None else dpd
            lost = (self._days.take(slot) & day) > 0
            if self._columns.mob and lost.any() and len(self._weekly_months):
                weeks = lost & np.isin(self._loans.start.take(loan) + mob, self._weekly_months)
                self.rows_taken_as_weeks += int(weeks.sum())
                lost &= ~weeks
            if lost.any():
                self._supersede(account, slot[lost], dpd[lost], status[lost])
                slot, day, dpd, status, balance = (
                    values[~lost] for values in (slot, day, dpd, status, balance)
                )
            new = slot[self.owner.take(slot) == 0]
            self.owner[new] = number
            ascending = (new[1:] > new[:-1]).all()
            filled = len(new) if ascending else int(np.count_nonzero(np.diff(np.sort(new)))) + 1
            account.counts.update(performance=filled, repeated=len(slot) - filled)
            if filled == len(slot):
                self.dpd[slot], self.status[slot] = dpd, status
            else:
                np.fmax.at(self.dpd, slot, dpd)
                np.maximum.at(self.status, slot, status)
            if self.balance is not None:
                np.fmin.at(self.balance, slot, balance)
            taken.append((slot, day))
        if number > 1:
            for slot, day in taken:
                if self._columns.mob:  # undated rows all have the same day
                    self._days[slot] = 1
                else:
                    np.bitwise_or.at(self._days, slot, day)

    def _supersede(
        self, account: Account, slot: np.ndarray, dpd: np.ndarray, status: np.ndarray
    ) -> None:
        account.counts["superseded"] += len(slot)
        owner = self.owner[slot]
        new_dpd = ~np.isclose(self.dpd[slot], dpd, rtol=0, atol=0, equal_nan=True)
        new_status = self.status[slot] != status
        for number in np.flatnonzero(np.bincount(owner)).tolist():
            won, lost = owner == number, self.superseded[self._accounts[number - 1].name]
            lost.rows[account.name] += int(won.sum())
            lost.changed += int((new_dpd | new_status)[won].sum())
            lost.columns[str(self._columns.dpd)] += int(new_dpd[won].sum())
            lost.columns[str(self._columns.status)] += int(new_status[won].sum())

    def _date_statuses(self) -> None:
        """Some extracts put a loan's final status on all of its rows. It belongs to the last."""
        longer = np.flatnonzero(self.last - 1 > self.first)
        first, last = (self.slot_of_mob0[longer] + end[longer] for end in (self.first, self.last))
        ended = self.status[last] != OPEN
        throughout = (self.status[first] == self.status[last])[ended]
        if len(throughout) >= _LEAST_ENDINGS and throughout.mean() > 0.5:
            last = (self.slot_of_mob0 + self.last)[self.last >= 0]
            final = self.status[last]
            self.status[:] = OPEN
            self.status[last] = final
        # Some systems mark a repaid loan with a code such as 999, which no arrears could reach.
        repaid = np.flatnonzero(self.status == REPAID)
        repaid = repaid[self.dpd[repaid] > _MOST_RISE]
        follows = self.loans_of(repaid - 1) == self.loans_of(repaid)
        before = np.where(follows & (self.status[repaid - 1] == OPEN), self.dpd[repaid - 1], 0)
        self.dpd[repaid[self.dpd[repaid] > before + _MOST_RISE]] = np.nan
        # After the month of its sale, a loan's DPD is no longer kept up.
        sold = np.flatnonzero(self.status == SOLD)
        self.dpd[sold[1:][np.diff(self.loans_of(sold)) == 0]] = np.nan
