import os
import shutil

import duckdb
import pytest

from credit_assets_tests.assets.changes import add_march_correction
from credit_assets_tests.lenders import assert_same_tables, cli, stored_files, table


def overwrite_middle(path):
    """Damage that leaves the size, the footer and the time as they were."""
    status, content = path.stat(), bytearray(path.read_bytes())
    content[100:108] = b"\xaa" * 8
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-500])


@pytest.mark.parametrize("damage", [overwrite_middle, cut_short])
def test_a_damaged_table_is_refused_by_name(trained, finished, capsys, damage):
    assert cli("refresh", trained) == 0
    path = trained / "warehouse" / "scores" / "2024-03-01.parquet"
    damage(path)
    before = stored_files(trained)
    assert cli("refresh", trained) == 2
    assert f"{path} is damaged" in capsys.readouterr().err
    assert stored_files(trained) == before
    path.unlink()
    assert cli("refresh", trained) == 0
    assert_same_tables(trained, finished, ["scores"])


@pytest.mark.parametrize("content", [b"", b"not a database"])
def test_a_damaged_catalog_is_made_again(trained, finished, content):
    assert cli("refresh", trained) == 0
    (trained / "warehouse.duckdb").write_bytes(content)
    assert cli("refresh", trained) == 0
    assert_same_tables(trained, finished, ["scores"])


def test_a_damaged_run_history_is_named(trained, capsys):
    (trained / ".state" / "dagster" / "history" / "runs.db").write_bytes(b"damaged" * 999)
    add_march_correction(trained)
    assert cli("refresh", trained) == 1
    assert ".state/dagster" in capsys.readouterr().err
    shutil.rmtree(trained / ".state" / "dagster")
    assert cli("refresh", trained) == 0


def test_a_copy_keeps_an_analysts_table_and_leaves_the_original_alone(trained, finished, tmp_path):
    assert cli("refresh", trained) == 0
    with duckdb.connect(trained / "warehouse.duckdb") as connection:
        connection.execute("CREATE TABLE mine AS SELECT 42 AS answer")
    copy, before = shutil.copytree(trained, tmp_path / "copy"), stored_files(trained)
    add_march_correction(copy)
    assert cli("refresh", copy) == 0
    assert not table(copy, "scores").equals(table(finished, "scores"))
    assert table(copy, "mine").answer.tolist() == [42]
    assert stored_files(trained) == before
