"""Calendar months, held as the date of their first day."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime
from itertools import groupby


def parse_month(value: object) -> date:
    if isinstance(value, date):
        return date(value.year, value.month, 1)
    match = re.fullmatch(r"(\d{4})-(0?[1-9]|1[0-2])(-\d\d)?", str(value).strip())
    if not match:
        raise ValueError(f"must be a month such as 2024-01, not '{value}'")
    return date(int(match[1]), int(match[2]), 1)


def current_month() -> date:
    """In UTC, as Dagster's partitions are."""
    return parse_month(datetime.now(UTC))


def add_months(month: date, count: int) -> date:
    year, index = divmod(month.year * 12 + month.month - 1 + count, 12)
    return date(year, index + 1, 1)


def months_between(earlier: date, later: date) -> int:
    return (later.year - earlier.year) * 12 + later.month - earlier.month


def month_range(first: date, last: date) -> list[date]:
    """Every month from `first` to `last`, both included."""
    return [add_months(first, step) for step in range(months_between(first, last) + 1)]


def month_spans(months: Iterable[date]) -> str:
    """The months in order, with each unbroken run as a range.

    >>> month_spans([date(2024, 5, 1), date(2023, 12, 1), date(2024, 1, 1), date(2024, 2, 1)])
    '2023-12 to 2024-02, 2024-05'
    """
    ordered = enumerate(sorted(set(map(parse_month, months))))
    runs = groupby(ordered, lambda placed: add_months(placed[1], -placed[0]))
    named = ([f"{month:%Y-%m}" for _, month in run] for _, run in runs)
    return ", ".join(" to ".join(dict.fromkeys((run[0], run[-1]))) for run in named)
