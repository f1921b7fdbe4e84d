"""What the fast workbook reader can't see: percent formats, and formulas that have no result.

A workbook stores 13.5% as 0.135. Read as shown, it agrees with the same sheet saved as CSV.
"""

import io
import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.etree import ElementTree

import xlrd

from credit_assets.errors import InputError
from credit_assets.intake.formats.binary_formulas import (
    Cell,
    Result,
    xls_results,
    xlsb_records,
    xlsb_results,
)

_BUILT_IN_PERCENTS = {9, 10}
_LITERAL_TEXT = re.compile(r'"[^"]*"|[\\_*].')  # a % in here is only printed
_HAS_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_XLSB_FORMAT, _XLSB_STYLE, _XLSB_CELL_STYLES = 44, 47, 617


@dataclass
class Hidden:
    percents: list[Cell] = field(default_factory=list)
    uncalculated: list[Cell] = field(default_factory=list)


def hidden_in(stream: IO[bytes], name: str, sheet: str, size: Cell) -> Hidden:
    """`size` is the rows and columns that hold values."""
    if not zipfile.is_zipfile(stream):
        return _in_xls(stream, sheet)
    archive = zipfile.ZipFile(stream)
    parts = archive.namelist()
    if "content.xml" in parts:
        return _in_ods(archive, sheet, size)
    if "xl/workbook.xml" in parts:
        return _in_xlsx(archive, sheet)
    return _in_xlsb(archive, name, sheet)


def _shows_percent(number_format: str) -> bool:
    return "%" in _LITERAL_TEXT.sub("", number_format)


def _local(name: str) -> str:
    """Without its namespace, which Strict Open XML spells otherwise."""
    return name.rpartition("}")[2]


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    """Of two with one local name, the first counts."""
    return {_local(name): value for name, value in reversed([*element.items()])}


def _in_xlsx(archive: zipfile.ZipFile, sheet: str) -> Hidden:
    def elements(part: str, path: str) -> list[dict[str, str]]:
        if part not in archive.namelist():
            return []
        return [_attributes(e) for e in ElementTree.fromstring(archive.read(part)).iterfind(path)]

    formats = dict.fromkeys(map(str, _BUILT_IN_PERCENTS), "%") | {
        each["numFmtId"]: each.get("formatCode", "")
        for each in elements("xl/styles.xml", "{*}numFmts/{*}numFmt")
    }
    percent_styles = {
        str(place)
        for place, style in enumerate(elements("xl/styles.xml", "{*}cellXfs/{*}xf"))
        if _shows_percent(formats.get(style.get("numFmtId", ""), ""))
    }
    links = {each["name"]: each["id"] for each in elements("xl/workbook.xml", "{*}sheets/*")}
    targets = {each["Id"]: each["Target"] for each in elements("xl/_rels/workbook.xml.rels", "*")}
    content = archive.read("xl/" + targets[links[sheet]].removeprefix("/").removeprefix("xl/"))
    found = Hidden()
    if not percent_styles and not _HAS_FORMULA.search(content):
        return found
    results: list[Result] = []
    for place, cell in _xlsx_cells(content):
        if cell.get("s", "0") in percent_styles:
            found.percents.append(place)
        if len(cell) and _local(cell[0].tag) == "f":
            result = cell.findtext("{*}v")
            if result is None or (not result and cell.get("t") != "str"):
                found.uncalculated.append(place)
            results.append((place, (result or "0") == "0"))
    asked = [each.get("fullCalcOnLoad") for each in elements("xl/workbook.xml", "{*}calcPr")]
    if {"1", "true"} & {*asked}:
        found.uncalculated += _placeholders(results)
    return found


def _xlsx_cells(content: bytes) -> Iterator[tuple[Cell, ElementTree.Element]]:
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if _local(element.tag) == "row":
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                letters = reversed(cell.get("r", "").rstrip("0123456789"))
                number = sum((ord(letter) - 64) * 26**n for n, letter in enumerate(letters))
                column = number - 1 if number else column + 1
                yield (row, column), cell
            element.clear()


def _in_ods(archive: zipfile.ZipFile, sheet: str, size: Cell) -> Hidden:
    found, content = Hidden(), archive.read("content.xml")
    if b"percentage" not in content and b":formula=" not in content:
        return found
    tables = ElementTree.fromstring(content).iterfind("{*}body/*/{*}table")
    row = 0
    for line in next(t for t in tables if _attributes(t)["name"] == sheet).iterfind(
        ".//{*}table-row"
    ):
        rows = range(row, row := row + int(_attributes(line).get("number-rows-repeated", 1)))
        column = 0
        for cell in map(_attributes, line):
            columns = range(column, column := column + int(cell.get("number-columns-repeated", 1)))
            # An empty cell may be repeated to the sheet's very edge.
            places = ((r, c) for r in rows[: size[0]] for c in columns[: size[1]])
            if cell.get("value-type") == "percentage":
                found.percents += places
            elif "formula" in cell and "value-type" not in cell:
                found.uncalculated += places
    return found


def _in_xls(stream: IO[bytes], sheet: str) -> Hidden:
    stream.seek(0)
    content, log = stream.read(), io.StringIO()
    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, on_demand=True, logfile=log
    )
    found = Hidden(
        uncalculated=_placeholders(xls_results(content, book.sheet_names().index(sheet)))
    )
    shown = [_shows_percent(book.format_map[xf.format_key].format_str or "") for xf in book.xf_list]
    if any(shown):
        cells = book.sheet_by_name(sheet)
        places = ((row, column) for row in range(cells.nrows) for column in range(cells.ncols))
        found.percents = [place for place in places if shown[cells.cell_xf_index(*place)]]
    return found


def _in_xlsb(archive: zipfile.ZipFile, name: str, sheet: str) -> Hidden:
    percents, of_cells = set(_BUILT_IN_PERCENTS), False
    for kind, body in xlsb_records(archive, "xl/styles.bin"):
        of_cells |= kind == _XLSB_CELL_STYLES
        if kind == _XLSB_FORMAT and _shows_percent(body[6:].decode("utf-16le", "replace")):
            percents.add(struct.unpack_from("<H", body)[0])
        if kind == _XLSB_STYLE and of_cells and struct.unpack_from("<H", body, 2)[0] in percents:
            raise InputError(
                f"{name} has cells shown as percentages, which .xlsb gives as fractions. "
                "Save it as .xlsx or CSV."
            )
    return Hidden(uncalculated=_placeholders(xlsb_results(archive, sheet)))


def _placeholders(results: Iterable[Result]) -> list[Cell]:
    """Some writers store 0 or nothing as every result, and leave the work to the spreadsheet."""
    columns: dict[int, dict[Cell, bool]] = defaultdict(dict)
    for place, is_blank in results:
        columns[place[1]][place] = is_blank
    return [place for column in columns.values() if all(column.values()) for place in column]
