"""Which months of performance were delivered in full.

A month is complete if about the usual share of last month's loans report again. Loans are counted
by cohort, the month of their MOB 0, so that a panel which ends at MOB 12, a product whose term ends
there, or a panel of only some MOBs is not taken for a gap. In every table of counts here, the cell
`[cohort, mob]` belongs to the month `cohort + mob`.
"""

from typing import NamedTuple

import numpy as np

_ENOUGH = 0.85  # of the expected loans
_STRAYS = 0.25  # a month with fewer than this share says nothing of how many loans remain
_NEGLIGIBLE = 0.01  # of a cohort
_TYPICAL_SHARE = 0.95  # settles what is usual while there are only a month or two
_TERM_ENDS = 0.05  # where fewer carry on in every cohort, the rest are stragglers


class Month(NamedTuple):
    reported: int  # of the loans that were reporting
    expected: float
    incomplete: bool
    may_be_latest: bool  # neither incomplete, nor a few stray rows


def judge_months(loans: np.ndarray, count: int, ended: np.ndarray | int = 0) -> list[Month]:
    """Judges the months 0 to `count - 1`. Those of `loans` that `ended` need not report again."""
    room = ((0, max(0, count - len(loans))), (0, max(1, count - loans.shape[1])))
    loans, staying = np.pad(loans, room), np.pad(loans - ended, room)
    sizes = loans.max(axis=1)
    mobs_in_use, first_mob = _mobs_in_use(loans)
    usual, carry_on = _shares_that_carry_on(loans, staying, mobs_in_use)
    open_loans = np.zeros(len(loans))  # by cohort, as of the month before
    months = []
    for month in range(count):
        mobs = mobs_in_use[mobs_in_use <= month]
        cohorts = month - mobs
        now, due = loans[cohorts, mobs], open_loans[cohorts] * carry_on[mobs]
        reported, expected = int(np.minimum(now, open_loans[cohorts]).sum()), float(due.sum())
        incomplete = _falls_short(reported, expected, usual)
        if expected < 0.5:  # no loan is due, so only new ones can make this a month of the book
            is_more_than_strays = month >= first_mob and loans[month - first_mob, first_mob] > 0
        else:
            strays = _NEGLIGIBLE * sizes[cohorts[now > 0]].sum()
            is_more_than_strays = reported >= expected / 2 and reported > strays
        months.append(
            Month(reported, expected, incomplete, bool(is_more_than_strays and not incomplete))
        )
        stay = staying[cohorts, mobs]
        open_loans[cohorts] = stay if reported >= _STRAYS * expected else np.maximum(stay, due)
    return months


def _falls_short(reported: int, expected: float, usual_share: float) -> bool:
    """By a share that matters, and by more than three standard errors."""
    chance = 2 + 3 * np.sqrt(expected * (1 - usual_share))
    return bool(reported < _ENOUGH * expected and reported < expected - chance)


def _mobs_in_use(loans: np.ndarray) -> tuple[np.ndarray, int]:
    """All MOBs but those that several cohorts pass and none reports; and the usual first MOB."""
    seen = _is_sizeable(loans, loans)
    begun = np.maximum.accumulate(seen, axis=1)
    unfinished = np.maximum.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
    cohorts_passing = (begun & unfinished).sum(axis=0)
    in_use = seen.any(axis=0) | (cohorts_passing <= 1)
    loans_by_first_mob = np.bincount(seen.argmax(axis=1), weights=loans.max(axis=1))
    return np.flatnonzero(in_use), int(loans_by_first_mob.argmax())


def _shares_that_carry_on(
    loans: np.ndarray, staying: np.ndarray, mobs: np.ndarray
) -> tuple[float, np.ndarray]:
    """The usual share of loans that report again, and the share to expect at each MOB."""
    before = np.zeros_like(loans)  # those that were open at the last MOB in use
    before[:, mobs[1:]] = staying[:, mobs[:-1]]
    again = np.minimum(loans, before)
    # A missing month spoils one cohort's share at a MOB. The end of a term lowers every cohort's.
    sizeable = _is_sizeable(before, loans)
    best = np.where(sizeable, again / np.maximum(before, 1), 0).max(axis=0)
    best[sizeable.sum(axis=0) <= 1] = 1
    is_ordinary = best > 0.5
    usual = _median_share(by_month(again * is_ordinary), by_month(before * is_ordinary))
    return usual, np.where(best < _TERM_ENDS, 0, np.minimum(best, usual))


def _median_share(again: np.ndarray, before: np.ndarray) -> float:
    """Over the months with any rows, by size. The typical share just outweighs the largest."""
    delivered = again > 0
    shares = np.append(again[delivered] / before[delivered], _TYPICAL_SHARE)
    weights = np.append(before[delivered], 1.01 * before.max()) + 1e-9
    return float(np.quantile(shares, 0.5, weights=weights, method="inverted_cdf"))


def _is_sizeable(counts: np.ndarray, loans: np.ndarray) -> np.ndarray:
    return counts > _NEGLIGIBLE * loans.max(axis=1, keepdims=True)


def months_of(counts: np.ndarray) -> np.ndarray:
    return np.indices(counts.shape).sum(axis=0)


def by_month(counts: np.ndarray) -> np.ndarray:
    return np.bincount(months_of(counts).ravel(), weights=counts.ravel())
