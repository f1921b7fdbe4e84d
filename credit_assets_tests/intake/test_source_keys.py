import io
from datetime import date

import openpyxl
import pandas as pd
import pytest

from credit_assets.errors import InputError
from credit_assets.project import columns as c
from credit_assets_tests.intake.lender import HEADER, csv, sound_rows

NAMES = HEADER.split(",")


@pytest.mark.parametrize("delimiter", [",", "|", "\t", " "])
@pytest.mark.parametrize("count", [1, 200])
def test_a_file_without_a_header_keeps_its_first_line(lender, delimiter, count):
    expected = lender.put(csv(*sound_rows(count))).rows()
    lender.put("\n".join(sound_rows(count)).replace(",", delimiter))
    assert lender.configure({"header": NAMES}).rows() == expected
    assert lender.counts() == {"approved": count}


def test_a_sheet_without_a_header_keeps_its_first_row(lender):
    book = openpyxl.Workbook()
    for row in sound_rows(3):
        book.active.append(row.split(","))
    book.save(lender.root / "inbox/a.xlsx")
    assert lender.configure({"header": NAMES}).counts() == {"approved": 3}


def test_lines_count_from_the_first_row_and_a_header_is_still_passed_over(lender):
    lender.configure({"header": NAMES})
    lender.put("\n".join(["B1,2024-01-31,approved,lots,OWN,good", *sound_rows()]))
    assert lender.quarantine() == [(1, "number")]
    assert lender.put(csv(*sound_rows())).counts() == {"approved": 40, "title_footer": 1}


@pytest.mark.parametrize("names", [NAMES[:-1], [*NAMES, "more"]])
def test_a_header_of_the_wrong_length_is_refused(lender, names):
    lender.configure({"header": names}).put("\n".join(sound_rows()))
    with pytest.raises(InputError, match=f"rows have 6 cells, but .* {len(names)} names"):
        lender.take()


def test_the_lenders_marks_are_empty_cells_but_an_id_may_be_a_number(lender):
    lender.configure({"missing": [".", "Missing", -99]}).put(
        csv(
            "1,2024-01-31,approved,.,missing,good",
            "2,2024-01-31,approved, MISSING ,.,good",
            "-99,2024-01-31,approved,-99.00,Missing teeth,.",
            '4,2024-01-31,approved,"-99,000",OWN,good',
            "5,2024-01-31,approved,-99.5,OWN,good",
        )
    )
    assert lender.column("income") == {"1": None, "2": None, "-99": None, "4": -99000, "5": -99.5}
    assert [lender.column("home")[key] for key in ("1", "2", "-99")] == [
        None,
        None,
        "Missing teeth",
    ]


def test_marks_apply_to_typed_columns_and_yield_to_values(lender):
    rows = pd.read_csv(io.StringIO(csv(*sound_rows(2)))).assign(income=[-99, 7], home=["?", "OWN"])
    rows.to_parquet(lender.root / "inbox/a.parquet")
    lender.configure({"missing": ["?", -99], "values": {"home": {"?": "unasked"}}})
    assert lender.column("income") == {"A000": None, "A001": 7}
    assert lender.column("home") == {"A000": "unasked", "A001": "OWN"}


def test_sas_day_numbers_count_from_1960(lender):
    days = ["23400", "23401.0", "27JAN2024", "2024-01-28"]
    lender.put(csv(*(f"{n},{day},approved,1,OWN,good" for n, day in enumerate(days))))
    dates = lender.configure({"date_format": "SAS"}).column(c.DATE)
    assert dates == {str(n): date(2024, 1, 25 + n) for n in range(4)}
