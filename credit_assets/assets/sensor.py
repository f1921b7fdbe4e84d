"""The sensor that keeps the warehouse in step with the inbox, the settings and the model."""

import json
import time
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.execution.backfill import BulkActionStatus
from filelock import Timeout

from credit_assets.assets.jobs import refresh_requests
from credit_assets.assets.runs import fail_dead_runs, failure_of
from credit_assets.errors import InputError
from credit_assets.pipeline.run import intake_fingerprint, is_taken_in, open_run
from credit_assets.project.folder import Project

QUIET_SECONDS = 10
FIRST_RETRY_SECONDS = 30
_LONGEST_RETRY_SECONDS = 3600


def define_sensor(folder: Path, jobs: list[Any]) -> dg.SensorDefinition:
    @dg.sensor(
        jobs=[job for job in jobs if job.name in ("read_inbox", "refresh")],
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def inbox_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Once the files have stopped growing, refreshes just the vintages that they touch."""
        memory = json.loads(context.cursor or "{}")
        fail_dead_runs(context.instance, folder)
        try:
            outcome = _next_step(Project.load(folder), context.instance, memory)
        except Timeout:
            outcome = "A run is under way."
        except InputError as error:
            outcome = str(error)
        if isinstance(outcome, str):
            return dg.SensorResult(skip_reason=outcome, cursor=json.dumps(memory))
        return dg.SensorResult(run_requests=outcome, cursor=json.dumps(memory))

    return inbox_sensor


def _next_step(
    project: Project, instance: dg.DagsterInstance, memory: dict[str, Any]
) -> list[dg.RunRequest] | str:
    """The runs to launch, or why there are none."""
    files = intake_fingerprint(project)
    if memory.get("files") != files:
        memory.clear()
        memory.update(files=files, since=time.time())
    if time.time() - memory["since"] < QUIET_SECONDS:
        return "Waiting to be sure that the inbox's files have stopped growing."

    latest = instance.get_runs(dg.RunsFilter(tags={"dagster/sensor_name": "inbox_sensor"}), limit=1)
    if latest and not latest[0].is_finished:
        return "A run is under way."
    if instance.get_backfills(status=BulkActionStatus.REQUESTED, limit=1):
        return "A backfill is under way."

    with open_run(project, wait=False) as run:
        if is_taken_in(project):
            freshness = run.freshness()
            goal, requests = freshness.goal(), refresh_requests(freshness)
        else:  # parsing can outlast a sensor's tick, so a run does it first
            goal, requests = files, [dg.RunRequest(job_name="read_inbox")]
    if memory.get("goal") != goal:
        memory.update(goal=goal, tries=0, next_try=0)
    if not requests:
        return "Everything is up to date."

    # A mistake waits for its mend. Anything else, such as a full disk, is tried ever more rarely.
    failure = failure_of(instance, latest[0].run_id) if memory["tries"] and latest else None
    if isinstance(failure, InputError):
        raise failure
    if time.time() < memory["next_try"]:
        return f"{failure or 'The last run left work undone'}. It will be tried again."
    pause = min(FIRST_RETRY_SECONDS * 2 ** memory["tries"], _LONGEST_RETRY_SECONDS)
    memory.update(tries=memory["tries"] + 1, next_try=time.time() + pause)
    return requests
