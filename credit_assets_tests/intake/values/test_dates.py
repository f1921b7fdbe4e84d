from datetime import date

import pyarrow as pa
import pytest

from credit_assets.errors import InputError
from credit_assets.intake.values.dates import read_dates, without_time


def read(*cells, date_format=None):
    return read_dates(without_time(pa.array(cells)).to_pylist(), date_format, cells.__getitem__)


def test_forms_of_a_day():
    for cell in [
        *("2024-01-31", "2024-01-31 23:59:59", "2024-01-31T23:30:00.123-05:00", "2024/1/31"),
        *("2024-01-31 10:00:00 UTC", "31.01.2024", "1/31/2024 9:05 PM", "31/01/2024", "1/31/24"),
        *(
            "20240131",
            "20240131.0",
            "20240131120000",
            "31 Jan 2024",
            "31-JAN-24",
            "45322",
            "45322.75",
        ),
        *(
            "31JAN2024:00:00:00",
            "January 31st, 2024",
            "Wed, 31 Jan 2024",
            "2024年1月31日",
            " 2024.01.31 ",
        ),
    ]:
        assert read(cell) == [date(2024, 1, 31)], cell


def test_forms_of_a_month():
    for cell in [
        "2015-01",
        "Jan-2015",
        "Jan-15",
        "January 2015",
        "201501",
        "01/2015",
        "2015年1月",
        "2015M01",
    ]:
        assert read(cell) == [date(2015, 1, 1)], cell


def test_what_is_no_date():
    for cell in [
        "2024-02-30",
        "2024-13",
        "soon",
        "2024",
        "7",
        "",
        "9999-12-31",
        "1900-01-01",
        "15-Jan",
        "2024.1",
        "13/13/2024",
        "2024-01-3x",
    ]:
        assert read("2024-01-31", cell) == [date(2024, 1, 31), None], cell


def test_one_date_settles_the_order_for_the_file():
    assert read("01/02/2024", "13/02/2024")[0] == date(2024, 2, 1)
    assert read("01/02/2024", "02/13/2024")[0] == date(2024, 1, 2)
    assert read("01/01/2024", "02/02/2024")[1] == date(2024, 2, 2)


@pytest.mark.parametrize(
    "cells",
    [["01/02/2024"], ["01.02.2024", "2024-01-31"], ["13/01/2024", "01/13/2024"], ["24/01/15"]],
)
def test_an_open_order_is_asked_for(cells):
    with pytest.raises(InputError, match="Set `date_format`"):
        read(*cells)


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "DD/MM/YYYY", "%d/%m/%Y %H:%M", "%d.%m.%y"])
def test_date_format_decides(pattern):
    dates = read("01/02/2024 10:30", "2024-03-04", "01/13/2024", date_format=pattern)
    assert dates == [date(2024, 2, 1), date(2024, 3, 4), None]


def test_date_format_beats_the_usual_reading_and_must_be_a_pattern():
    assert read("2024-01-02", date_format="%Y-%d-%m") == [date(2024, 2, 1)]
    with pytest.raises(InputError, match="not a pattern"):
        read("01/02/2024", date_format="european")
