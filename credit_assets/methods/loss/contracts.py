"""Loans' amounts, terms and rates as a lender's files give them, made fit to forecast from."""

import numpy as np

from credit_assets.errors import InputError
from credit_assets.methods.forecast.loans import BookedLoans, Codes
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags
from credit_assets.methods.loss.lives import Contracts

_LONGEST_TERM = 600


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
) -> tuple[Contracts, list[str]]:
    """The contracts, and what was assumed. `vintage` and `start` are month numbers, `rate` is in
    per cent a year, and a figure that is missing takes the median of the other loans'."""
    assumed = []

    def filled(values: Floats, usable: Flags, name: str, wanted: str) -> Floats:
        if not usable.any():
            raise InputError(f"No loan has {name}, which must be {wanted}.")
        if usable.all():
            return values
        usual = np.quantile(values[usable], 0.5, method="lower")
        assumed.append(
            f"{(~usable).sum():,} loans lack {name}, and count at the median, {usual:,g}."
        )
        return np.where(usable, values, usual)

    amount = filled(amount, np.isfinite(amount) & (amount >= 0), "an amount", "a sum of money")
    months = f"from 1 to {_LONGEST_TERM} months"
    term = filled(term, (term >= 1) & (term <= _LONGEST_TERM), "a term", months)
    if np.isnan(rate).all():
        rate = np.zeros(len(rate))
    rate = filled(rate, np.isfinite(rate) & (rate >= 0), "an interest rate", "in per cent a year")
    if np.nansum(loss[written_off]) < 0:
        raise InputError("The losses add up to less than zero. Give money lost as a positive sum.")
    distinct, place = np.unique(vintage, return_inverse=True)
    loans = BookedLoans(distinct, place, start, risk, 0 * place, 1, weight, amount)
    terms = np.rint(term).astype(np.int64)
    return Contracts(loans, amount, terms, rate / 1200, loss, ended, written_off, sold), assumed
