"""The sensor that keeps the warehouse in step with the inbox, the settings and the model."""

import json
import time
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import Timeout

from credit_assets.assets.jobs import refresh_requests
from credit_assets.errors import InputError
from credit_assets.pipeline.run import intake_fingerprint, is_taken_in, open_run
from credit_assets.project.folder import Project
from credit_assets.project.settings import short_hash

QUIET_SECONDS = 10


def define_sensor(folder: Path, jobs: list[Any]) -> dg.SensorDefinition:
    @dg.sensor(
        jobs=[job for job in jobs if job.name in ("read_inbox", "refresh")],
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def inbox_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Once the files have stopped growing, refreshes just the vintages that they touch."""
        memory = json.loads(context.cursor or "{}")
        try:
            outcome = _next_step(Project.load(folder), memory)
        except Timeout:
            outcome = "A run is under way."
        except InputError as error:
            outcome = str(error)
        if isinstance(outcome, str):
            return dg.SensorResult(skip_reason=outcome, cursor=json.dumps(memory))
        return dg.SensorResult(run_requests=outcome, cursor=json.dumps(memory))

    return inbox_sensor


def _next_step(project: Project, memory: dict[str, Any]) -> list[dg.RunRequest] | str:
    """The runs to launch, or why there are none. Each is asked for once, even if it fails."""
    files = intake_fingerprint(project)
    if memory.get("files") != files:
        memory.clear()
        memory.update(files=files, since=time.time())
    if time.time() - memory["since"] < QUIET_SECONDS:
        return "The inbox has changed. Waiting for its files to stop growing."

    # Parsing can outlast a sensor's tick, so a run does it first.
    if not is_taken_in(project):
        if memory.get("parsing"):
            return "Waiting for the read_inbox run. If it failed, its log says what to mend."
        memory["parsing"] = True
        return [dg.RunRequest(job_name="read_inbox")]

    with open_run(project, wait=False) as run:
        freshness = run.freshness()
        goal = short_hash(project.settings.digest(), freshness.goal())
        requests = refresh_requests(freshness)
    if not requests:
        memory.pop("goal", None)
        return "Everything is up to date."
    if memory.get("goal") == goal:
        return "Waiting for the refresh. If it failed, its log says what to mend."
    memory["goal"] = goal
    return requests
