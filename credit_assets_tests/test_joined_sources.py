"""Joins and queries give what one file of the same rows does, from intake to deployment."""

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
    run_lender,
    stored_files,
    table,
    write_lender,
)

FEATURES = {
    "housing": {"type": "category", "keep": True},
    "bureau_per_amount": {"type": "number", "sql": "bureau / (amount + 50000)", "keep": True},
    "years_on_file": {"type": "number", "sql": "date_diff('day', first_seen, day) / 365.25"},
}


def test_a_dated_bureau_file_and_derived_features_score_as_if_joined_by_hand(tmp_path):
    random, rows = np.random.default_rng(1), applications(2000)
    day = pd.to_datetime(rows["day"])
    pulls = pd.concat(
        rows[["customer", "bureau"]].assign(
            pulled=day + pd.to_timedelta(random.integers(*days, len(rows)), "D"),
            first_seen=day - pd.to_timedelta(rows["bureau"].fillna(0) * 3, "D"),
            bureau=rows["bureau"] + shift,
        )
        for days, shift in [((-9, 2), 0), ((2, 9), -300)]
    ).drop_duplicates(["customer", "pulled"])
    own = rows.drop(columns="bureau")
    by_hand = duckdb.sql(
        "SELECT own.*, bureau, first_seen FROM own ASOF LEFT JOIN pulls "
        "ON own.customer = pulls.customer AND own.day::DATE >= pulled ORDER BY id"
    ).df()
    plain = run_lender(tmp_path / "plain", by_hand, features=FEATURES)
    join = {"files": "inbox/bureau.csv", "key": "customer", "dated": "pulled"}
    joined = write_lender(tmp_path / "joined", own, features=FEATURES, joins=[join])
    pulls.to_csv(joined / "inbox/bureau.csv", index=False)
    assert cli("run", joined) == 0

    assert model_id(joined) == model_id(plain)
    expected = table(plain, "scores").set_index("application_id")["points"].to_dict()
    assert len(set(expected.values())) > 10
    assert table(joined, "scores").set_index("application_id")["points"].to_dict() == expected
    model = joined / "models" / model_id(joined)
    for folder in (joined, plain):
        output = tmp_path / "scored.csv"
        assert cli("score", model, folder / "inbox/applications.csv", "-o", output) == 0
        assert pd.read_csv(output).set_index("id")["points"].to_dict() == expected
    assert (
        cli("export", model, "--to", "duckdb", "--table", "by_hand", "-o", tmp_path / "m.sql") == 0
    )
    in_sql = duckdb.sql((tmp_path / "m.sql").read_text()).df()
    assert in_sql.set_index("id")["points"].to_dict() == expected


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setenv("LOANS_URL", f"sqlite:///{tmp_path / 'loans.db'}")
    with closing(sqlite3.connect(tmp_path / "loans.db", isolation_level=None)) as connection:
        applications().to_sql("loans", connection, index=False)
        yield connection


def test_commands_and_schedules_pull_and_the_sensors_runs_do_not(database, finished, tmp_path):
    source = {"database": {"env": "LOANS_URL"}, "query": "select * from loans order by random()"}
    folder = write_lender(tmp_path / "lender", applications=[source])
    (folder / "inbox/applications.csv").unlink()
    assert cli("run", folder) == 0
    assert model_id(folder) == model_id(finished)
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
