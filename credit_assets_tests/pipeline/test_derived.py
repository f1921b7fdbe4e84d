import shutil

import duckdb
import numpy as np
import pandas as pd
import pytest

from credit_assets_tests.lenders import (
    SETTINGS,
    applications,
    cli,
    model_id,
    run_lender,
    table,
    write_settings,
)
from credit_assets_tests.models.export.models import results

pytestmark = pytest.mark.slow

COLUMNS = SETTINGS["columns"] | {"knock_out": "policy"}
KEPT = {"type": "number", "keep": True}
FEATURES = {
    "bureau": {"type": "number", "reason": "Credit record"},
    "burden": KEPT | {"sql": "amount / income", "max": 50},
    "age": KEPT | {"sql": "year(age(day, born))"},
    "renting": {"type": "category", "sql": "case housing when 'RENT' then 'Yes' else 'No' end"},
}


@pytest.fixture(scope="module")
def rows():
    rows, random = applications(), np.random.default_rng(1)
    bad = rows["status"] == "default"
    born = np.datetime64("1935-01-01") + random.integers(0, 20_000, len(rows)) + 3000 * bad.values
    rows = rows.assign(income=random.integers(2, 9, len(rows)) * 1000 - 1000 * bad, born=born)
    rows.loc[::50, "income"] = 0
    rows.loc[7, "income"] = 1
    return rows.assign(policy=(rows["decision"] == "rejected") & (rows.index % 5 == 0))


@pytest.fixture(scope="module")
def lender(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("derived")
    return run_lender(folder, rows, features=FEATURES, columns=COLUMNS, knock_out_reason="Policy")


def test_the_tables_hold_what_pandas_works_out(lender, rows):
    assert table(lender, "quarantine")[["column", "rule"]].values.tolist() == [["burden", "max"]]
    stored, rows = table(lender, "raw_applications"), rows.drop(7)
    day, born = pd.to_datetime(rows["day"]).dt, rows["born"].dt
    age = day.year - born.year - (day.strftime("%m%d") < born.strftime("%m%d"))
    assert stored["age"].tolist() == age.tolist()
    np.testing.assert_array_equal(stored["burden"], rows.amount / rows.income.replace(0, np.nan))
    assert stored["renting"].tolist() == np.where(rows.housing == "rent", "Yes", "No").tolist()


def test_the_pipeline_score_and_the_sql_agree_on_raw_columns(lender, rows, tmp_path):
    saved, output = lender / "models" / model_id(lender), tmp_path / "scored.parquet"
    assert cli("score", saved, lender / "inbox" / "applications.csv", "-o", output) == 0
    scored, stored = pd.read_parquet(output), table(lender, "scores")
    assert scored["unseen"][7]
    assert results(scored.drop(7)) == results(stored)
    assert ((scored["reason_1"] == "Policy") == rows["policy"]).all()
    assert "Credit record" in set(stored["reason_1"])
    with duckdb.connect() as database:
        in_sql = database.register("applications", rows).sql(
            (saved / "scorecard.sql").read_text("utf-8")
        )
        assert results(in_sql.df().sort_values("id")) == results(scored)


def test_the_model_in_force_keeps_its_formula_when_credit_yaml_changes(lender, tmp_path):
    folder = shutil.copytree(lender, tmp_path / "changed")
    changed = FEATURES | {"age": KEPT | {"sql": "(day - born) / 30"}}
    del changed["burden"]
    write_settings(folder, features=changed, columns=COLUMNS)
    assert cli("refresh", folder) == 0
    before, after = table(lender, "scores"), table(folder, "scores")
    assert results(after[after["application_id"] != "A00007"]) == results(before)
