"""Excel and OpenDocument workbooks. A row's line is its number on the sheet."""

import zipfile
from collections.abc import Collection, Iterator, Sequence
from typing import IO

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from credit_assets.errors import InputError, suggestion
from credit_assets.intake import limits
from credit_assets.intake.formats.grid import SAMPLE_ROWS, Block, Record, WrittenGrid, header_key
from credit_assets.intake.formats.percents import scale_percent_cells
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
        except CalamineError as error:
            raise InputError(
                f"{name} can't be read as a workbook ({error}). Save it again as .xlsx or CSV, "
                "without a password."
            ) from None
        scale_percent_cells(stream, sheet.name, rows)
        # A cell merged down several rows shows its value in each, but holds it only in the first.
        for (top, column), (bottom, _) in sheet.merged_cell_ranges if merges else ():
            for row in rows[top + 1 : bottom + 1]:
                row[column : column + 1] = rows[top][column : column + 1]
        mark = source.decimal or "."
        self._records = [
            Record(line, [_as_text(cell, mark) for cell in row]) for line, row in enumerate(rows, 1)
        ]
        super().__init__(name, self._records[:SAMPLE_ROWS], wanted, source.header)

    def blocks(self, columns: Sequence[int], keys: Sequence[int] = ()) -> Iterator[Block]:
        yield self._block(self._without_footer(self._records[self.header_line :], keys), columns)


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
