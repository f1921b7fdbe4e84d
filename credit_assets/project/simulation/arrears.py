"""How simulated loans miss payments, cure, repay early and get written off."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from credit_assets.methods.inputs import Floats

LAST_MOB = 12  # of the labels, which every applicant has
LONGEST_LIFE = 84  # of a booked loan
STATUSES = ("open", "repaid", "written_off")
OPEN, REPAID, WRITTEN_OFF, CLOSED_EARLIER = range(4)
Counts = NDArray[np.integer]


class Histories(NamedTuple):
    """A row per MOB from 0, and a column per loan."""

    dpd: NDArray[np.int16]
    status: NDArray[np.int8]

    def of(self, loans: NDArray[np.bool_]) -> "Histories":
        return Histories(self.dpd[:, loans], self.status[:, loans])

    def bad(self, mob: int, dpd: int) -> NDArray[np.bool_]:
        window = slice(mob + 1)
        return ((self.dpd[window] > dpd) | (self.status[window] == WRITTEN_OFF)).any(axis=0)


@dataclass(frozen=True)
class Arrears:
    """Monthly probabilities for a loan of average risk; its own risk shifts their log-odds."""

    miss: float = 0.035  # an up-to-date loan misses a payment
    seasoning: float = 0.0  # added to the log-odds of `miss` with each month on book
    relapse: float = 0.4  # added to them once a loan has been in arrears
    roll: tuple[float, ...] = (0.45, 0.68, 0.8, 0.88)  # one more is missed, by payments behind
    roll_on_risk: float = 0.25  # how much of a loan's risk reaches the log-odds of `roll`
    cure: float = 0.7  # a loan that does not roll clears its arrears; else it stays as it is
    repay: float = 0.015  # an up-to-date loan is repaid early
    insolvency: float = 0.0004  # a loan is written off at once
    write_off_after: int = 7  # payments behind
    calendar_shock: float = 0.0  # standard deviation of a month's shift in every loan's log-odds

    def draw(self, rng: np.random.Generator, risk: Floats, shocks: Floats) -> Histories:
        """`risk` holds each loan's shift in log-odds, and `shocks` a standard normal per MOB."""
        loans = len(risk)
        dpd = np.zeros((LAST_MOB + 1, loans), dtype=np.int16)
        status = np.full(dpd.shape, OPEN, dtype=np.int8)
        days_since_due = rng.integers(1, 31, loans)
        behind: Counts = np.zeros(loans, dtype=np.int64)
        was_late = np.zeros(loans, dtype=bool)
        for mob in range(1, LAST_MOB + 1):
            behind, fate = self._month(rng, mob, risk, shocks[mob], behind, was_late)
            was_late |= behind > 0
            closed = status[mob - 1] != OPEN
            status[mob] = np.where(closed, CLOSED_EARLIER, fate)
            dpd[mob] = np.where(closed, 0, _days_past_due(behind, days_since_due))
        return Histories(dpd, status)

    def go_on(
        self, rng: np.random.Generator, first: Histories, risk: Floats, shocks: Floats, term: Counts
    ) -> Histories:
        """The `first` year's histories, continued until each loan closes.

        From its term on, a loan is repaid as soon as it is up to date.
        """
        later = ((0, LONGEST_LIFE - LAST_MOB), (0, 0))
        dpd, status = (
            np.pad(first.dpd, later),
            np.pad(first.status, later, constant_values=CLOSED_EARLIER),
        )
        behind, was_late = (first.dpd[-1] + 29) // 30, first.dpd.max(axis=0) > 0
        days_since_due = np.where(
            was_late, (first.dpd.max(axis=0) - 1) % 30 + 1, rng.integers(1, 31, len(risk))
        )
        for mob in range(LAST_MOB + 1, LONGEST_LIFE + 1):
            rows = np.flatnonzero(status[mob - 1] == OPEN)
            if not rows.size:
                break
            now, fate = self._month(rng, mob, risk[rows], shocks[mob], behind[rows], was_late[rows])
            behind[rows], was_late[rows] = now, was_late[rows] | (now > 0)
            status[mob, rows] = np.where(
                (fate == OPEN) & (now == 0) & (mob >= term[rows]), REPAID, fate
            )
            dpd[mob, rows] = _days_past_due(now, days_since_due[rows])
        return Histories(dpd, status)

    def _month(
        self,
        rng: np.random.Generator,
        mob: int,
        risk: Floats,
        shock: float,
        behind: Counts,
        was_late: NDArray[np.bool_],
    ) -> tuple[Counts, Counts]:
        """The payments that each open loan is behind a month later, and its status."""
        shifted, late = risk + self.calendar_shock * shock, behind > 0
        to_miss = logit(self.miss) + self.seasoning * (mob - 1) + self.relapse * was_late
        to_roll = logit(self.roll).take(behind - 1, mode="clip")
        log_odds = np.where(late, to_roll + self.roll_on_risk * shifted, to_miss + shifted)
        payment, recovery, solvency = rng.random((3, len(risk)))
        missed = payment < expit(log_odds)
        behind = np.where(missed, behind + 1, np.where(recovery < self.cure, 0, behind))
        insolvent = solvency < self.insolvency * np.exp(risk)
        written_off = (behind >= self.write_off_after) | insolvent
        repaid = ~late & ~missed & (recovery < self.repay)
        return behind, np.select([written_off, repaid], [WRITTEN_OFF, REPAID], OPEN)


def _days_past_due(behind: Counts, days_since_due: Counts) -> Counts:
    return np.where(behind == 0, 0, 30 * (behind - 1) + days_since_due)
