"""Joins and queries give what one file of the same rows does, from intake to deployment."""

import shutil
import sqlite3
from contextlib import closing

import dagster as dg
import duckdb
import numpy as np
import pandas as pd
import pytest

from credit_assets_tests.assets.test_graph import definitions, execute
from credit_assets_tests.lenders import (
    applications,
    cli,
    model_id,
    stored_files,
    table,
    write_lender,
)

pytestmark = pytest.mark.slow

SETTINGS = {
    "vintages": {"first": "2024-01", "last": "2024-02"},
    "features": {
        "housing": {"type": "category", "keep": True},
        "bureau_per_amount": {"type": "number", "sql": "bureau / (amount + 50000)", "keep": True},
        "years_on_file": {"type": "number", "sql": "date_diff('day', first_seen, day) / 365.25"},
    },
}
ROWS = applications(1500, months=2)
OWN = ROWS.drop(columns="bureau")


def bureau_pulls():
    """Two for each application: most of the first are in time, and none of the second."""
    random, day = np.random.default_rng(1), pd.to_datetime(ROWS["day"])
    return pd.concat(
        ROWS[["customer", "bureau"]].assign(
            pulled=day + pd.to_timedelta(random.integers(*days, len(ROWS)), "D"),
            first_seen=day - pd.to_timedelta(ROWS["bureau"].fillna(0) * 3, "D"),
            bureau=ROWS["bureau"] + shift,
        )
        for days, shift in [((-9, 2), 0), ((2, 9), -300)]
    ).drop_duplicates(["customer", "pulled"])


def use_database(folder, patch):
    patch.setenv("LOANS_URL", f"sqlite:///{folder / 'loans.db'}")
    return closing(sqlite3.connect(folder / "loans.db", isolation_level=None))


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    """After one `run`: applications from a query, with a dated bureau file joined to them."""
    folder = write_lender(
        tmp_path_factory.mktemp("joined"),
        OWN,
        applications=[
            {"database": {"env": "LOANS_URL"}, "query": "select * from loans order by random()"}
        ],
        joins=[{"files": "inbox/bureau.csv", "key": "customer", "dated": "pulled"}],
        **SETTINGS,
    )
    (folder / "inbox/applications.csv").rename(folder / "unjoined.csv")
    bureau_pulls().to_csv(folder / "inbox/bureau.csv", index=False)
    with pytest.MonkeyPatch.context() as patch, use_database(folder, patch) as database:
        OWN.to_sql("loans", database, index=False)
        assert cli("run", folder) == 0
    return folder


def test_a_query_a_dated_join_and_derived_features_score_as_one_file_does(joined, tmp_path):
    own, pulls = OWN, bureau_pulls()  # noqa: F841 (DuckDB reads them by name)
    by_hand = duckdb.sql(
        "SELECT own.*, bureau, first_seen FROM own ASOF LEFT JOIN pulls "
        "ON own.customer = pulls.customer AND own.day::DATE >= pulled ORDER BY id"
    ).df()
    plain = write_lender(tmp_path / "plain", by_hand, **SETTINGS)
    assert cli("train", plain) == 0
    model, same = (folder / "models" / model_id(joined) for folder in (joined, plain))
    assert same.is_dir()

    expected = table(joined, "scores").set_index("application_id")["points"].to_dict()
    assert len(expected) == len(by_hand)
    assert len(set(expected.values())) > 10
    output = tmp_path / "scored.csv"
    for scorer, file in [
        (model, joined / "unjoined.csv"),
        (same, plain / "inbox/applications.csv"),
    ]:
        assert cli("score", scorer, file, "-o", output) == 0
        assert pd.read_csv(output).set_index("id")["points"].to_dict() == expected
    query = tmp_path / "model.sql"
    assert cli("export", model, "--to", "duckdb", "--table", "by_hand", "-o", query) == 0
    assert duckdb.sql(query.read_text()).df().set_index("id")["points"].to_dict() == expected


def test_commands_and_schedules_pull_and_the_sensors_runs_do_not(joined, tmp_path, monkeypatch):
    folder = shutil.copytree(joined, tmp_path / "lender")
    assert cli("refresh", folder, "--offline") == 0  # points the catalog at the copy
    with use_database(folder, monkeypatch) as database:
        before = stored_files(folder)
        assert cli("refresh", folder) == 0
        assert stored_files(folder) == before

        database.execute("update loans set id = 'NEW' where id = 'A00007'")
        schedule = definitions(folder).resolve_schedule_def("refresh_schedule")
        (request,) = schedule.evaluate_tick(dg.build_schedule_context()).run_requests
        assert cli("refresh", folder, "--offline") == 0
        execute(folder, "refresh", request.tags | {"dagster/sensor_name": "inbox_sensor"})
        assert stored_files(folder) == before
        execute(folder, "refresh", request.tags)
        assert "NEW" in set(table(folder, "scores")["application_id"])

        database.execute("drop table loans")
        assert [cli(command, folder) for command in ("refresh", "train")] == [2, 2]
        assert cli("refresh", folder, "--offline") == 0
