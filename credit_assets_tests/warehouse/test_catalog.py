import os
import shutil
import subprocess
import sys

import duckdb
import pandas as pd
import pytest

from credit_assets.project.folder import Project
from credit_assets.warehouse import catalog
from credit_assets.warehouse.store import Warehouse
from credit_assets_tests.lenders import query, write_settings

ANALYST = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1])
for statement in sys.stdin:
    print(connection.execute(statement).fetchall(), flush=True)
"""


@pytest.fixture
def warehouse(tmp_path):
    write_settings(tmp_path)
    made = Warehouse(Project.load(tmp_path))
    made["first"].write(pd.DataFrame({"a": [1]}))
    made.publish_catalog(print)
    return made


def test_an_analyst_who_writes_during_a_change_loses_nothing(warehouse, tmp_path):
    command, told = [sys.executable, "-c", ANALYST, warehouse.project.catalog], []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as analyst:
        for name in ("earlier", "later"):
            print(f"CREATE TABLE {name} AS SELECT 1", file=analyst.stdin, flush=True)
            analyst.stdout.readline()
            shutil.rmtree(tmp_path / ".state")
            warehouse["second"].write(pd.DataFrame({"b": [2]}))
            warehouse.publish_catalog(told.append)
    assert "open in another program" in told[0]
    warehouse.publish_catalog(print)
    assert set(query(tmp_path, "SHOW TABLES").name) == {"first", "second", "earlier", "later"}


def test_an_unreadable_catalog_is_kept(warehouse, tmp_path):
    warehouse.project.catalog.write_bytes(b"precious")
    warehouse.publish_catalog(print)
    assert [path.read_bytes() for path in tmp_path.glob("*.unreadable-*")] == [b"precious"]
    assert len(query(tmp_path, "FROM first")) == 1


def test_windows_words_for_an_open_file_are_not_taken_for_damage(warehouse, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise duckdb.IOException("Cannot open file: it is being used by another process.")

    monkeypatch.setattr(duckdb, "connect", refuse)
    assert not catalog.publish(warehouse.project, ["first"], False, print)
    assert not list(tmp_path.glob("*.unreadable-*"))


def test_files_that_macos_leaves_are_passed_over(warehouse, tmp_path):
    (warehouse["first"].folder / "._all.parquet").write_bytes(b"resource fork")
    assert len(warehouse["first"].frame()) == len(query(tmp_path, "FROM first")) == 1


def test_a_history_is_flushed_before_it_is_renamed(warehouse, monkeypatch):
    history, seen = warehouse["forecast_history"], []
    monkeypatch.setattr(os, "fsync", lambda _: seen.append(history.exists()))
    history.write(pd.DataFrame({"a": [1]}))
    assert seen == [False, True]
