"""The stored results of formulas in .xls and .xlsb workbooks that no spreadsheet has calculated.

These formats store a result with every formula. But a spreadsheet also notes which version of it
calculated them, and a program that only writes formulas does not, or asks for a recalculation.
"""

import io
import struct
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from xlrd.compdoc import SIGNATURE, CompDoc

Cell = tuple[int, int]  # its row and column, from 0
Result = tuple[Cell, bool]  # and whether it is 0 or empty

_XLS_FORMULA, _XLS_END, _XLS_UNCALCULATED, _XLS_SHEET, _XLS_CALCULATED_BY = 6, 10, 94, 133, 449
_XLS_EMPTY_TEXT = b"\x03\0\0\0\0\0\xff\xff"
_XLSB_ROW, _XLSB_SHEET, _XLSB_CALCULATION = 0, 156, 157
_XLSB_RESULT_BYTES = {8: 4, 9: 8, 10: 1}  # by kind of formula: a text's length, a number, a flag


def xls_results(content: bytes, sheet: int) -> Iterator[Result]:
    """`sheet` is its place among the worksheets."""
    if content.startswith(SIGNATURE):
        content = CompDoc(content, io.StringIO()).get_named_stream("Workbook") or b""
    book = list(_xls_records(content, 0))
    starts = [body[:4] for kind, body in book if kind == _XLS_SHEET and body[5] == 0]
    calculated = any(kind == _XLS_CALCULATED_BY for kind, _ in book)
    for kind, body in (
        _xls_records(content, int.from_bytes(starts[sheet], "little")) if starts else ()
    ):
        calculated &= kind != _XLS_UNCALCULATED
        if kind == _XLS_FORMULA and not calculated:
            row, column, _, result = struct.unpack_from("<3H8s", body)
            yield (row, column), result in (bytes(8), _XLS_EMPTY_TEXT)


def _xls_records(content: bytes, start: int) -> Iterator[tuple[int, bytes]]:
    while start + 4 <= len(content):
        kind, length = struct.unpack_from("<2H", content, start)
        if kind == _XLS_END:
            return
        yield kind, content[start + 4 : (start := start + 4 + length)]


def xlsb_results(archive: zipfile.ZipFile, sheet: str) -> Iterator[Result]:
    links = {}
    for kind, body in xlsb_records(archive, "xl/workbook.bin"):
        if kind == _XLSB_SHEET:
            end = 12 + 2 * int.from_bytes(body[8:12], "little")
            links[body[end + 4 :].decode("utf-16le")] = body[12:end].decode("utf-16le")
        if kind == _XLSB_CALCULATION and any(body[:4]) and not body[24] & 1:
            return  # it names a version, and asks for nothing on opening
    if sheet not in links:
        return
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.bin.rels"))
    target = next(each.attrib["Target"] for each in relations if each.get("Id") == links[sheet])
    row = 0
    for kind, body in xlsb_records(archive, "xl/" + target.removeprefix("/").removeprefix("xl/")):
        if kind == _XLSB_ROW:
            row = int.from_bytes(body[:4], "little")
        elif size := _XLSB_RESULT_BYTES.get(kind):
            yield (row, int.from_bytes(body[:4], "little")), not any(body[8 : 8 + size])


def xlsb_records(archive: zipfile.ZipFile, part: str) -> Iterator[tuple[int, bytes]]:
    """A part is a run of records: a type and a length, seven bits to a byte, then the body."""
    content = archive.read(part) if part in archive.namelist() else b""
    stream = io.BytesIO(content)

    def number() -> int:
        byte = (stream.read(1) or b"\0")[0]
        return byte if byte < 128 else byte - 128 + (number() << 7)

    while stream.tell() < len(content):
        yield number(), stream.read(number())
