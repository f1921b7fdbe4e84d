import numpy as np
import pyarrow as pa
import pytest

from credit_assets.errors import InputError
from credit_assets.intake.values.numbers import NumberReader


def read(cells, decimal=None, delimiter=","):
    reader = NumberReader(decimal, delimiter)
    numbers, unreadable = reader.read(
        pa.array(cells, pa.string()), "x", lambda row: f"'{cells[row]}'"
    )
    reader.finish()
    return [None if np.isnan(number) else number for number in numbers], unreadable.tolist()


POINTS = {
    **{"13.5%": 13.5, "-1%": -1, "$1,234.50": 1234.5, "1.2e3": 1200, "1.2E-3": 0.0012, " 7 ": 7},
    **{"+5": 5, ".5": 0.5, "5.": 5, "1,234": 1234, "12,34,567": 1234567, "1'234.5": 1234.5},
    **{"(1,200.00)": -1200, "$(3)": -3, "-$3": -3, "$-3": -3, "3-": -3, "−3": -3, "12 €": 12},
    **{"1\u202f234": 1234, "１２．５": 12.5, "-.5%": -0.5},
    **dict.fromkeys([None, " ", "NA", "n/a", "NULL", "#DIV/0!", "#N/A", "NaN"]),
}
COMMAS = {
    "12,5": 12.5,
    "1.234,5": 1234.5,
    "1.234": 1234,
    "1 234,5 €": 1234.5,
    "1,2e3": 1200,
    "7": 7,
}


@pytest.mark.parametrize(("decimal", "forms"), [(None, POINTS), (",", COMMAS)])
def test_forms_read_alike_together_and_alone(decimal, forms):
    assert read(list(forms), decimal) == (list(forms.values()), [])
    for cell, number in forms.items():
        assert read([cell], decimal) == ([number], []), cell


def test_any_other_text_is_unreadable():
    cells = [
        "about 5",
        "5k",
        "inf",
        "1e999",
        "1.2.3",
        "--3",
        "10²",
        "0x1F",
        "1_000",
        "-",
        "1 2",
        "3-5",
    ]
    for cell in [*cells, "12,5", "1,23", "None", "2024-01-31"]:
        assert read(["1.5", "2.5", cell]) == ([1.5, 2.5, None], [2]), cell
    assert read(["13.5"], ",") == ([None], [0])


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [
        (["12,5", "3"], ";"),
        (["0,125"], ","),
        (["1.234", "12"], ";"),
        (["1,234"], "\t"),
        (["1.234,5"], ";"),
    ],
)
def test_an_unclear_decimal_mark_is_asked_for(cells, delimiter):
    with pytest.raises(InputError, match=f"'{cells[0]}'.*`decimal"):
        read(cells, delimiter=delimiter)


def test_one_clear_number_settles_the_mark():
    assert read(["1.234", "1,234", "0.5"], delimiter=";") == ([1.234, 1234, 0.5], [])
