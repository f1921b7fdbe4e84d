"""Real processes for the system tests: started on free loopback ports, and always stopped."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
COMMAND = BIN / "credit-assets"
PATIENCE = 600


def wait_for(condition, what, seconds=PATIENCE, pause=0.5):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(pause)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def environment(**extra):
    """A new user's: whatever would configure Dagster or Python is left out."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("DAGSTER_", "CREDIT_ASSETS_", "CELERY_", "PYTHON"))
    }
    return kept | {"DAGSTER_DISABLE_TELEMETRY": "1"} | extra


def finish(*command, **options):
    options = {"env": environment(), "timeout": PATIENCE} | options
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def succeed(*command, **options):
    done = finish(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def kill(process):
    """SIGKILL for a process that `started` made, and for all its children."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def started(*command, log, **options):
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **{"env": environment()} | options,
        )
    try:
        yield process
    except BaseException:
        print(f"--- {log}\n{log.read_text(errors='replace')[-6000:]}")
        raise
    finally:
        kill(process)


@contextmanager
def postgres(logs):
    """A new server's URL."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    port = free_port()
    with tempfile.TemporaryDirectory() as data:
        options = {"cwd": data}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(data, "nobody")
            options["user"] = "nobody"
        succeed(programs / "initdb", data, "-U", "dagster", "-A", "trust", "-E", "UTF8", **options)
        server = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with started(*server, log=logs / "postgres.log", **options) as process:
            ready = (programs / "pg_isready", "-h", "127.0.0.1", "-p", port)
            wait_for(lambda: finish(*ready).returncode == 0, "PostgreSQL")
            yield f"postgresql+psycopg2://dagster@127.0.0.1:{port}/postgres"
            succeed(programs / "pg_ctl", "stop", "-D", data, "-m", "immediate", **options)
            process.wait(PATIENCE)


class Ui:
    """Dagster's web server, through the GraphQL that its pages use."""

    def __init__(self, process, port):
        self.process, self.port, self.url = process, port, f"http://127.0.0.1:{port}"
        self._session = requests.Session()
        self._session.trust_env = False

    def ask(self, query, **variables):
        body = {"query": query, "variables": variables}
        answer = self._session.post(f"{self.url}/graphql", json=body, timeout=PATIENCE).json()
        assert "errors" not in answer, answer
        return next(iter(answer["data"].values()))

    def answers(self):
        try:
            return bool(self.ask("{ version }"))
        except requests.ConnectionError:
            return False

    def assets(self):
        fields = """assetKey { path } description groupName staleStatus opVersion
            partitionStats { numMaterialized numPartitions }
            assetMaterializations(limit: 1) { metadataEntries { label } }"""
        nodes = self.ask(f"{{ assetNodes {{ {fields} }} }}")
        return {node["assetKey"]["path"][0]: node for node in nodes}

    def stale(self):
        return {name for name, node in self.assets().items() if node["staleStatus"] == "STALE"}

    def runs(self, **tags):
        """Oldest first. A tag's name is given without its `dagster/`."""
        found = self.ask(
            """query($tags: [ExecutionTag!]) { runsOrError(filter: {tags: $tags}) {
                ... on Runs { results { id jobName status tags { key value } } } } }""",
            tags=[{"key": f"dagster/{name}", "value": value} for name, value in tags.items()],
        )
        return found["results"][::-1]

    def sensor_says(self):
        sensor = self.ask(
            """{ sensorOrError(sensorSelector: {sensorName: "inbox_sensor",
                repositoryName: "__repository__", repositoryLocationName: "credit_assets"}) {
                ... on Sensor { sensorState {
                    ticks(limit: 1, statuses: [SKIPPED, SUCCESS, FAILURE]) { skipReason } } } } }"""
        )
        ticks = sensor.get("sensorState", {}).get("ticks")
        return (ticks and ticks[0]["skipReason"]) or ""

    def wait_until_up_to_date(self):
        wait_for(lambda: "up to date" in self.sensor_says(), "the sensor to come to rest")

    def launch(self, job, tags):
        launched = self.ask(
            """mutation($run: ExecutionParams!) { launchRun(executionParams: $run) {
                __typename ... on LaunchRunSuccess { run { id } } } }""",
            run={
                "selector": {
                    "repositoryLocationName": "credit_assets",
                    "repositoryName": "__repository__",
                    "jobName": job,
                },
                "executionMetadata": {"tags": [{"key": k, "value": v} for k, v in tags.items()]},
            },
        )
        assert "run" in launched, launched
        return launched["run"]["id"]

    def status(self, run_id):
        (status,) = [run["status"] for run in self.runs() if run["id"] == run_id]
        return status

    def outcome(self, run_id):
        wait_for(lambda: self.status(run_id) in ("SUCCESS", "FAILURE"), f"run {run_id}")
        return self.status(run_id)

    def backfill(self, assets=None, job=None, **parameters):
        if assets:
            parameters["assetSelection"] = [{"path": [name]} for name in assets]
        if job:
            repository = {
                "repositoryName": "__repository__",
                "repositoryLocationName": "credit_assets",
            }
            parameters["selector"] = {
                "partitionSetName": f"{job}_partition_set",
                "repositorySelector": repository,
            }
        launched = self.ask(
            """mutation($backfill: LaunchBackfillParams!) {
                launchPartitionBackfill(backfillParams: $backfill) {
                    ... on LaunchBackfillSuccess { backfillId } ... on Error { message } } }""",
            backfill=parameters,
        )
        assert "backfillId" in launched, launched
        return launched["backfillId"]

    def backfills(self):
        found = self.ask(
            "{ partitionBackfillsOrError { ... on PartitionBackfills { results { id status } } } }"
        )
        return {backfill["id"]: backfill["status"] for backfill in found["results"]}

    def wait_for_backfill(self, backfill):
        wait_for(lambda: self.backfills()[backfill] != "REQUESTED", f"backfill {backfill}", pause=2)
        assert self.backfills()[backfill] == "COMPLETED_SUCCESS", self.runs(backfill=backfill)


@contextmanager
def serving(*command, log, **options):
    port = free_port()
    with started(*command, "--port", port, log=log, **options) as process:
        ui = Ui(process, port)
        wait_for(lambda: process.poll() is not None or ui.answers(), "the web server")
        assert process.poll() is None
        wait_for(ui.assets, "the definitions")
        yield ui


def project_ui(folder, command=COMMAND):
    """Started as a shell starts a background job, with SIGINT ignored."""
    shell = ("sh", "-c", 'trap "" INT; exec "$@"', "sh")
    return serving(*shell, command, "ui", folder, log=folder.parent / "ui.log", cwd=folder.parent)
