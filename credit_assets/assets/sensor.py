"""The sensor that keeps the warehouse in step with the inbox, the settings and the model."""

import json
import time
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import Timeout

from credit_assets.assets.jobs import JOBS, refresh_requests
from credit_assets.assets.partitions import partitions_of
from credit_assets.assets.runs import fail_dead_runs, failure_of, project_tag
from credit_assets.engine.freshness import Freshness, Key
from credit_assets.engine.lock import locked
from credit_assets.engine.run import Run, start_run
from credit_assets.errors import InputError
from credit_assets.intake.inbox import inbox_fingerprint, is_taken_in
from credit_assets.models.registry import Registry
from credit_assets.pipeline import STAGES
from credit_assets.project.folder import Project
from credit_assets.project.settings import short_hash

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
    taken_in = Registry(project).as_taken_in()
    files = inbox_fingerprint(taken_in)
    if memory.get("files") != files:
        memory.clear()
        memory.update(files=files, since=time.time())
    if time.time() - memory["since"] < QUIET_SECONDS:
        return "Waiting to be sure that the inbox's files have stopped growing."

    ours = {"dagster/sensor_name": "inbox_sensor", **project_tag(project.root)}
    latest = instance.get_runs(dg.RunsFilter(tags=ours), limit=1)
    if latest and not latest[0].is_finished:
        return "A run is under way."
    if _is_backfilling(instance):
        return "A backfill is under way."

    failed: dict[str, list[Key]] = {}
    with locked(project, _silent, wait=False):
        if is_taken_in(taken_in):
            run = start_run(project, STAGES, _silent)
            freshness, failed = Freshness(run), _shown_as_failed(instance, run)
            work = freshness.to_refresh()
            # A failure shows until a run confirms the asset, even when nothing is left to build.
            for name in [name for name in failed if run.stages[name].refreshed]:
                if keys := [key for key in failed.pop(name) if freshness.wanted(name, key)]:
                    work[name] = [*work.get(name, []), *keys]
            requests = refresh_requests(work, project.settings)
            # A mended model or setting may change no stamp, and yet let the same work succeed.
            stats = {path: path.stat() for path in sorted(project.models.rglob("*"))}
            models = [(path, each.st_mtime_ns, each.st_ctime_ns) for path, each in stats.items()]
            stamps = [freshness.wanted(name, key) for name in work for key in work[name]]
            goal = short_hash(sorted(set(map(str, stamps))), models, project.settings_text)
        else:  # parsing can outlast a sensor's tick, so a run does it first
            goal, requests = files, [dg.RunRequest(job_name="read_inbox")]
    if memory.get("goal") != goal:
        memory.update(goal=goal, tries=0, next_try=0)
    if not requests:
        again = f" The last attempt at {', '.join(failed)} failed: launch it again." * bool(failed)
        return f"Everything{' that a refresh builds' * bool(failed)} is up to date.{again}"

    # A mistake waits for its mend. Anything else, such as a full disk, is tried ever more rarely.
    failure = failure_of(instance, latest[0].run_id) if memory["tries"] and latest else None
    if isinstance(failure, InputError):
        raise failure
    if time.time() < memory["next_try"]:
        return f"{failure or 'The last run left work undone'}. It will be tried again."
    pause = min(FIRST_RETRY_SECONDS * 2 ** memory["tries"], _LONGEST_RETRY_SECONDS)
    memory.update(tries=memory["tries"] + 1, next_try=time.time() + pause)
    return requests


def _is_backfilling(instance: dg.DagsterInstance) -> bool:
    ours = {dg.AssetKey(stage.name) for stage in STAGES}
    return any(
        backfill.status.name == "REQUESTED"
        and (backfill.job_name in JOBS or ours.intersection(backfill.asset_selection or ()))
        for backfill in instance.get_backfills(limit=50)
    )


def _shown_as_failed(instance: dg.DagsterInstance, run: Run) -> dict[str, list[Key]]:
    failed: dict[str, list[Key]] = {}
    for record in instance.get_asset_records([dg.AssetKey(name) for name in run.stages]):
        entry = record.asset_entry
        name, built = entry.asset_key.path[0], entry.last_materialization
        if partitions := partitions_of(run.stages[name], run.project.settings):
            keys = [str(key) for key in run.keys(name)]
            shown = instance.get_status_by_partition(entry.asset_key, keys, partitions) or {}
            failed[name] = [
                key for key, status in shown.items() if status and status.name == "FAILED"
            ]
        elif entry.last_run_id and entry.last_run_id != (built and built.run_id):
            attempt = instance.get_run_by_id(entry.last_run_id)
            failed[name] = [None] * bool(attempt and attempt.status == dg.DagsterRunStatus.FAILURE)
    return {name: keys for name, keys in failed.items() if keys}


def _silent(_: str) -> None:
    """A tick has nobody to report its progress to."""
