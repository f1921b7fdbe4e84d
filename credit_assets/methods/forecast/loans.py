"""Booked loans as plain arrays, and their sums by vintage."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import BadRule, Flags

Codes = NDArray[np.integer]


@dataclass(frozen=True)
class Outcome:
    """One label. That of an outcome column has neither `mob` nor `rule`."""

    name: str
    mob: int | None
    rule: BadRule | None
    labels: Floats  # by loan: 1, 0 or NaN
    bin_rates: Floats  # by basis and bin
    mature: Flags  # by vintage
    stand_in: Floats | float = 1.0  # by loan: a factor on its weight, where others were sold


@dataclass(frozen=True)
class BookedLoans:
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
    def _summing(self) -> list[csr_array]:
        """A matrix for each basis. Loans mostly come by vintage, and then no weight is copied."""
        loans = np.argsort(self.vintage, kind="stable")
        starts = np.append(0, np.bincount(self.vintage, minlength=len(self.months)).cumsum())
        order = loans if (np.diff(self.vintage) < 0).any() else slice(None)
        shape = (len(self.months), len(loans))
        return [csr_array((each[order], loans, starts), shape) for each in self.bases.values()]

    def totals(self, values: Floats | Flags) -> Floats:
        """Weighted sums, by basis and vintage."""
        return np.array([matrix @ values for matrix in self._summing])

    def by_bin(self, group: Codes, groups: int, weight: Floats) -> Floats:
        return sums(group * self.bins + self.bin, weight, groups * self.bins).reshape(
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

    def observed(self, outcome: Outcome) -> Floats:
        """The bad rate of the labelled loans, by basis and vintage."""
        bad, known = (
            self.totals(np.where(outcome.labels >= low, outcome.stand_in, 0.0)) for low in (1, 0)
        )
        return ratio(bad, known)

    def standardised(self, values: Floats) -> tuple[Floats, Floats]:
        """`values` with their vintage's mean in place of NaN, and as z-scores in their vintage."""
        centre = np.nan_to_num(self.mean(values)[0])[self.vintage]
        filled = np.where(np.isnan(values), centre, values)
        spread = np.sqrt(np.nan_to_num(self.mean((filled - centre) ** 2)[0]))
        # The small term keeps rounding noise in a constant column from being taken for spread.
        return filled, (filled - centre) / (spread + 1e-6)[self.vintage]


def sums(groups: Codes, values: Floats, count: int) -> Floats:
    """The sum of `values` in each of `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def rates_by_bin(bad: Floats, labelled: Floats) -> Floats:
    """Bins lie along the last axis. One without a labelled loan gets the overall rate."""
    overall = ratio(bad.sum(axis=-1, keepdims=True), labelled.sum(axis=-1, keepdims=True))
    return np.where(labelled > 0, ratio(bad, labelled), overall)
