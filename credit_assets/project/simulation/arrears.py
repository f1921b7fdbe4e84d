"""How simulated loans miss payments, cure, repay early and get written off."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from credit_assets.methods.inputs import Floats

LAST_MOB = 12
STATUSES = ("open", "repaid", "written_off")
OPEN, REPAID, WRITTEN_OFF, CLOSED_EARLIER = range(4)


class Histories(NamedTuple):
    """A row per MOB from 0 to `LAST_MOB`, and a column per loan."""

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
        behind = np.zeros(loans, dtype=np.int64)
        was_late = np.zeros(loans, dtype=bool)
        insolvency = self.insolvency * np.exp(risk)
        for mob in range(1, LAST_MOB + 1):
            shifted = risk + self.calendar_shock * shocks[mob]
            late = behind > 0
            to_miss = logit(self.miss) + self.seasoning * (mob - 1) + self.relapse * was_late
            to_roll = logit(self.roll).take(behind - 1, mode="clip")
            log_odds = np.where(late, to_roll + self.roll_on_risk * shifted, to_miss + shifted)
            payment, recovery, solvency = rng.random((3, loans))
            missed = payment < expit(log_odds)
            behind = np.where(missed, behind + 1, np.where(recovery < self.cure, 0, behind))
            was_late |= missed
            closed = status[mob - 1] != OPEN
            written_off = (behind >= self.write_off_after) | (solvency < insolvency)
            repaid = ~late & ~missed & (recovery < self.repay)
            status[mob] = np.select(
                [closed, written_off, repaid], [CLOSED_EARLIER, WRITTEN_OFF, REPAID], OPEN
            )
            dpd[mob] = np.where(closed | (behind == 0), 0, 30 * (behind - 1) + days_since_due)
        return Histories(dpd, status)
