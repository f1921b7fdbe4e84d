"""Dates as people write them, and whether the day or the month comes first."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.errors import InputError
from credit_assets.intake.values.text import trimmed

_ORDERS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y/%m/%d"}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_MONTH_NUMBERS = {n[:size]: i for i, n in enumerate(_MONTHS, 1) for size in (3, 4, len(n))}
_SPREADSHEET_EPOCH, _SAS_EPOCH = date(1899, 12, 30), date(1960, 1, 1)
_TIME = (
    r"(?i)(,? +|[T_:])([上下]午 *)?\d{1,2}:\d\d(:\d\d([.,:]\d+)?)? *([ap]\.?m\.?)?"
    r" *(Z|[A-Z]{3,4})? *([-+]\d\d(:?\d\d)?)?$"
)


def without_time(cells: pa.Array) -> pa.Array:
    """The day is the one written, whatever the time zone. Far fewer distinct values remain."""
    days = pc.replace_substring_regex(trimmed(cells), _TIME, "")
    return pc.replace_substring_regex(days, r"^(?:(\d{5,8})[.,]\d+|(\d{8})T?\d{6}Z?)$", r"\1\2")


def read_dates(
    cells: Sequence[str], date_format: str | None, describe: Callable[[int], str]
) -> list[date | None]:
    """One date, or None if unreadable, for each distinct cell of a file's date columns."""
    if date_format and date_format.casefold() == "sas":
        return [_by_sas_number(cell) for cell in cells]
    if date_format:
        pattern = _day_pattern(date_format)
        order = "".join(dict.fromkeys(re.findall(r"%([dmy])", pattern.lower())))
        return [_by_pattern(cell, pattern) or _in_any_order(cell, order) for cell in cells]
    with suppress(ValueError):  # the usual case, and far quicker
        if all(re.fullmatch(r"\d{4}-\d\d-\d\d|", cell) for cell in cells):
            return [_plausible(date.fromisoformat(cell)) if cell else None for cell in cells]
    readings = {order: [_read(cell, order) for cell in cells] for order in _ORDERS}
    best = max(readings.values(), key=lambda dates: sum(map(bool, dates)))
    for order, dates in readings.items():
        as_good = sum(map(bool, dates)) == sum(map(bool, best))
        for place, (ours, theirs) in enumerate(zip(best, dates, strict=True)):
            if theirs and (ours != theirs if as_good else not ours):
                problem = (
                    f"may be {_in_words(ours)} or {_in_words(theirs)}, "
                    "and no date in the file settles it"
                    if ours
                    else f"is written {_ORDERS[order]}, unlike other dates in the file"
                )
                raise InputError(
                    f"{describe(place)} {problem}. Set `date_format` for this file's source in "
                    'credit.yaml: "%d/%m/%Y" if the day is first, "%m/%d/%Y" if the month is.'
                )
    return best


def _in_words(day: date) -> str:
    return f"{day.day} {_MONTHS[day.month - 1].title()} {day.year}"


def _day_pattern(date_format: str) -> str:
    """A strptime pattern for the part before the time, from `%d/%m/%Y` or `DD/MM/YYYY`."""
    pattern = re.sub(r"(,? +|[T_:])?(%[HITX]|HH|hh).*", "", date_format).replace("%-", "%")
    if "%" not in pattern:
        codes = {
            "yyyy": "%Y",
            "yy": "%y",
            "mmm": "%b",
            "mm": "%m",
            "m": "%m",
            "dd": "%d",
            "d": "%d",
        }
        pattern = re.sub("|".join(codes), lambda part: codes[part[0]], pattern.lower())
    try:
        sample = datetime.strptime(date(2024, 11, 23).strftime(pattern), pattern)
    except (ValueError, re.error):
        sample = datetime.min
    if (sample.year, sample.month) != (2024, 11):
        raise InputError(
            f"credit.yaml: `date_format: {date_format}` is not a pattern with a year and a month, "
            'such as "%d/%m/%Y", nor `sas`.'
        )
    return pattern


def _by_pattern(cell: str, pattern: str) -> date | None:
    with suppress(ValueError):
        day = datetime.strptime(cell, pattern).date()
        # With two digits, a birth in 1965 would be taken for 2065.
        return None if "%y" in pattern and day.year > date.today().year + 1 else _plausible(day)
    return None


def _by_sas_number(cell: str) -> date | None:
    """Days since 1960.

    >>> _by_sas_number("23400"), _by_sas_number("25JAN2024")
    (datetime.date(2024, 1, 25), datetime.date(2024, 1, 25))
    """
    days = re.fullmatch(r"(-?[0-9]{1,5})([.,]0*)?", cell)
    return _plausible(_SAS_EPOCH + timedelta(int(days[1]))) if days else _in_any_order(cell, "")


def _in_any_order(cell: str, order: str) -> date | None:
    """A cell that `date_format` does not fit, such as a workbook's own date, if it is clear."""
    readings = {_read(cell, each) for each in ([order] if order in _ORDERS else _ORDERS)}
    return readings.pop() if len(readings) == 1 else None


@lru_cache(maxsize=50_000)
def _read(cell: str, order: str) -> date | None:
    """`order` matters only where the text leaves it open."""
    text = unicodedata.normalize("NFKC", cell).casefold()
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +|(?<=\d)(st|nd|rd|th)\b", "", text)
    parts = re.findall(
        r"[0-9]+|[^-/.,_' 0-9年月日년월일]+", re.sub(r"^(\d{4})m(?=\d)", r"\1-", text)
    )
    named = [part in _MONTH_NUMBERS for part in parts]
    if not all(
        name or (part.isascii() and part.isdigit()) for part, name in zip(parts, named, strict=True)
    ):
        return None
    shape = "".join(
        "M" if name else "Y" if len(part) == 4 else "n"
        for part, name in zip(parts, named, strict=True)
    )
    if len(parts) == 1 and re.fullmatch(r"[3-6][0-9]{4}", text):
        return _SPREADSHEET_EPOCH + timedelta(int(text))
    if len(parts) == 1 and re.fullmatch(r"[0-9]{6}([0-9]{2})?", text):
        return _build(text[:4], text[4:6], text[6:] or "1")
    roles = {
        **{"Ynn": "ymd", "YMn": "ymd", "Yn": "ym", "YM": "ym", "nY": "my", "MY": "my", "Mn": "my"},
        **{"nMY": "dmy", "nMn": "dmy", "MnY": "mdy", "Mnn": "mdy"},
        **{"nnY": order.replace("ymd", ""), "nnn": "ymd" if "年" in text else order},
    }.get(shape)
    if not roles or (len(parts) == 2 and re.fullmatch(r"\d{4}[.,]1", text)):  # or 2024.10?
        return None
    given = dict(zip(roles, parts, strict=True))
    return _build(given["y"], given["m"], given.get("d", "1"))


def _build(year: str, month: str, day: str) -> date | None:
    with suppress(ValueError, OverflowError):
        number = int(year)
        if len(year) == 2:
            number += 1900 if number > 68 else 2000
            if number > date.today().year + 1:  # which tells 31/01/24 from 24/01/31
                return None
        return _plausible(date(number, _MONTH_NUMBERS.get(month) or int(month), int(day)))
    return None


def _plausible(day: date) -> date | None:
    """1900-01-01 and 9999-12-31 are what systems write for no date."""
    return day if 1900 < day.year < 2200 else None
