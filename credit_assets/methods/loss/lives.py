"""Each loan's life so far, month by month, and how it is read from the month in which it closed."""

from dataclasses import dataclass

import numpy as np

from credit_assets.errors import InputError
from credit_assets.methods.forecast.loans import Codes
from credit_assets.methods.forecast.states import States
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import BadRule, Flags
from credit_assets.methods.loss.contracts import Contracts

DEFAULT_DPD = 90  # a loan that is further behind is in default
WORKOUT_MONTHS = 12  # how long a loan in arrears is followed past its term
FEW_LOANS = 20  # fewer tell nothing of a book


@dataclass(frozen=True)
class Lives:
    """`reported` holds the arrears bucket by MOB and loan, or `silence` off the book."""

    states: States
    reported: Codes
    seen: Codes  # the last MOB of which anything could be known
    ended: Floats  # NaN while the loan is open
    unseen_end: Flags  # the loan ended outside the months reported, so `ended` is a guess
    written_off: Flags
    repaid: Flags
    behind: Codes  # payments missed, at the latest report before any write-off
    balance: Floats  # the latest above zero, or NaN
    has_arrears: bool
    spacing: int  # months from one report to the next
    assumed: list[str]  # sentences on what the files left unsaid

    @property
    def is_open(self) -> Flags:
        return np.isnan(self.ended)


def lives_from_closings(contracts: Contracts, as_of: int, lag: int) -> Lives:
    """A write-off comes `lag` months after the last payment, and no arrears are seen before it."""
    states, seen = States([BadRule(0)], remembers_worst=False), as_of - contracts.loans.start
    ended, written_off = contracts.ended, contracts.written_off
    check_terms(contracts.term, np.fmin(ended, seen), seen)
    repaid = ~np.isnan(ended) & ~written_off & ~contracts.sold
    # The loans still open after their term are mostly about to be written off. Unless those that
    # paid in full count beside them, that age would look ruinous for loans of longer terms too.
    horizon = contracts.term + lag
    until = np.where(repaid & (ended >= contracts.term), horizon, np.fmin(ended, horizon))
    until = np.minimum(until, seen).astype(np.int16)
    reported = np.empty((until.max(initial=0) + 1, len(seen)), dtype=np.int8)
    for mob, row in enumerate(reported):
        np.multiply(until < mob, np.int8(states.silence), out=row)
    lost = np.flatnonzero(written_off & (ended == until))
    reported[until[lost], lost] = states.top
    return Lives(
        states,
        reported,
        seen,
        ended,
        unseen_end=np.zeros(len(seen), dtype=bool),
        written_off=written_off,
        repaid=repaid,
        behind=np.zeros(len(seen), dtype=np.int8),
        balance=np.full(len(seen), np.nan),
        has_arrears=False,
        spacing=1,
        assumed=[],
    )


def check_terms(term: Codes, lived: Floats | Codes, seen: Codes) -> None:
    """Terms that most loans outlive by a year are not the months in which they are repaid."""
    overdue, old_enough = ((months > term + WORKOUT_MONTHS).sum() for months in (lived, seen))
    if overdue > max(old_enough / 2, FEW_LOANS):
        raise InputError(
            f"{overdue:,} loans were still on the book a year after their term. The term must be "
            "in months, not years. Revolving accounts can't be forecast this way."
        )
