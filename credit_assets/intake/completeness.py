"""Which months of performance were delivered in full, and so which is the latest.

A month is complete if about the usual share of last month's loans report again. Loans are counted
by cohort, the month of their MOB 0, so that a panel which ends at MOB 12, a product whose term ends
there, or a panel of only some MOBs is not taken for a gap. In every table of counts here, the cell
`[cohort, mob]` belongs to the month `cohort + mob`.
"""

from datetime import date
from typing import NamedTuple, Self

import numpy as np

from credit_assets.errors import InputError, listed
from credit_assets.methods.months import month_number
from credit_assets.project.months import add_months, current_month, months_between
from credit_assets.project.settings import Settings

_ENOUGH = 0.85  # of the expected loans
_STRAYS = 0.25  # a month with fewer than this share says nothing of how many loans remain
_NEGLIGIBLE = 0.01  # of a cohort
_TYPICAL_SHARE = 0.95  # settles what is usual while there are only a month or two
_TERM_ENDS = 0.05  # where fewer carry on in every cohort, the rest are stragglers
_MANY_LATE = 20


class Reports(NamedTuple):
    """The loans that report, and those of them that have ended or are late."""

    first_month: date
    loans: np.ndarray
    ended: np.ndarray
    late: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, first_month: date) -> Self:
        """Each of `cells` holds a cohort's month number, a MOB and the three counts."""
        cohort, mob = cells[:, 0] - month_number(first_month), cells[:, 1]
        counts = np.zeros((cohort.max(initial=0) + 1, mob.max(initial=0) + 1, 3), dtype=np.int64)
        np.add.at(counts, (cohort, mob), cells[:, 2:])
        return cls(first_month, counts[..., 0], counts[..., 1], counts[..., 2])


class Month(NamedTuple):
    reported: int  # of the loans that were reporting
    expected: float
    incomplete: bool
    may_be_latest: bool  # neither incomplete, nor a few stray rows


def latest_complete_month(reports: Reports, settings: Settings, late_only: bool) -> date | None:
    """None if nothing is reported. A gap before it is an error.

    `late_only` says that the files hardly list a loan that is up to date.
    """
    first = reports.first_month
    if not reports.loans.any() or (last := _last_real_month(reports)) < 0:
        return None
    if late_only and settings.labels.no_rows == "current":
        return settings.as_of or add_months(first, last)  # no loan is due to report again
    count = max(last, months_between(first, settings.as_of or first)) + 1
    is_real = _months_of(reports.loans) < count
    judged = judge_months(reports.loans * is_real, count, reports.ended * is_real)
    months = {add_months(first, step): month for step, month in enumerate(judged)}
    accepted = settings.accept_incomplete
    sound = [name for name, month in months.items() if month.may_be_latest or name in accepted]
    latest = settings.as_of or max(sound, default=add_months(first, last))
    gaps = [
        n for n, month in months.items() if month.incomplete and n <= latest and n not in accepted
    ]
    if gaps:
        raise _gap_error(gaps, months[gaps[0]], late_only)
    return latest


def _gap_error(gaps: list[date], first: Month, late_only: bool) -> InputError:
    name, *others = (f"{month:%Y-%m}" for month in gaps)
    how = f"incomplete: only {first.reported:,}" if first.reported else "missing: none"
    also = f"So it is with {listed(others)}. " if others else ""
    hint = " If only loans in arrears are listed, add `no_rows: current` under `labels`."
    return InputError(
        f"The performance of {name} is {how} of the month before's loans report again, where "
        f"about {first.expected:,.0f} would be usual. {also}Add the rows to the inbox, or stop "
        f"before the gap with `as_of: {add_months(gaps[0], -1):%Y-%m}` in credit.yaml. If those "
        f"loans were sold, add `accept_incomplete: [{name}]`.{hint if late_only else ''}"
    )


def _last_real_month(reports: Reports) -> int:
    """Rows can be written ahead from a schedule. They lie after today, or show nobody late."""
    rows, late = _by_month(reports.loans), _by_month(reports.late)
    last = int(np.flatnonzero(rows)[-1])
    if late.any() and (last_late := int(np.flatnonzero(late)[-1])) < last:
        recent = slice(max(last_late - 2, 0), last_late + 1)
        late_share = late[recent].sum() / rows[recent].sum()
        if rows[last_late + 1 :].sum() * late_share >= _MANY_LATE:
            last = last_late
    return min(last, months_between(reports.first_month, current_month()))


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
    usual = _median_share(_by_month(again * is_ordinary), _by_month(before * is_ordinary))
    return usual, np.where(best < _TERM_ENDS, 0, np.minimum(best, usual))


def _median_share(again: np.ndarray, before: np.ndarray) -> float:
    """Over the months with any rows, by size. The typical share just outweighs the largest."""
    delivered = again > 0
    shares = np.append(again[delivered] / before[delivered], _TYPICAL_SHARE)
    weights = np.append(before[delivered], 1.01 * before.max()) + 1e-9
    return float(np.quantile(shares, 0.5, weights=weights, method="inverted_cdf"))


def _is_sizeable(counts: np.ndarray, loans: np.ndarray) -> np.ndarray:
    return counts > _NEGLIGIBLE * loans.max(axis=1, keepdims=True)


def _months_of(counts: np.ndarray) -> np.ndarray:
    return np.indices(counts.shape).sum(axis=0)


def _by_month(counts: np.ndarray) -> np.ndarray:
    return np.bincount(_months_of(counts).ravel(), weights=counts.ravel())
