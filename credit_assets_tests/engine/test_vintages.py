"""What is kept by vintage equals what is worked out whole, and costs only what has changed."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from credit_assets.errors import InputError
from credit_assets.project.folder import Project
from credit_assets.warehouse.sql_models import sql_models
from credit_assets.warehouse.table import Table
from credit_assets.warehouse.vintages import kept_sums, split_by_vintage
from credit_assets_tests.sql_models.given import settings_with

JAN, FEB, MAR = MONTHS = [f"2024-0{month}-01" for month in (1, 2, 3)]


def store(table, month, *amounts):
    rows = pd.DataFrame({"vintage": pd.Timestamp(month), "amount": amounts})
    table.write(rows, month, stamp="-".join(map(str, amounts)))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, settings_with())


@pytest.fixture
def loans(project):
    table = Table(project.warehouse / "loans")
    store(table, JAN, 1, 2)
    store(table, FEB, 10)
    return table


@pytest.mark.parametrize("rows", [0, 50, 10_000])
def test_a_split_keeps_each_vintages_rows_in_their_order(rows):
    vintage = np.random.default_rng(rows).choice(np.array([JAN, FEB], "M8[D]"), rows)
    parts = split_by_vintage(pa.table({"vintage": vintage, "row": np.arange(rows)}), MONTHS)
    for month in MONTHS:
        expected = np.flatnonzero(vintage == np.datetime64(month))
        assert parts[month]["row"].to_pylist() == expected.tolist()


def test_only_changed_vintages_are_added_up_again(project, loans):
    asked = []

    def add_up(some):
        asked.extend(some.partitions())
        return some.frame().groupby("vintage", as_index=False).sum()

    def totals(version=1, **by_month):
        asked.clear()
        sums = kept_sums(project, "amounts", [loans], version, add_up, by_month)
        return sums["amount"].tolist(), asked

    assert totals() == ([3, 10], [JAN, FEB])
    assert totals() == ([3, 10], [])
    store(loans, JAN, 1, 2, 4)
    store(loans, MAR, 100)
    assert totals() == ([7, 10, 100], [JAN, MAR])
    loans.drop(FEB)
    assert totals() == ([7, 100], [])
    assert totals(version=2) == ([7, 100], [JAN, MAR])
    (project.state / "sums" / "amounts" / "all.parquet").write_bytes(b"damaged")
    assert totals(version=2) == ([7, 100], [JAN, MAR])
    assert totals(version=2, **{MAR: "relabelled"}) == ([7, 100], [MAR])


def run_model(project, sql, tables, as_of=date(2024, 6, 1), promise="{{ by_vintage() }}"):
    (project.root / "dbt_like_sql").mkdir(exist_ok=True)
    (project.root / "dbt_like_sql" / "own.sql").write_text(promise + sql)
    own = Table(project.warehouse / "own")
    own.write(sql_models(project)["own"].run({t.name: t for t in tables}, own, as_of, project))
    return own.frame()


def test_a_model_by_vintage_keeps_the_rows_of_unchanged_vintages(project, loans):
    sql = "select vintage, sum(amount) as total, random() as mark from loans group by all"
    first = run_model(project, sql, [loans])
    store(loans, FEB, 10, 20)
    second = run_model(project, sql, [loans])
    assert second["total"].tolist() == [3, 30]
    assert (first["mark"] == second["mark"]).tolist() == [True, False]


def test_a_whole_table_and_the_date_reach_every_vintage(project, loans):
    factor = Table(project.warehouse / "factor")
    sql = "select vintage, amount * times * month(getvariable('as_of')) as x from loans, factor"
    for times, month in [(1, 6), (2, 6), (2, 7)]:
        factor.write(pd.DataFrame({"times": [times]}))
        rows = run_model(project, sql, [loans, factor], date(2024, month, 1))
        assert sorted(rows["x"]) == [amount * times * month for amount in (1, 2, 10)]


@pytest.mark.parametrize(
    "sql",
    [
        "select vintage, sum(amount) from loans group by all",
        "select last_day(vintage) as vintage, amount from loans",
        "select strftime(vintage, '%Y-%m') as vintage, amount from loans",
        "select vintage, amount, amount from loans",
        "select vintage, 'a'::enum('a', 'b'), to_days(amount::int) from loans",
        "pivot loans on amount using count(*)",
    ],
)
def test_by_vintage_changes_no_result(project, loans, sql):
    sql += " order by all"
    run_model(project, sql, [loans])
    store(loans, FEB, 20)
    kept = run_model(project, sql, [loans])
    pd.testing.assert_frame_equal(kept, run_model(project, sql, [loans], promise=""))


def test_a_total_over_vintages_is_refused_rather_than_lost(project, loans):
    with pytest.raises(InputError, match="each row needs a vintage"):
        run_model(
            project, "select vintage, sum(amount) from loans group by rollup (vintage)", [loans]
        )
