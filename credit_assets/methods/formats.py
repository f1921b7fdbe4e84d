"""How a value reads, on the page and in the workbook alike."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple
from unicodedata import east_asian_width

import numpy as np
import pandas as pd

MISSING = "–"


class Format(NamedTuple):
    """A Python format spec for numbers, and the Excel number format that goes with it."""

    spec: str
    excel: str

    def text(self, value: Any) -> str:
        if pd.isna(value) is True:
            return MISSING
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if isinstance(value, date):
            return f"{value:%Y-%m}" if value.day == 1 else f"{value:%Y-%m-%d}"
        if isinstance(value, int | float | np.number):
            return format(value, self.spec)
        return one_line(value)


COUNT = Format("z,.0f", "#,##0")
WHOLE = Format("z.0f", "0")
NUMBER = Format("z,.6g", "General")
TENTHS = Format("z,.1f", "#,##0.0")
FACTOR = Format("z,.2f", "#,##0.00")
DECIMAL = Format("z.3f", "0.000")
PERCENT = Format("z.1%", "0.0%")
RATE = Format("z.2%", "0.00%")


def one_line(value: object) -> str:
    """Text without line breaks or control characters, which SVG and terminals can't hold."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]+", " ", str(value))


def text_width(text: str) -> int:
    """In narrow letters; a Chinese character takes two."""
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text)


def months(vintages: Iterable[date]) -> list[str]:
    return [f"{vintage:%Y-%m}" for vintage in vintages]
