"""Excel and OpenDocument workbooks. A row's line is its number on the sheet."""

import zipfile
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from typing import IO
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)
from xlrd import XLRDError

from credit_assets.errors import InputError, suggestion
from credit_assets.intake import limits
from credit_assets.intake.formats.grid import SAMPLE_ROWS, Block, Record, WrittenGrid, header_key
from credit_assets.intake.formats.hidden import hidden_in
from credit_assets.project.settings import Source

_EXACT_DIGITS = 1e15  # a spreadsheet keeps 15 digits


class WorkbookGrid(WrittenGrid):
    def __init__(
        self, stream: IO[bytes], name: str, source: Source, wanted: Collection[str], merges: bool
    ) -> None:
        """`merges` says whether the format tells which cells are merged."""
        if zipfile.is_zipfile(stream):
            size = sum(part.file_size for part in zipfile.ZipFile(stream).infolist())
            if size > limits.MAX_WORKBOOK_BYTES:
                raise InputError(
                    f"{name} unpacks to {size:,} bytes, over the limit of "
                    f"{limits.MAX_WORKBOOK_BYTES:,} for a workbook. Save it as CSV."
                )
        stream.seek(0)
        try:
            sheet = _choose_sheet(
                CalamineWorkbook.from_filelike(stream), name, source.sheet, merges
            )
            rows = sheet.to_python(skip_empty_area=False)
            hidden = hidden_in(stream, name, sheet.name, (len(rows), len(rows[0])))
        except (CalamineError, ParseError, XLRDError) as error:
            raise InputError(
                f"{name} can't be read as a workbook ({error}). Save it again as .xlsx or CSV, "
                "without a password."
            ) from None
        self._uncalculated = hidden.uncalculated
        for row, column in hidden.percents:
            value = rows[row][column] if row < len(rows) and column < len(rows[row]) else None
            if type(value) in (int, float):
                rows[row][column] = float(Decimal(repr(value)) * 100)  # 0.07 * 100 is not 7
        # A cell merged down several rows shows its value in each, but holds it only in the first.
        for (top, column), (bottom, _) in sheet.merged_cell_ranges if merges else ():
            for cells in rows[top + 1 : bottom + 1]:
                cells[column : column + 1] = rows[top][column : column + 1]
        mark = source.decimal or "."
        self._records = [
            Record(line, [_as_text(cell, mark) for cell in row]) for line, row in enumerate(rows, 1)
        ]
        super().__init__(name, self._records[:SAMPLE_ROWS], wanted, source.header)

    def blocks(self, columns: Sequence[int], keys: Sequence[int] = ()) -> Iterator[Block]:
        block = self._block(self._without_footer(self._records[self.header_line :], keys), columns)
        lines = set(block.lines.tolist()) if self._uncalculated else set()
        for row, column in self._uncalculated:
            if column in block.cells and row + 1 in lines:
                raise InputError(
                    f"{self.name}, line {row + 1}, column '{self.header[column]}': its formulas "
                    "were never calculated, so they have no values. Open the workbook in a "
                    "spreadsheet, recalculate it and save it again, or export the values."
                )
        yield block


def _choose_sheet(
    book: CalamineWorkbook, name: str, given: str | None, merges: bool
) -> CalamineSheet:
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
        and (given or sheet.visible == SheetVisibleEnum.Visible)
    ]
    if given:
        numbered = {str(number): sheet for number, sheet in enumerate(names, 1)}
        chosen = (numbered | {header_key(sheet): sheet for sheet in names}).get(header_key(given))
        if chosen is None:
            raise InputError(
                f"{name} has no sheet '{given}'. Correct `sheet` in credit.yaml. "
                f"{suggestion(given, names)}"
            )
        names = [chosen]
    sheets = (book.get_sheet_by_name(sheet, load_merged_cells=merges) for sheet in names)
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise InputError(f"{name} is empty. Export it again, or take it out of the inbox.")
    if len(filled) > 1:
        longest = max(filled, key=lambda sheet: sheet.height)
        raise InputError(
            f"{name} has several sheets: {', '.join(sheet.name for sheet in filled)}. Set `sheet` "
            f"for this file's source in credit.yaml, such as `sheet: {longest.name}`."
        )
    return filled[0]


def _as_text(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, float):
        if abs(cell) >= _EXACT_DIGITS:
            return f"{cell:.16E}".replace(".", decimal_mark)
        return str(int(cell)) if cell.is_integer() else repr(cell).replace(".", decimal_mark)
    return str(cell)
