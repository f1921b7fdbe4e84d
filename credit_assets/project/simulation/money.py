"""What simulated loans cost, what they owe, and what is lost when they are written off."""

from typing import NamedTuple

import numpy as np

from credit_assets.methods.inputs import Floats
from credit_assets.project.simulation.arrears import (
    CLOSED_EARLIER,
    OPEN,
    WRITTEN_OFF,
    Counts,
    Histories,
)


def interest_rates(rng: np.random.Generator, old_score: Counts) -> Floats:
    """Per cent a year, in quarters of a point: the worse the old score, the dearer."""
    rate = 19 - 0.05 * (old_score - 660) + 0.7 * rng.standard_normal(len(old_score))
    return np.round(4 * rate.clip(7, 30)) / 4


class Accounts(NamedTuple):
    """Booked loans, repaid as annuities."""

    histories: Histories
    amount: Counts
    term: Counts
    rate: Floats

    def owed(self, mob: int | Counts) -> Floats:
        """The principal that is unpaid at a MOB. A loan that cures makes up what it missed."""
        behind = (self.histories.dpd[mob, np.arange(len(self.term))] + 29) // 30
        growth = 1 + self.rate / 1200
        paid = np.minimum(mob - behind, self.term - 1)
        return self.amount * (growth**self.term - growth**paid) / (growth**self.term - 1)

    def balance(self, mob: int) -> Floats:
        return np.round(self.owed(mob), 2) * (self.histories.status[mob] == OPEN)

    @property
    def last_mob(self) -> Counts:
        return (self.histories.status != CLOSED_EARLIER).sum(axis=0) - 1

    def losses(self, rng: np.random.Generator) -> Floats:
        """After recoveries, which are a quarter on average. NaN for a loan that is repaid."""
        lost = np.round(self.owed(self.last_mob) * rng.beta(3, 1, len(self.term)), 2)
        return np.where((self.histories.status == WRITTEN_OFF).any(axis=0), lost, np.nan)
