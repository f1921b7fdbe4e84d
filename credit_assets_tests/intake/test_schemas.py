from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from credit_assets.errors import InputError
from credit_assets.intake.schemas import describe, split_decision
from credit_assets_tests.intake.lender import csv


@pytest.fixture
def vintage(lender):
    lender.configure(features={"income": {"type": "number", "min": 0, "max": 9, "special": [-1]}})
    rows = [
        "1,2024-01-01,approved,-1,,bad",
        "2,2024-01-01,approved,,,",
        "3,2024-01-01,rejected,9,,",
    ]
    inbox = lender.put(csv(*rows, "4,2024-01-01,withdrawn,1,,")).take()
    return pq.read_table(inbox.applications(date(2024, 1, 1))), lender.project.settings


def test_each_decision_gets_its_rows(vintage):
    rows, settings = vintage
    assert split_decision(rows, "approved", settings) == rows[:2]
    assert split_decision(rows, "rejected", settings) == rows[2:3]
    assert split_decision(rows[:0], "rejected", settings) == rows[:0]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("income", [-2.0, 1, 1, 1]),
        ("income", [10.0, 1, 1, 1]),
        ("income", ["1"] * 4),
        ("application_id", ["1"] * 4),
        ("_weight", [None, 1.0, 1, 1]),
        ("_outcome", ["late"] * 4),
    ],
)
def test_rows_that_break_the_schema_are_refused(vintage, column, values):
    rows, settings = vintage
    broken = rows.set_column(rows.column_names.index(column), column, pa.array(values))
    with pytest.raises(InputError, match=f"approved applications don't fit.*{column}"):
        split_decision(broken, "approved", settings)


def test_the_description_lists_the_checks(vintage):
    columns = describe(vintage[1], "approved")
    assert columns[0] == {
        "column": "application_id",
        "type": "string",
        "checks": "never null; unique",
    }
    assert columns[-1]["checks"] == "at least 0, or one of -1; at most 9, or one of -1"
