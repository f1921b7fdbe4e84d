"""Loans that leave while still open, as in a sale, and the loans that then stand for them.

Each month, a leaver's weight is shared among the loans of its cohort that stay and are not yet bad.
This is Efron's redistribution to the right, so weighted bad rates are Kaplan–Meier's. If the
leavers were picked by their arrears, only stayers that were as late take their weight.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags

MARKED_MONTHS = 63  # the bits of a whole number
# A cohort has no rate once nobody stands for more than this share of it.
_MOST_STRANDED = 0.1


class StandIns(NamedTuple):
    factor: Floats  # on each loan's weight: 0 for a leaver, over 1 for those that stand for it
    stranded: Flags  # leavers that nobody stands for; their factor stays
    void: Flags  # the loans of cohorts that so have no rate

    def take(self, rows: Flags) -> "StandIns":
        if not self.stranded.any() and (self.factor == 1).all():  # as where nothing was sold
            count = np.count_nonzero(rows)
            return StandIns(self.factor[:count], self.stranded[:count], self.void[:count])
        return StandIns(self.factor[rows], self.stranded[rows], self.void[rows])


@dataclass(frozen=True)
class Departures:
    """`leaves` marks the loans that were open when last seen, at `last_mob`, and are seen no more.

    Bit `k` of each row of `arrears` says whether a loan was past one level of DPD at MOB `k`.

    Of four loans, one is bad at MOB 1, and one is then sold. The other two stand for it:

    >>> loans = Departures(
    ...     cohort=np.zeros(4, int),
    ...     weight=np.ones(4),
    ...     last_mob=np.array([1.0, 1.0, 3.0, 3.0]),
    ...     leaves=np.array([False, True, False, False]),
    ...     arrears=np.zeros((1, 4), int),
    ... )
    >>> loans.stand_ins(bad_mob=np.array([1, np.nan, 3, np.nan]), mobs=[3])[3].factor
    array([1. , 0. , 1.5, 1.5])
    """

    cohort: NDArray[np.integer]
    weight: Floats
    last_mob: Floats
    leaves: Flags
    arrears: NDArray[np.int64]

    def bucket(
        self, mob: int | NDArray[np.intp], rows: NDArray[np.intp] | slice = slice(None)
    ) -> NDArray[np.intp]:
        """How many of the levels of DPD each loan was past."""
        marks = self.arrears[:, rows]
        return ((marks >> np.minimum(mob, MARKED_MONTHS)) & 1).sum(axis=0)

    @cached_property
    def _months(self) -> list[int]:
        return np.unique(self.last_mob[self.leaves]).astype(int).tolist()

    @cached_property
    def _touched(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.bincount(self.cohort, self.leaves)[self.cohort])

    def stand_ins(self, bad_mob: Floats, mobs: list[int]) -> dict[int, StandIns]:
        """For the window that ends at each of `mobs`. `bad_mob` is when a label became final."""
        factor, stranded = np.ones(len(self.weight)), np.zeros(len(self.weight), dtype=bool)
        months = [month for month in self._months if month < max(mobs, default=0)]
        by_arrears = self._were_picked(bad_mob, months)
        found, state = {}, StandIns(factor, stranded, stranded)
        for mob in sorted(mobs):
            if due := [month for month in months if month < mob]:
                factor, stranded, months = factor.copy(), stranded.copy(), months[len(due) :]
                for month in due:
                    self._share_out(month, bad_mob, by_arrears, factor, stranded)
                state = StandIns(factor, stranded, self._void(factor, stranded))
            found[mob] = state
        return found

    def _open_after(self, month: int, bad_mob: Floats) -> tuple[NDArray[np.intp], Flags]:
        """The loans that are open and not bad after `month`, and which of them leave then."""
        rows, last = self._touched, self.last_mob[self._touched]
        leaving = self.leaves[rows] & (last == month)
        at_risk = (leaving | (last > month)) & ~(bad_mob[rows] <= month)
        return rows[at_risk], leaving[at_risk]

    def _were_picked(self, bad_mob: Floats, months: list[int]) -> bool:
        """Whether leavers were late far more often, or far less, than the loans that stayed."""
        late = expected = 0.0
        for month in months:
            rows, leaving = self._open_after(month, bad_mob)
            is_late, cohort = self.bucket(month, rows) > 0, self.cohort[rows]
            share = ratio(np.bincount(cohort, is_late), np.bincount(cohort).astype(float))
            late, expected = late + is_late[leaving].sum(), expected + share[cohort[leaving]].sum()
        return bool(abs(late - expected) > 1 + 3 * np.sqrt(expected))

    def _share_out(
        self, month: int, bad_mob: Floats, by_arrears: bool, factor: Floats, stranded: Flags
    ) -> None:
        rows, leaving = self._open_after(month, bad_mob)
        group = self.cohort[rows]
        if by_arrears:
            group = group * (len(self.arrears) + 1) + self.bucket(month, rows)
        weight = self.weight[rows] * factor[rows]
        whole, staying = (np.bincount(group, w)[group] for w in (weight, weight * ~leaving))
        stranded[rows] = leaving & (staying == 0)
        factor[rows] *= np.where(staying > 0, ratio(whole, staying) * ~leaving, 1)

    def _void(self, factor: Floats, stranded: Flags) -> Flags:
        lost, whole = (np.bincount(self.cohort, self.weight * f) for f in (factor * stranded, 1))
        return (lost > _MOST_STRANDED * whole)[self.cohort]
