"""Rows that were once replaced or misread without a word."""

import io
import struct
import uuid
import zipfile
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

from credit_assets.errors import InputError
from credit_assets.intake.formats.hidden import hidden_in
from credit_assets.intake.scoring_file import read_for_scoring
from credit_assets_tests.intake.lender import COLUMNS, HEADER, csv, sound_rows

ROW = ["A1", "2024-01-31", "approved", 0.135, "OWN", "good"]


def test_files_that_each_number_their_rows_clash(lender):
    lender.put(csv(*sound_rows()), "approved.csv")
    rejects = [f"A{n:03},2024-02-01,rejected,7,RENT," for n in range(3)]
    with pytest.raises(InputError, match=r"one id to different applications, in 3 rows.*line 2"):
        lender.put(csv(*rejects), "ax-declined.csv").take()
    lender.configure(columns={role: name for role, name in COLUMNS.items() if role != "id"})
    assert len(lender.rows()) == 43


def test_two_months_that_each_number_their_rows_clash(lender):
    later = [f"A{n:03},2024-02-01,approved,7,RENT,good" for n in range(40)]
    with pytest.raises(InputError, match="one id to different applications, in 40 rows"):
        lender.put(csv(*sound_rows())).put(csv(*later), "a2.csv").take()


def test_a_new_date_and_decision_for_the_same_applicant_is_a_correction(lender):
    lender.put(csv(*sound_rows())).put(csv("A000,2024-02-01,rejected,0.5,OWN,"), "a2.csv")
    assert lender.column("decision")["A000"] == "rejected"


def test_an_older_book_that_sorts_later_stops(lender):
    october = csv(*sound_rows(), "B1,2024-01-05,approved,1,OWN,bad")
    lender.put(october.replace("bad", "open"), "a_Sep2025.csv").put(october, "a_Oct2025.csv")
    with pytest.raises(
        InputError, match=r"a_Sep2025.csv sorts after .*1 loan from a final outcome"
    ):
        lender.take()
    (lender.root / "inbox/a_Sep2025.csv").rename(lender.root / "inbox/a_2025-09.csv")
    assert lender.column("_outcome")["B1"] == "bad"


def test_a_constant_fills_only_the_files_that_lack_the_column(lender):
    lacking = csv("B1,2024-01-05,approved,OWN,bad", header=HEADER.replace("income,", ""))
    with pytest.raises(InputError, match="Export the file again"):
        lender.put(csv(*sound_rows(2))).put(lacking, "a2.csv").take()
    incomes = lender.configure({"set": {"income": ""}}).column("income")
    assert incomes == {"A000": 0.5, "A001": 1.5, "B1": None}


def test_listed_numbers_stay_as_typed(lender):
    rows = [f"{home},2024-01-31,approved,1,{home},good" for home in ("1.1", "1.10", "2.50")]
    with (lender.put(csv(*rows)).root / "credit.yaml").open("a") as settings:
        settings.write("exclude: {home: [1.10, 2.50]}\nsplit: {ins_share: 0.50}\n")
    assert lender.column("_excluded") == {"1.1": False, "1.10": True, "2.50": True}
    assert lender.project.settings.split.ins_share == 0.5


def xlsx(income, result=0, number_format="0.0%"):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": number_format})
        sheet.write_row(0, 0, [*HEADER.split(","), "unused"])
        sheet.write_row(1, 0, [*ROW, "=1+1"])
        sheet.write(1, 3, income, style, *[result] * isinstance(income, str))
    return stream.getvalue()


def zipped(parts):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return stream.getvalue()


def edited(workbook, *swaps):
    archive = zipfile.ZipFile(io.BytesIO(workbook))
    parts = {name: archive.read(name) for name in archive.namelist()}
    for old, new in swaps:
        assert any(old in part for part in parts.values())
        parts = {name: part.replace(old, new) for name, part in parts.items()}
    return zipped(parts)


def ods(income):
    def row(values):
        text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        cells = (income if value == ROW[3] else text.format(value) for value in values)
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="S">{row(HEADER.split(","))}{row(ROW)}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<m/>", "content.xml": content})


def xls(income=ROW[3]):
    book, stream = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("S")
    for column, (title, value) in enumerate(zip(HEADER.split(","), ROW, strict=True)):
        value = income if column == 3 else value
        sheet.write(0, column, title)
        sheet.write(1, column, value, xlwt.easyxf(num_format_str="0.0%" if column == 3 else "@"))
    book.save(stream)
    return stream.getvalue()


def xlsb(result, version):
    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128])
            + bytes([len(body)])
            + body
        )

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16le")

    def cell(column, value):
        place = struct.pack("<2I", column, 0)
        if value == ROW[3]:
            formula = b"\x1e\x01\0"
            return record(9, place + struct.pack("<dHI", result, 0, 3) + formula + bytes(4))
        return record(6, place + text(value))

    rows = (
        record(0, struct.pack("<I", n) + bytes(13)) + b"".join(map(cell, range(6), values))
        for n, values in enumerate([HEADER.split(","), ROW])
    )
    size = record(148, struct.pack("<4I", 0, 1, 0, 5))
    sheets = record(143) + record(156, bytes(8) + text("r1") + text("S")) + record(144)
    link = '<Relationship Id="r1" Target="worksheets/sheet1.bin"/>'
    return zipped(
        {
            "xl/workbook.bin": sheets
            + record(157, struct.pack("<I", version) + bytes(22))
            + record(132),
            "xl/_rels/workbook.bin.rels": f"<Relationships>{link}</Relationships>",
            "xl/worksheets/sheet1.bin": record(129)
            + size
            + record(145)
            + b"".join(rows)
            + record(146)
            + record(130),
        }
    )


def without_results():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(HEADER.split(","))
    book.active.append([*ROW[:3], "=1/8", *ROW[4:]])
    book.save(stream)
    return stream.getvalue()


STRICT = [
    (
        b"schemas.openxmlformats.org/spreadsheetml/2006/main",
        b"purl.oclc.org/ooxml/spreadsheetml/main",
    ),
    (
        b"schemas.openxmlformats.org/officeDocument/2006/relationships",
        b"purl.oclc.org/ooxml/officeDocument/relationships",
    ),
]
PERCENTS = {
    "a.xlsx": lambda: xlsx(0.135),
    "a-formula.xlsx": lambda: xlsx("=27/200", 0.135),
    "a-strict.xlsx": lambda: edited(xlsx(0.135), *STRICT),
    "a-fill.xlsx": lambda: edited(xlsx(0.135), (b"</fills>", b"<fill/></fills>")),
    "a.ods": lambda: ods('<table:table-cell office:value-type="percentage" office:value="0.135"/>'),
    "a.xls": xls,
}
UNCALCULATED = {
    "a-zero.xlsx": lambda: xlsx("=27/200"),
    "a-empty.xlsx": without_results,
    "a.xls": lambda: xls(xlwt.Formula("27/200")),
    "a.xlsb": lambda: xlsb(result=0, version=0),
    "a.ods": lambda: ods('<table:table-cell table:formula="of:=1/8"/>'),
}


@pytest.mark.parametrize("name", PERCENTS)
def test_a_percent_cell_is_read_as_shown(lender, name):
    assert lender.put(PERCENTS[name](), name).column("income") == {"A1": 13.5}


@pytest.mark.parametrize("name", UNCALCULATED)
def test_formulas_that_were_never_calculated_are_refused(lender, name):
    with pytest.raises(InputError, match=rf"{name}, line 2, column 'income'.*never calculated"):
        lender.put(UNCALCULATED[name](), name).take()


@pytest.mark.parametrize(("result", "version"), [(0, 191029), (7, 0)])
def test_a_formula_that_was_calculated_is_read(lender, result, version):
    assert lender.put(xlsb(result, version), "a.xlsb").column("income") == {"A1": result}


def test_xlsb_with_a_percent_style_is_refused():
    def hidden(number_format):
        styles = b"\xe9\x04\x00" + b"\x2f\x10" + struct.pack("<HH12x", 0, number_format)
        return hidden_in(io.BytesIO(zipped({"xl/styles.bin": styles})), "a.xlsb", "S", (1, 1))

    assert hidden(2).percents == []
    with pytest.raises(InputError, match=r"a\.xlsb has cells shown as percentages"):
        hidden(10)


def parquet(**columns):
    given = {name: [value] for name, value in zip(HEADER.split(","), ROW, strict=True)}
    stream = io.BytesIO()
    pq.write_table(pa.table(given | columns), stream)
    return stream.getvalue()


def test_parquet_ids_and_booleans(lender):
    long, unique = "9007199254740993", uuid.UUID(int=2**127 + 5)
    decimal = pa.array([Decimal(long)], pa.decimal128(38, 18))
    assert lender.put(parquet(id=decimal, income=[True]), "a.pq").column("income") == {long: 1}
    lender.put(parquet(id=pa.array([unique.bytes], pa.uuid()), decision=[True]), "a.pq")
    lender.configure(decisions={"approved": [1], "rejected": [0]})
    assert lender.column("decision") == {str(unique): "approved"}


def test_a_list_column_is_refused_only_where_it_is_used(tmp_path):
    (path := tmp_path / "a.parquet").write_bytes(parquet(tags=[[1, 2]]))
    text, typed = read_for_scoring(path, {"income": "number"})
    assert (text["tags"][0], typed["income"][0]) == ("[1, 2]", 0.135)
    with pytest.raises(InputError, match="column 'tags' holds list"):
        read_for_scoring(path, {"tags": "category"})
