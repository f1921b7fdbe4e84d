"""Whatever stops a run, nothing is lost or mixed, and the next run gives a clean run's tables."""

import random
import resource
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import duckdb
import pandas as pd
import pytest

from credit_assets_tests.lenders import (
    RESULT_TABLES,
    SETTINGS,
    applications,
    assert_same_tables,
    cli,
    model_id,
    model_log,
    query,
    run_lender,
    table,
    write_lender,
    write_settings,
)
from credit_assets_tests.system.processes import (
    COMMAND,
    PATIENCE,
    finish,
    kill,
    started,
    succeed,
    wait_for,
)

pytestmark = pytest.mark.system

OTHER_ROWS = applications(seed=7)


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """A clean run on other applications, which gives another model and other partitions."""
    return run_lender(tmp_path_factory.mktemp("other"), OTHER_ROWS)


def partitions(folder):
    return {
        (name, path.name): pd.read_parquet(path)
        for name in RESULT_TABLES
        for path in (folder / "warehouse" / name).glob("*.parquet")
    }


def assert_recovers(folder, old, new):
    """`folder` held `old`'s results, and was stopped on its way to `new`'s."""
    before, after, now = partitions(old), partitions(new), partitions(folder)
    assert now.keys() == before.keys()
    for key, rows in now.items():
        assert rows.equals(before[key]) or rows.equals(after[key]), key
    assert cli("run", folder) == 0
    assert_same_tables(folder, new)
    models = [model_id(old), model_id(new)]
    assert [entry["model_id"] for entry in model_log(folder, "promotions")] == models
    assert set(table(folder, "forecast_history").model_id) == set(models)
    assert not list((folder / "warehouse").rglob("*.partial*"))


def running(folder):
    return started(COMMAND, "run", folder, log=folder.with_suffix(".log"))


@pytest.mark.parametrize("moment", range(20))
def test_a_killed_run(trained, finished, other, moment):
    """The moments are spread by the run's own progress, so that they hold on any machine."""
    write_lender(trained, OTHER_ROWS)
    log = trained.with_suffix(".log")
    with running(trained) as process:
        lines = 1 + moment * 25 // 19
        wait_for(lambda: log.read_text().count("\n") >= lines, "progress", pause=0.002)
        time.sleep(random.Random(moment).uniform(0, 0.03))
        kill(process)
    assert_recovers(trained, finished, other)


@pytest.mark.parametrize(
    "sign", ["history/runs.db", "history/runs/index.db", "schedules/schedules.db"]
)
def test_a_kill_while_dagster_creates_its_databases(tmp_path, finished, sign):
    folder = write_lender(tmp_path / "new")
    with running(folder) as process:
        wait_for((folder / ".state" / "dagster" / sign).exists, sign, pause=0.001)
        kill(process)
    assert cli("run", folder) == 0
    assert_same_tables(folder, finished)


@pytest.mark.parametrize("moment", ["Reading", "Building training_set", "Building scores"])
def test_sigterm_stops_a_run_with_one_plain_line(trained, finished, other, moment):
    write_lender(trained, OTHER_ROWS)
    log = trained.with_suffix(".log")
    with running(trained) as process:
        wait_for(lambda: moment in log.read_text(), moment, pause=0.002)
        process.terminate()
        assert process.wait(PATIENCE) == 130
    assert "Traceback" not in log.read_text()
    assert_recovers(trained, finished, other)


def assert_plain_failure(done):
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    assert "disk" in done.stderr.splitlines()[-1]


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if finish("mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk).returncode:
        pytest.skip("this user may not mount a small disk")
    yield disk
    succeed("umount", "--lazy", disk)


@pytest.mark.parametrize("free_kb", [0, 300, 1200])
def test_a_full_disk(small_disk, finished, other, free_kb):
    folder = write_lender(shutil.copytree(finished, small_disk / "project"), OTHER_ROWS)
    filler = small_disk / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - free_kb * 1024))
    assert_plain_failure(finish(COMMAND, "run", folder))
    filler.unlink()
    assert_recovers(folder, finished, other)


def test_a_limit_on_file_size(trained, finished, other):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    write_lender(trained, OTHER_ROWS)
    assert_plain_failure(finish(COMMAND, "run", trained, preexec_fn=limit))
    assert_recovers(trained, finished, other)


def test_commands_that_overlap_take_turns(tmp_path, finished):
    folder = write_lender(tmp_path / "new")
    with ExitStack() as stack:
        processes = [
            stack.enter_context(started(COMMAND, name, folder, log=tmp_path / f"{name}.log"))
            for name in ("run", "refresh", "run")
        ]
        assert [process.wait(PATIENCE) for process in processes] == [0, 0, 0]
    assert_same_tables(folder, finished)
    assert len(model_log(folder, "promotions")) == 1


ANALYST = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1])
for statement in sys.stdin:
    print(connection.execute(statement).fetchall(), flush=True)
"""


def test_an_analyst_at_work_while_a_feature_comes_and_goes(trained, finished):
    assert cli("refresh", trained) == 0
    command = [sys.executable, "-c", ANALYST, trained / "warehouse.duckdb"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as analyst:

        def ask(statement):
            print(statement, file=analyst.stdin, flush=True)
            return analyst.stdout.readline().strip()

        ask("CREATE TABLE mine AS SELECT 42 AS answer")
        features = SETTINGS["features"] | {"customer": "number"}
        # A column that a saved model reads would stay, so the model must leave this noise out.
        write_settings(trained, features=features, scorecard={"max_p_value": 1e-4})
        assert cli("run", trained) == 0
        assert ask("SELECT count(*) FROM scores") == "[(3000,)]"
        ask("CREATE TABLE later AS SELECT 1 AS one")
        write_settings(trained)
        assert cli("run", trained) == 0
    assert cli("refresh", trained) == 0
    assert_same_tables(trained, finished)
    assert query(trained, "FROM later").one.tolist() == [1]
    assert query(trained, "FROM mine").answer.tolist() == [42]
    with pytest.raises(duckdb.BinderException):
        query(trained, "SELECT customer FROM approved_applications")
