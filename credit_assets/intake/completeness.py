"""The latest month of performance that was delivered in full, with no gap before it."""

from datetime import date
from typing import NamedTuple, Self

import numpy as np

from credit_assets.errors import InputError, listed
from credit_assets.methods.completeness import Month, by_month, judge_months, months_of
from credit_assets.methods.months import month_number
from credit_assets.project.months import add_months, current_month, months_between
from credit_assets.project.settings import Settings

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
    is_real = months_of(reports.loans) < count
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
    rows, late = by_month(reports.loans), by_month(reports.late)
    last = int(np.flatnonzero(rows)[-1])
    if late.any() and (last_late := int(np.flatnonzero(late)[-1])) < last:
        recent = slice(max(last_late - 2, 0), last_late + 1)
        late_share = late[recent].sum() / rows[recent].sum()
        if rows[last_late + 1 :].sum() * late_share >= _MANY_LATE:
            last = last_late
    return min(last, months_between(reports.first_month, current_month()))
