"""A workbook stores 13.5% as 0.135. Read as shown, it agrees with the same sheet saved as CSV."""

import re
import warnings
import zipfile
from decimal import Decimal
from typing import IO, Any

_STYLES = "xl/styles.xml"
_HAS_PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
_LITERAL_TEXT = re.compile(r'"[^"]*"|[\\_*].')  # a % in here is only printed


def scale_percent_cells(stream: IO[bytes], sheet: str, rows: list[list[Any]]) -> None:
    """Multiply by 100, in place. The fast reader sees no formats, so this takes a second pass."""
    if not zipfile.is_zipfile(stream):
        return
    archive = zipfile.ZipFile(stream)
    if _STYLES not in archive.namelist() or not _HAS_PERCENT_STYLE.search(archive.read(_STYLES)):
        return
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about features that it could not write back
        styled = openpyxl.load_workbook(stream, read_only=True, data_only=True)[sheet]
        styled.reset_dimensions()
        for values, cells in zip(rows, styled.iter_rows(), strict=False):
            for place, (value, cell) in enumerate(zip(values, cells, strict=False)):
                if type(value) in (int, float) and _shows_percent(cell.number_format or ""):
                    values[place] = float(Decimal(repr(value)) * 100)  # 0.07 * 100 is not 7


def _shows_percent(number_format: str) -> bool:
    return "%" in number_format and "%" in _LITERAL_TEXT.sub("", number_format)
