import duckdb
import pandas as pd
import pytest

from credit_assets.errors import InputError
from credit_assets.project.folder import Project
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Staged
from credit_assets_tests.lenders import write_settings


@pytest.fixture
def warehouse(tmp_path):
    folder = tmp_path / "year=2024 [it's]"
    folder.mkdir()
    write_settings(folder)
    return Warehouse(Project.load(folder))


def test_rows_notes_and_stamp_come_back(warehouse):
    rows = pd.DataFrame(
        {"vintage": pd.to_datetime(["2024-01-01"]), "id": ["00123"], "rate": [float("nan")]}
    )
    warehouse["t"].write(Staged(rows, {"messages": ["好"]}), stamp="abc")
    assert warehouse["t"].notes() == {"messages": ["好"]}
    assert warehouse["t"].stamp() == "abc"
    warehouse.publish_catalog(print)
    with duckdb.connect(warehouse.project.catalog, read_only=True) as connection:
        described = connection.sql("SELECT typeof(vintage), id, rate IS NULL FROM t").df()
    assert described.iloc[0].tolist() == ["DATE", "00123", True]


def test_the_catalog_unites_partitions_by_name_and_keeps_fractions(warehouse):
    warehouse["t"].write(pd.DataFrame({"a": [1], "b": ["x"]}), "1")
    warehouse["t"].write(pd.DataFrame({"b": ["y"], "a": [0.37]}), "2")
    warehouse.publish_catalog(print)
    with duckdb.connect(warehouse.project.catalog, read_only=True) as connection:
        assert connection.sql("FROM t ORDER BY b").fetchall() == [(1, "x"), (0.37, "y")]


def test_a_failed_write_leaves_the_old_partition(warehouse):
    def fail_halfway(path):
        path.write_bytes(b"PAR1")
        raise OSError("No space left on device")

    table = warehouse["t"]
    table.write(pd.DataFrame({"a": [1]}), stamp="old")
    with pytest.raises(OSError, match="No space"):
        table.write(fail_halfway, stamp="new")
    assert (table.frame().a.tolist(), table.stamp()) == ([1], "old")
    assert len(list(table.folder.iterdir())) == 3


def test_a_truncated_file_loses_its_stamp_and_is_named(warehouse):
    table = warehouse["t"]
    table.write(pd.DataFrame({"a": [1]}), stamp="whole")
    table.path().write_bytes(table.path().read_bytes()[:-9])
    assert table.stamp() is None
    with pytest.raises(InputError, match=r"all\.parquet is damaged"):
        table.frame()
