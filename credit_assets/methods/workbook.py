"""Frames as spreadsheet sheets, with real numbers and dates, in which text stays text."""

import io
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.formats import COUNT, FACTOR, text_width

MONTH = "yyyy-mm"
DAY = "yyyy-mm-dd"

MAX_ROWS = 1_048_576
MAX_NAME_LENGTH = 31
MAX_WIDTH = 70
HEADER_STYLE = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F3A5F"}
BAR_COLOUR = "#9DC3E6"

Destination: TypeAlias = str | os.PathLike[str] | IO[bytes] | pd.ExcelWriter


@dataclass(frozen=True)
class Sheet:
    """A table, without its index, under an optional one-line `note`.

    `formats` holds Excel number formats by column; other columns get one that suits their values.
    `bars` names the columns that get data bars. Both may name columns that the table lacks.
    """

    name: str
    table: pd.DataFrame
    formats: Mapping[str, str] = field(default_factory=dict)
    bars: Sequence[str] = ()
    note: str = ""


def write_workbook(destination: Destination, sheets: Iterable[Sheet]) -> None:
    """Write to a path or a binary file, or add to a pandas ExcelWriter, which is left open."""
    import xlsxwriter

    if isinstance(destination, pd.ExcelWriter):
        if destination.engine != "xlsxwriter":
            raise InputError(
                f"The ExcelWriter uses {destination.engine}. Give a path instead, or open it with "
                "pd.ExcelWriter(path, engine='xlsxwriter')."
            )
        _add_sheets(destination.book, sheets)
        return
    # Built in memory, so that a failure leaves an earlier file whole.
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        _add_sheets(book, sheets)
    if isinstance(destination, str | os.PathLike):
        Path(destination).write_bytes(content.getvalue())
    else:
        destination.write(content.getvalue())


def _add_sheets(book: Any, sheets: Iterable[Sheet]) -> None:
    style = cache(lambda **properties: book.add_format(properties))
    for sheet in sheets:
        top = 2 if sheet.note else 0
        bottom = top + len(sheet.table)
        if bottom >= MAX_ROWS:
            raise InputError(f"'{sheet.name}' has more rows than the {MAX_ROWS:,} of a sheet.")
        page = book.add_worksheet(_free_name(sheet.name, book.sheetnames))
        if sheet.note:
            page.write_string(0, 0, sheet.note, style(italic=True))
        page.freeze_panes(top + 1, 0)
        for place, (name, column) in enumerate(sheet.table.items()):
            cells = list(map(_as_cell, column.tolist()))
            number_format = sheet.formats.get(name) or _format_for(cells)
            numeric = any(isinstance(cell, float) for cell in cells)
            # An indent keeps text clear of the right-aligned numbers before it.
            alignment = {"align": "right"} if numeric else {"align": "left", "indent": 1}
            page.write_string(top, place, str(name), style(**alignment, **HEADER_STYLE))
            page.set_column(place, place, width := _width(str(name), cells))
            wrapped = {"text_wrap": width == MAX_WIDTH, "valign": "top"}
            cell_style = style(num_format=number_format, **alignment, **wrapped)
            _write_cells(page, top + 1, place, cells, cell_style)
            if name in sheet.bars and cells:
                bar = {"type": "data_bar", "bar_color": BAR_COLOUR, "bar_solid": True}
                if all(cell >= 0 for cell in cells if isinstance(cell, float)):
                    bar |= {"min_type": "num", "min_value": 0}  # or the smallest would have no bar
                page.conditional_format(top + 1, place, bottom, place, bar)


def _write_cells(page: Any, top: int, place: int, cells: list[Any], style: Any) -> None:
    """xlsxwriter's own `write` would turn text into formulas and links."""
    writers = {float: page.write_number, bool: page.write_boolean, datetime: page.write_datetime}
    for row, cell in enumerate(cells, top):
        if cell is not None:
            writers.get(type(cell), page.write_string)(row, place, cell, style)


def _as_cell(value: Any) -> float | bool | date | str | None:
    if type(value) is str or (type(value) is float and math.isfinite(value)):
        return value
    if pd.isna(value) is True:
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | float | np.number):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, date):
        return pd.Timestamp(value).tz_localize(None).to_pydatetime()
    return str(value)


def _format_for(cells: list[Any]) -> str:
    if dates := [cell for cell in cells if isinstance(cell, date)]:
        return MONTH if all(cell.day == 1 for cell in dates) else DAY
    numbers = [cell for cell in cells if isinstance(cell, float)]
    if not numbers:
        return "General"
    if all(number.is_integer() for number in numbers):
        return COUNT.excel
    return FACTOR.excel if max(map(abs, numbers)) >= 100 else "0.0000"


def _width(header: str, cells: list[Any]) -> float:
    def shown(cell: Any) -> str:
        if isinstance(cell, float):
            return f"{cell:,.0f}.0000"
        return DAY if isinstance(cell, date) else str(cell)

    texts = {header, *map(shown, set(cells) - {None})}
    return min(max(map(text_width, texts)) + 3, MAX_WIDTH)


def _free_name(name: str, taken: Iterable[str]) -> str:
    """The nearest name that Excel allows and no other sheet has."""
    allowed = re.sub(r"[\[\]:*?/\\]", "_", name)[:MAX_NAME_LENGTH].strip("'") or "Sheet"
    used = {other.lower() for other in taken}
    free, number = allowed, 1
    while free.lower() in used:
        number += 1
        free = f"{allowed[: MAX_NAME_LENGTH - 5]} ({number})"
    return free
