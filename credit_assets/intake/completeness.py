"""Which months of performance were delivered in full.

A month is complete if about the usual share of last month's loans report again. Loans are counted
by cohort, the month of their MOB 0, so that a panel which ends at MOB 12, a product whose term ends
there, or a panel of only some MOBs is not taken for a gap.
"""

from typing import NamedTuple

import numpy as np

_ENOUGH = 0.85  # of the expected loans
_STRAYS = 0.25  # a month with fewer than this share says nothing of how many loans remain
_NEGLIGIBLE = 0.01  # of a cohort
_TYPICAL_SHARE = 0.95  # settles what is usual while there are only a month or two


class Month(NamedTuple):
    reported: int  # of the loans that were reporting
    expected: float
    incomplete: bool
    may_be_latest: bool  # neither incomplete, nor a few stray rows


def judge_months(loans: np.ndarray, count: int, ended: np.ndarray | int = 0) -> list[Month]:
    """`loans[c, k]` report at MOB `k` in month `c + k`. Judges the months 0 to `count - 1`.

    `ended` are those of them whose status says that they need not report again.
    """
    room = ((0, max(0, count - len(loans))), (0, max(1, count - loans.shape[1])))
    loans, staying = np.pad(loans, room), np.pad(loans - ended, room)
    reported_on, first_mob = _mobs_reported_on(loans)
    usual, carry_on = _shares_that_carry_on(loans, staying, reported_on)
    sizes, open_loans = loans.max(axis=1), np.zeros(len(loans))
    months = []
    for month in range(count):
        mobs = np.flatnonzero(reported_on[: month + 1])
        cohorts = month - mobs
        now, due = loans[cohorts, mobs], open_loans[cohorts] * carry_on[mobs]
        reported, expected = np.minimum(now, open_loans[cohorts]).sum(), due.sum()
        chance = 2 + 3 * np.sqrt(expected * (1 - usual))
        incomplete = reported < min(_ENOUGH * expected, expected - chance)
        if expected >= 0.5:
            dregs = _NEGLIGIBLE * sizes[cohorts[now > 0]].sum()
            substantial = reported >= 0.5 * expected and reported > dregs
        else:
            substantial = month >= first_mob and loans[month - first_mob, first_mob] > 0
        months.append(
            Month(int(reported), expected, bool(incomplete), bool(substantial and not incomplete))
        )
        stay = staying[cohorts, mobs]
        open_loans[cohorts] = stay if reported >= _STRAYS * expected else np.maximum(stay, due)
    return months


def _mobs_reported_on(loans: np.ndarray) -> tuple[np.ndarray, int]:
    """All MOBs but those that several cohorts pass and none reports; and the usual first MOB."""
    seen = loans > _NEGLIGIBLE * loans.max(axis=1, keepdims=True)
    begun = np.maximum.accumulate(seen, axis=1)
    unfinished = np.maximum.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
    skipped = ((begun & unfinished).sum(axis=0) > 1) & ~seen.any(axis=0)
    return ~skipped, int(np.bincount(seen.argmax(axis=1), loans.max(axis=1)).argmax())


def _shares_that_carry_on(
    loans: np.ndarray, staying: np.ndarray, reported_on: np.ndarray
) -> tuple[float, np.ndarray]:
    """The usual share of loans that report again, and the share to expect at each MOB."""
    mobs = np.flatnonzero(reported_on)
    before = staying[:, mobs[:-1]]
    again = np.minimum(loans[:, mobs[1:]], before)
    # A missing month spoils one cohort's share at a MOB. The end of a term lowers every cohort's.
    sizeable = before > _NEGLIGIBLE * loans.max(axis=1, keepdims=True)
    best = np.where(sizeable, again / np.maximum(before, 1), 0).max(axis=0)
    best = np.where(sizeable.sum(axis=0) > 1, best, 1.0)
    month = (np.arange(len(loans))[:, None] + mobs[1:]).ravel()
    were, are = (np.bincount(month, (part * (best > 0.5)).ravel()) for part in (before, again))
    weights = np.append(were[are > 0], 1.01 * were.max())
    shares = np.append(are[are > 0] / were[are > 0], _TYPICAL_SHARE)
    usual = float(np.quantile(shares, 0.5, weights=weights + 1e-9, method="inverted_cdf"))
    carry_on = np.zeros(len(reported_on))
    carry_on[mobs[1:]] = np.where(best < 0.05, 0, np.minimum(best, usual))
    return usual, carry_on
