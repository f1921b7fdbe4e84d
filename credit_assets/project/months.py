"""Calendar months, held as the date of their first day."""

import re
from datetime import UTC, date, datetime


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
