"""Two Celery workers, with a Redis and a PostgreSQL of their own, against the embedded run."""

import shutil
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import dagster as dg
import pytest
import yaml

from credit_assets.assets.instance import dagster_home
from credit_assets.project.folder import Project
from credit_assets_tests.assets.changes import add_march_correction
from credit_assets_tests.lenders import assert_same_tables, cli, write_lender, write_settings
from credit_assets_tests.system.processes import (
    COMMAND,
    PATIENCE,
    finish,
    free_port,
    kill,
    postgres,
    project_ui,
    started,
    succeed,
    wait_for,
)

pytestmark = pytest.mark.system


@pytest.fixture
def postgres_url(tmp_path):
    with postgres(tmp_path) as url:
        yield url


@pytest.fixture
def redis_url(tmp_path):
    port = free_port()
    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with started(*server, log=tmp_path / "redis.log", cwd=tmp_path):
        wait_for(lambda: "PONG" in finish("redis-cli", "-p", port, "ping").stdout, "Redis")
        yield f"redis://127.0.0.1:{port}/0"


@pytest.fixture
def project(tmp_path, postgres_url, redis_url):
    folder = write_lender(tmp_path / "shared")
    config = {
        "storage": {"postgres": {"postgres_url": postgres_url}},
        "celery": {"broker": redis_url, "chunks": 2, "retry_after_seconds": 30},
    }
    (folder / "dagster.yaml").write_text(yaml.safe_dump(config))
    return folder


@pytest.fixture
def instance(project):
    with dg.DagsterInstance.from_config(str(dagster_home(Project.load(project)))) as opened:
        yield opened


@pytest.fixture
def workers(project, instance):
    with ExitStack() as stack:
        logs = [project.parent / f"worker{number}.log" for number in (1, 2)]
        processes = [
            stack.enter_context(started(COMMAND, "worker", project, log=log)) for log in logs
        ]
        wait_for(lambda: all("ready" in log.read_text() for log in logs), "the workers")
        yield {process.pid: process for process in processes}


def deliveries(instance, step):
    """The id of the worker that took it, each time that a step whose name holds `step` began."""
    return [
        int(worker.value.split("@")[0].removeprefix("worker-"))
        for run in instance.get_runs()
        for entry in instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ENGINE_EVENT)
        if (worker := entry.dagster_event.engine_event_data.metadata.get("Celery worker"))
        and step in entry.step_key
    ]


def test_two_workers_give_the_embedded_tables_though_one_is_killed(
    project, instance, workers, trained
):
    succeed(COMMAND, "run", project)
    assert_same_tables(project, trained)
    assert set(deliveries(instance, "_of_2")) == set(workers)
    assert len(instance.get_materialized_partitions(dg.AssetKey("scores"))) == 6

    # Each worker takes half of the seeds, and one dies in the middle of them.
    for folder in (project, trained):
        write_settings(folder, seed_scan={"count": 120})
    seeds = project / "warehouse" / "seed_scan"
    with started(COMMAND, "scan", project, log=project.parent / "scan.log") as scan:
        (victim,) = wait_for(lambda: deliveries(instance, "seed_scan_2_of_2"), "the second share")
        wait_for((seeds / "3001.parquet").exists, "its first seed", pause=0.01)
        kill(workers[victim])
        assert not (seeds / "3119.parquet").exists()
        assert wait_for(lambda: deliveries(instance, "seed_scan_1_of_2"), "the first") != [victim]
        assert scan.wait(PATIENCE) == 0
    assert deliveries(instance, "seed_scan_2_of_2")[-1] != victim
    assert cli("scan", trained) == 0
    assert_same_tables(project, trained, ["seed_scan", "seed_summary"])


DYING_WORKER = """
import os, signal
from credit_assets import cli
from credit_assets.intake import schemas
schemas._rules = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
cli.entry_point()
"""


def test_a_step_that_always_dies_fails_its_run_and_frees_the_project(project, instance, finished):
    config = yaml.safe_load((project / "dagster.yaml").read_text())
    url = urlsplit(config["storage"]["postgres"].pop("postgres_url"))
    parts = {"username": url.username, "password": "", "hostname": url.hostname, "port": url.port}
    config["storage"]["postgres"]["postgres_db"] = parts | {"db_name": "postgres"}
    config["celery"]["chunks"] = 1
    (project / "dagster.yaml").write_text(yaml.safe_dump(config))
    worker = (sys.executable, "-c", DYING_WORKER, "worker", project)
    with started(*worker, log=project.parent / "worker.log"):
        done = finish(COMMAND, "run", project)
    assert done.returncode == 1
    assert "was started 3 times and never finished" in done.stderr.splitlines()[-1]
    (project / "dagster.yaml").unlink()
    assert cli("run", project) == 0
    assert_same_tables(project, finished)


def test_the_sensors_runs_go_to_the_workers(project, instance, workers, tmp_path):
    add_march_correction(project)
    embedded = shutil.copytree(project, tmp_path / "embedded")
    (embedded / "dagster.yaml").unlink()
    assert cli("refresh", embedded) == 0
    with project_ui(project) as ui:
        ui.wait_until_up_to_date()
        assert [run["status"] for run in ui.runs()] == ["SUCCESS", "SUCCESS"]
    assert deliveries(instance, "approved_applications_2_of_2")
    assert_same_tables(project, embedded, ["approved_applications", "loan_outcomes"])
