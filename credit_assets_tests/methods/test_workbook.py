import io
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from credit_assets.methods.workbook import Sheet, write_workbook

TABLE = pd.DataFrame(
    {
        "=name": ["=1+1", "https://example.com", "{=A1}", "逾期 <b>x</b>"],
        "rate": [0.25, np.nan, np.inf, 0.5],
        "rows": pd.array([1, None, 3, 4], dtype="Int64"),
        "vintage": pd.to_datetime(["2024-01-01", None, "2024-03-01", "2024-04-01"]),
        "mature": [True, False, True, False],
    }
)


def cells(path, sheet):
    return (
        CalamineWorkbook.from_path(path)
        .get_sheet_by_name(sheet, load_merged_cells=False)
        .to_python()
    )


def part(path, name="xl/worksheets/sheet1.xml"):
    with zipfile.ZipFile(path) as archive:
        return archive.read(name).decode()


def test_numbers_and_dates_are_real_and_text_stays_text(tmp_path):
    path = tmp_path / "book.xlsx"
    write_workbook(path, [Sheet("Bins", TABLE)])
    assert cells(path, "Bins") == [
        ["=name", "rate", "rows", "vintage", "mature"],
        ["=1+1", 0.25, 1, date(2024, 1, 1), True],
        ["https://example.com", "", "", "", False],
        ["{=A1}", "inf", 3, date(2024, 3, 1), True],
        ["逾期 <b>x</b>", 0.5, 4, date(2024, 4, 1), False],
    ]
    assert "<f" not in part(path)
    assert "hyperlink" not in part(path)


def test_header_is_frozen_under_the_note_and_columns_get_formats_and_bars():
    file = io.BytesIO()
    write_workbook(file, [Sheet("Bins", TABLE, {"rate": "0.00%"}, ["rate", "absent"], "A note")])
    assert 'ySplit="3"' in part(file)
    assert '<conditionalFormatting sqref="B4:B7"><cfRule type="dataBar"' in part(file)
    styles = part(file, "xl/styles.xml")
    assert "0.00%" in styles or 'numFmtId="10"' in styles
    assert 'formatCode="yyyy-mm"' in styles


def test_sheets_join_an_open_excel_writer_under_names_that_excel_allows(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"a": [1]}).to_excel(writer, sheet_name="bins")
        write_workbook(writer, [Sheet("Bins", TABLE), Sheet("a/b" + "x" * 40, TABLE.head(0))])
    assert CalamineWorkbook.from_path(path).sheet_names == [
        "bins",
        "Bins (2)",
        "a_b" + "x" * 28,
    ]
    assert cells(path, "Bins (2)")[1][0] == "=1+1"


def test_a_table_too_long_for_a_sheet_is_refused_and_the_old_file_kept(tmp_path):
    path = tmp_path / "book.xlsx"
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match="more rows"):
        write_workbook(path, [Sheet("Long", pd.DataFrame({"a": np.zeros(1_048_576)}))])
    assert path.read_bytes() == b"old"
