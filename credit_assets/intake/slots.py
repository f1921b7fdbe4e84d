"""One vintage's settled performance rows: one for each loan and month on book.

Each loan gets a run of slots, one for each MOB from its first to its last, and rows drop into their
slots. That finds shared keys and leaves the table in order, with no sort.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from credit_assets.intake.matching import Piece
from credit_assets.intake.performance_file import BALANCE, DAY, DPD, OPEN, REPAID, SOLD, STATUS
from credit_assets.project.settings import Columns

_MOST_RISE = 62  # in DPD, between the reports of two months in a row


class Habits(NamedTuple):
    """How the lender writes its files, which only the whole book shows."""

    blank_is_current: bool
    last_mob: int | None  # where months are left out, every loan has room up to this one
    weekly_months: Sequence[int] = ()  # in which a second row for a MOB is a week, no correction
    has_final_statuses: bool = False  # a loan's last status stands on all of its rows


class Replaced(NamedTuple):
    """Rows of one piece that a later one supersedes, and how many of them it changes."""

    winner: int
    loser: int
    rows: int
    changed: int
    changed_dpd: int
    changed_status: int


class Slots:
    """`start` is each loan's month of MOB 0. `owner` is the piece that filled a slot, or -1."""

    def __init__(
        self, start: np.ndarray, pieces: Sequence[Piece], habits: Habits, columns: Columns
    ) -> None:
        self._columns, self._habits = columns, habits
        self._lay_out(start, pieces)
        count = len(self.loan)
        self.owner = np.full(count, -1, dtype=np.min_scalar_type(-len(pieces) - 1))
        self.dpd, self.status = np.full(count, np.nan), np.zeros(count, dtype=np.int8)
        self.balance = np.full(count, np.nan) if columns.balance else None
        # A bit for each day of the month that has a row. Undated rows all have the first.
        self._days = np.zeros(count, dtype=np.uint32)
        self.filled = np.zeros(len(pieces), dtype=np.int64)
        self.replaced: list[Replaced] = []
        self.clashing_months: set[int] = set()
        self.rows_taken_as_weeks = 0
        for place in reversed(range(len(pieces))):  # the file that sorts last keeps what it takes
            self._fill(place, pieces[place])
        del self._days
        self.endings = self._count_endings()
        self._date_statuses()
        self._void_codes()
        self.is_blank = np.isnan(self.dpd) & (self.owner >= 0) & (self.status <= REPAID)
        if habits.blank_is_current:
            self.dpd[self.is_blank] = 0

    def _lay_out(self, start: np.ndarray, pieces: Sequence[Piece]) -> None:
        self.last = np.full(len(start), -1, dtype=np.int16)
        self.first = np.full(len(start), np.iinfo(np.int16).max, dtype=np.int16)
        for piece in pieces:
            np.maximum.at(self.last, piece.loan, piece.mob)
            np.minimum.at(self.first, piece.loan, piece.mob)
        first, last = self.first, self.last
        if self._habits.last_mob is not None:
            first, last = np.zeros_like(first), np.full_like(last, self._habits.last_mob)
        sizes = np.where(last < 0, 0, last - first + 1)
        self.slot_of_mob0 = np.cumsum(sizes) - sizes - first
        self.loan = np.repeat(np.arange(len(start), dtype=np.int32), sizes)
        self.mob = (np.arange(len(self.loan)) - np.repeat(self.slot_of_mob0, sizes)).astype("i2")
        self.month = np.repeat(start, sizes) + self.mob

    def _fill(self, place: int, piece: Piece) -> None:
        """A later file's row for the same day supersedes. Of a month's days, the worst holds."""
        slot = self.slot_of_mob0.take(piece.loan) + piece.mob
        day = np.left_shift(1, piece[DAY], dtype=np.uint32, casting="unsafe")
        dpd, status = piece[DPD], piece[STATUS]
        kept: slice | np.ndarray = slice(None)
        if (clashes := (self._days.take(slot) & day) > 0).any():
            month = self.month.take(slot)
            self.clashing_months.update(np.unique(month[clashes]).tolist())
            weeks = clashes & np.isin(month, self._habits.weekly_months)
            self.rows_taken_as_weeks += int(weeks.sum())
            lost = clashes & ~weeks
            self._supersede(place, slot[lost], dpd[lost], status[lost])
            kept = ~lost
        slot, day, dpd, status = slot[kept], day[kept], dpd[kept], status[kept]
        new = slot[self.owner.take(slot) < 0]
        self.owner[new] = place
        self.filled[place] = len(new) if (new[1:] > new[:-1]).all() else len(np.unique(new))
        if self.filled[place] == len(slot):
            self.dpd[slot], self.status[slot], self._days[slot] = dpd, status, day
        else:
            np.fmax.at(self.dpd, slot, dpd)
            np.maximum.at(self.status, slot, status)
            np.bitwise_or.at(self._days, slot, day)
        if self.balance is not None:
            np.fmin.at(self.balance, slot, piece[BALANCE][kept])

    def _supersede(self, place: int, slot: np.ndarray, dpd: np.ndarray, status: np.ndarray) -> None:
        owner = self.owner[slot]
        new_dpd = ~np.isclose(self.dpd[slot], dpd, rtol=0, atol=0, equal_nan=True)
        new_status = self.status[slot] != status
        for winner in np.flatnonzero(np.bincount(owner)).tolist():
            won = owner == winner
            counts = (won, won & (new_dpd | new_status), won & new_dpd, won & new_status)
            self.replaced.append(Replaced(winner, place, *(int(rows.sum()) for rows in counts)))

    def _count_endings(self) -> tuple[int, int]:
        """The loans of several months that end, and those of them that say so from the first."""
        longer = np.flatnonzero(self.last - 1 > self.first)
        first, last = (self.slot_of_mob0[longer] + end[longer] for end in (self.first, self.last))
        ended = self.status[last] != OPEN
        return int(ended.sum()), int((self.status[first] == self.status[last])[ended].sum())

    def _date_statuses(self) -> None:
        if self._habits.has_final_statuses:
            self.status[self.mob != self.last.take(self.loan)] = OPEN

    def _void_codes(self) -> None:
        # Some systems mark a repaid loan with a code such as 999, which no arrears could reach.
        repaid = np.flatnonzero(self.status == REPAID)
        repaid = repaid[self.dpd[repaid] > _MOST_RISE]
        follows = (repaid > 0) & (self.loan[repaid - 1] == self.loan[repaid])
        before = np.where(follows & (self.status[repaid - 1] == OPEN), self.dpd[repaid - 1], 0)
        self.dpd[repaid[self.dpd[repaid] > before + _MOST_RISE]] = np.nan
        # After the month of its sale, a loan's DPD is no longer kept up.
        sold = np.flatnonzero(self.status == SOLD)
        self.dpd[sold[1:][np.diff(self.loan[sold]) == 0]] = np.nan
