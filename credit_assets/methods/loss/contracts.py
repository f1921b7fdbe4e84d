"""Loans' amounts, terms and rates as a lender's files give them, made fit to forecast from."""

from dataclasses import dataclass

import numpy as np

from credit_assets.errors import InputError, counted
from credit_assets.methods.forecast.loans import BookedLoans, Codes
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags, LoanHistories
from credit_assets.methods.loss.annuity import balance

_LONGEST_TERM = 600
_HIGHEST_RATE = 10_000


@dataclass(frozen=True)
class Contracts:
    """The loans, and how those that are known to have ended did. All arrays are by loan."""

    loans: BookedLoans
    amount: Floats
    term: Codes
    rate: Floats  # per cent a year
    loss: Floats  # NaN where it is not known
    ended: Floats  # the MOB; NaN for a loan that is open, or whose rows must tell
    written_off: Flags
    sold: Flags
    assumed: list[str]  # sentences on the figures that were filled in

    def owed(self, paid: Codes, rows: Codes | slice = slice(None)) -> Floats:
        """By the schedule, after `paid` instalments. Loans lie along the last axis."""
        return self.amount[rows] * share_owed(paid, self.term[rows], self.rate[rows])


def share_owed(paid: Codes | Floats, term: Codes, rate: Floats) -> Floats:
    """A loan that is still on the book owes at least its last instalment."""
    return balance(np.clip(paid, 0, term - 1), term, rate)


def ever_on_the_book(histories: LoanHistories, booked: Flags) -> Flags:
    """The booked loans, and those from before the performance files begin, which may have ended
    too early to have a row."""
    longest = np.nanmax(histories.age - histories.first_mob, initial=0)
    return (booked | (histories.age - histories.usual_first_mob > longest)) & (histories.age >= 0)


def contracts_of(
    *,
    vintage: Codes,
    start: Codes,
    risk: Floats,
    weight: Floats,
    amount: Floats,
    term: Floats,
    rate: Floats,
    loss: Floats,
    ended: Floats,
    written_off: Flags,
    sold: Flags,
) -> Contracts:
    """`vintage` and `start` are month numbers. A missing figure takes the other loans' median."""
    assumed = []

    def filled(values: Floats, usable: Flags, name: str, wanted: str) -> Floats:
        if not usable.any():
            raise InputError(f"No loan has {name}, which must be {wanted}.")
        if usable.all():
            return values
        usual = np.quantile(values[usable], 0.5, method="lower")
        lacking = counted((~usable).sum(), "loan")
        assumed.append(f"The median, {usual:,g}, serves for {lacking} without {name}.")
        return np.where(usable, values, usual)

    amount = filled(amount, np.isfinite(amount) & (amount >= 0), "an amount", "a sum of money")
    months = f"from 1 to {_LONGEST_TERM} months"
    term = filled(term, (term >= 1) & (term <= _LONGEST_TERM), "a term", months)
    if np.isnan(rate).all():
        rate = np.zeros(len(rate))
    usable = (rate >= 0) & (rate <= _HIGHEST_RATE)
    rate = filled(rate, usable, "an interest rate", "in per cent a year")
    distinct, place = np.unique(vintage, return_inverse=True)
    loans = BookedLoans(distinct, place, start, risk, 0 * place, 1, weight, amount)
    terms = np.rint(term).astype(np.int64)
    return Contracts(loans, amount, terms, rate, loss, ended, written_off, sold, assumed)
