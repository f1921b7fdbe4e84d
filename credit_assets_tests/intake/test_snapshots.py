import hashlib
import io
import json
import sqlite3
import traceback
from contextlib import closing

import pandas as pd
import pytest

from credit_assets.errors import InputError
from credit_assets.intake import snapshots
from credit_assets.intake.inbox import inbox_fingerprint, pull_databases
from credit_assets_tests.intake.lender import csv, sound_rows


def query(sql="select * from loans", **keys):
    return {"database": {"env": "LOANS_URL"}, "query": sql, **keys}


@pytest.fixture
def execute(lender, tmp_path, monkeypatch):
    """The lender's applications are 40 rows in SQLite, which arrive in several batches."""
    monkeypatch.setenv("LOANS_URL", f"sqlite:///{tmp_path / 'loans.db'}")
    monkeypatch.setattr(snapshots, "_BATCH_CELLS", 60)
    lender.configure(applications=[query()])
    with closing(sqlite3.connect(tmp_path / "loans.db", isolation_level=None)) as connection:
        pd.read_csv(io.StringIO(csv(*sound_rows()))).to_sql("loans", connection, index=False)
        yield connection.executescript


def pulled(lender):
    pull_databases(lender.project, print, again=True)
    return lender


def kept(lender):
    return {path.name: path.read_bytes() for path in (lender.root / "inbox/.snapshots").iterdir()}


def test_a_query_gives_what_a_file_of_its_rows_does(lender, execute):
    from_database = pulled(lender).rows(), lender.inbox.vintage_digests
    assert not lender.inbox.warnings
    assert (
        lender.configure().put(csv(*sound_rows())).rows(),
        lender.inbox.vintage_digests,
    ) == from_database


def test_a_column_may_change_its_type_from_batch_to_batch(lender, execute):
    sql = """select rowid + 9007199254740992 as id, date, decision, status, 1 as same, 2 as same,
        case when rowid = 40 then 'none' when rowid > 30 then 1.234 when rowid > 20 then 7 end
        as income, iif(home like 'O%', 'a:b', x'00') as home from loans;"""
    lender.configure(applications=[query(sql, values={"income": {"none": 0}}, decimal=",")])
    incomes = [None] * 20 + [7] * 10 + [1.234] * 9 + [0]
    assert pulled(lender).column("income") == {str(2**53 + n): v for n, v in enumerate(incomes, 1)}
    assert set(lender.column("home").values()) == {"a:b"}


def test_the_same_rows_in_any_order_change_nothing_but_one_cell_does(lender, execute):
    lender.configure(applications=[query("select * from loans order by random()")])
    before = inbox_fingerprint(pulled(lender).project)
    assert inbox_fingerprint(pulled(lender).project) == before
    execute("update loans set income = 2 - income where income < 2")  # two cells swap
    assert pulled(lender).column("income")["A000"] == 1.5


def test_only_a_pull_reads_the_database(lender, execute):
    pulled(lender)
    execute("delete from loans where id = 'A000'")
    pull_databases(lender.project, print, again=False)
    assert lender.counts() == {"approved": 40}
    assert pulled(lender).counts() == {"approved": 39}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("drop table loans", "the query failed .no such table: loans"),
        ("update loans set home = cast(x'536d697468ff' as text) where id = 'A035'", "broke off"),
        ("delete from loans where id > 'A005'", "gave 6 rows, and 40 the last time"),
    ],
)
def test_a_failed_or_partial_pull_leaves_every_snapshot_as_it_was(lender, execute, change, said):
    execute("create table people as select id, 1 as age from loans")
    lender.configure(applications=[query()], joins=[query("select * from people", key="id")])
    before = kept(pulled(lender))
    execute(f"update people set age = 2; {change}")
    with pytest.raises(InputError, match=said) as error:
        pulled(lender)
    assert "Smith" not in "".join(traceback.format_exception(error.value))
    assert error.value.__context__ is None
    assert kept(lender) == before


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("", "LOANS_URL is not set"),
        ("ann:hunter2", "the URL can't be used"),
        ("nosuch://ann:hunter2@127.0.0.1/loans", "the URL can't be used"),
        ("sqlite://ann:hunter2@127.0.0.1/loans", "the URL can't be used"),
        ("sqlite+pysqlcipher://:hunter2@/loans", "is not installed"),
    ],
)
def test_a_wrong_url_is_never_quoted(lender, execute, monkeypatch, url, said):
    monkeypatch.setenv("LOANS_URL", url)
    with pytest.raises(InputError, match=said) as error:
        pulled(lender)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("given", ["sqlite://a:hunter2@/x", {"env": "sqlite://a:hunter2@/x"}])
def test_a_url_in_the_settings_is_refused_unquoted(lender, given):
    with pytest.raises(InputError, match=r"env: NAME") as error:
        lender.configure(applications=[query(database=given)]).take()
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("sql", ["delete from loans returning *", "drop table loans"])
def test_a_query_cannot_write(lender, execute, sql):
    with pytest.raises(InputError, match="readonly"):
        pulled(lender.configure(applications=[query(sql)]))
    assert pulled(lender.configure(applications=[query()])).counts() == {"approved": 40}


def test_a_snapshot_outlives_the_next_only_if_a_model_was_trained_on_it(lender, execute):
    (first,) = kept(pulled(lender)).values()
    sha256 = hashlib.sha256(first).hexdigest()
    (lender.root / "models/abc").mkdir(parents=True)
    (lender.root / "models/abc/training.json").write_text(json.dumps({"files": {"x": sha256}}))
    execute("update loans set income = 1")
    pulled(lender)
    pulled(lender.configure(applications=[query("select * from loans where 1")]))
    assert len(kept(lender)) == 2
    assert kept(lender)[f"{sha256}.parquet"] == first


def test_a_damaged_snapshot_is_replaced(lender, execute):
    (name,) = kept(pulled(lender))
    (lender.root / "inbox/.snapshots" / name).write_bytes(b"PAR1")
    assert pulled(lender).counts() == {"approved": 40}
