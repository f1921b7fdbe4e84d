"""Packed files, workbooks and Parquet."""

import gzip
import io
import zipfile
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from credit_assets.errors import InputError
from credit_assets.intake import limits
from credit_assets_tests.intake.lender import HEADER, csv, sound_rows

CLEAN = csv(*sound_rows()).encode()
SHEET = [
    ["Applications"],
    [],
    HEADER.split(","),
    [1001, datetime(2024, 1, 2, 9, 30), "approved", 1.234, 1, "good"],
    ["00123", date(2024, 2, 1), "rejected", "n/a", "NA", None],
    ["Total", None, None, 1.234],
]


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(
        content, {"default_date_format": "dd/mm/yy", "in_memory": True}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def parquet(**columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(CLEAN[:100]) + gzip.compress(CLEAN[100:])),
        ("a.ZIP", zipped(**{"out/a.csv": CLEAN, "__MACOSX/out/._a.csv": b"\0"})),
    ],
    ids=["gz", "zip"],
)
def test_packed_files(lender, name, content):
    assert lender.put(content, name).column("income") == {f"A{n:03}": n + 0.5 for n in range(40)}


@pytest.mark.parametrize("source", [{}, {"decimal": ",", "date_format": "%m/%d/%Y"}])
def test_a_workbook_keeps_its_own_numbers_and_dates(lender, source):
    rows = lender.configure(source).put(workbook(Loans=SHEET, Sheet2=[]), "a.xlsx").rows()
    assert [(r["application_id"], r["_date"], r["income"], r["home"]) for r in rows] == [
        ("1001", date(2024, 1, 2), 1.234, "1"),
        ("00123", date(2024, 2, 1), None, "NA"),
    ]
    assert lender.counts() == {"approved": 1, "rejected": 1, "title_footer": 4}


def test_several_sheets_are_asked_about_and_each_can_be_a_source(lender):
    lender.put(zipped(**{"a.xlsx": workbook(One=SHEET[:4], Two=[SHEET[2], SHEET[4]])}), "a.zip")
    with pytest.raises(InputError, match=r"several sheets: One, Two. Set `sheet`"):
        lender.take()
    lender.configure(applications=[{"files": "inbox/a.zip", "sheet": s} for s in ("one", "Two")])
    assert lender.column("decision") == {"1001": "approved", "00123": "rejected"}
    with pytest.raises(InputError, match="no sheet 'Tow'"):
        lender.configure({"sheet": "Tow"}).take()


def test_a_cell_merged_down_counts_in_each_row(lender):
    with xlsxwriter.Workbook(lender.root / "inbox/a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", SHEET[2])
        for row in (3, 4):
            sheet.write_row(f"B{row}", [row, "2024-01", "rejected"])
        sheet.merge_range("F3:F4", "OWN")
    assert lender.column("home") == {"3": "OWN", "4": "OWN"}


def test_a_cell_shown_as_a_percentage_reads_as_in_the_csv(lender):
    cells = [(0.135, "0.0%"), (0.07, "0%"), (1, "0.00%"), (13.5, '0.0"%"'), (0.135, "0.000")]
    with xlsxwriter.Workbook(lender.root / "inbox/a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B3", SHEET[2])
        for row, (value, shown) in enumerate(cells, start=3):
            sheet.write_row(row, 1, [row, *SHEET[3][1:]])
            sheet.write(row, 4, value, book.add_format({"num_format": shown}))
    assert list(lender.column("income").values()) == [13.5, 7, 100, 13.5, 0.135]


def test_fractions_in_one_file_and_percentages_in_another_are_refused(lender):
    def rows(prefix, written):
        return [f"{prefix}{n},2024-01-31,approved,{written(n)},OWN,good" for n in range(5, 45)]

    lender.put(csv(*rows("A", lambda n: f"{n}%")))
    lender.put(csv(*rows("B", lambda n: n / 100)), "a2.csv")
    with pytest.raises(
        InputError, match=r"'income' holds percentages .* inbox/a.csv, but .*a2.csv"
    ):
        lender.take()


def test_a_long_id_that_a_workbook_rounded_is_quarantined_at_its_row(lender):
    rows = [[n, *SHEET[3][1:]] for n in [1234567890123456789.0, *range(30)]]
    assert lender.put(workbook(One=[[], SHEET[2], *rows]), "a.xlsx").quarantine() == [(3, "key")]


@pytest.mark.parametrize(
    ("ids", "incomes", "expected"),
    [
        (pa.array([2**63 - 1, 7]), pa.array([0.1, None], pa.float32()), "9223372036854775807"),
        (pa.array([12345678901.0, 7]), pa.array([Decimal("0.10"), None]), "12345678901"),
        (pa.array(["007", "7"], pa.large_string()), pa.array([0.1, float("nan")]), "007"),
    ],
)
def test_parquet_types(lender, ids, incomes, expected):
    content = parquet(
        id=ids,
        date=pa.array([datetime(2024, 1, 31, 12), datetime(2024, 2, 1)], pa.timestamp("ns", "UTC")),
        decision=pa.array(["approved", "rejected"]).dictionary_encode(),
        income=incomes,
        home=[1.0, float("nan")],
        status=["bad", None],
        unused=[[1], [2]],
    )
    rows = lender.configure({"decimal": ","}).put(content, "a.parquet").rows()
    assert [(r["application_id"], r["_date"], r["income"], r["home"]) for r in rows] == [
        (expected, date(2024, 1, 31), 0.1, "1"),
        ("7", date(2024, 2, 1), None, None),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", gzip.compress(CLEAN)[:-30], "a.csv.gz can't be read"),
        ("a.csv.gz", CLEAN, "a.csv.gz can't be read"),
        ("a.zip", CLEAN, "a.zip can't be read"),
        ("a.zip", zipped(one=CLEAN, two=CLEAN), "must hold one file, but holds one and two"),
        ("a.xlsx", CLEAN, "can't be read as a workbook"),
        ("a.xlsx", workbook(One=[]), "a.xlsx is empty"),
        ("a.parquet", CLEAN, "a.parquet can't be read"),
        ("a.parquet", parquet(**{name: [[1]] for name in HEADER.split(",")}), "holds list"),
        ("a.csv", gzip.compress(CLEAN), "is a binary file"),
    ],
    ids=range(9),
)
def test_damaged_files_are_refused_by_name(lender, name, content, message):
    with pytest.raises(InputError, match=message):
        lender.put(content, name).take()


def test_limits_on_unpacked_size(lender, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_FLOOR_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over 200 times"):
        lender.put(gzip.compress(CLEAN + b"\n" * 500_000), "a2.gz").take()
    with pytest.raises(InputError, match="limit of 1,000 for a workbook"):
        lender.put(workbook(One=SHEET), "a1.xlsx").take()
