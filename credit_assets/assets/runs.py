"""Dagster's runs as seen from outside: which are still alive, and why one failed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from credit_assets.engine.run import Run, open_run
from credit_assets.errors import InputError
from credit_assets.intake.inbox import pull_databases
from credit_assets.pipeline import STAGES
from credit_assets.progress import Progress
from credit_assets.project.folder import Project
from credit_assets.project.settings import short_hash

FROM_COMMAND_LINE = {"credit_assets/launched_by": "command_line"}
# How long a live run can be silent before it takes its lock, or after it lets go.
_LONGEST_SILENCE = {
    dg.DagsterRunStatus.NOT_STARTED: 300,
    dg.DagsterRunStatus.STARTING: 300,
    dg.DagsterRunStatus.STARTED: 30,
    dg.DagsterRunStatus.CANCELING: 30,
}


def project_tag(folder: Path) -> dict[str, str]:
    """Marks the runs of this project's jobs, among those of a shared deployment."""
    return {"credit_assets/project": short_hash(folder.resolve())}


@contextmanager
def hold_project(
    folder: Path, run_id: str, progress: Progress, pull: bool = False
) -> Iterator[Run]:
    """Open the project for a run, which shows as alive while it waits for its turn and works."""
    project = Project.load(folder)
    with _sign_of_life(folder, run_id):
        pull_databases(project, progress, again=pull)
        with open_run(project, STAGES, progress) as run:
            yield run


def pulls(run: dg.DagsterRun) -> bool:
    """Whether it asks the databases for their rows again. A command has done so by itself."""
    launchers = {*FROM_COMMAND_LINE, "dagster/sensor_name", "dagster/backfill"}
    return run.job_name in ("refresh", "retrain", "run_all") and launchers.isdisjoint(run.tags)


def fail_dead_runs(
    instance: dg.DagsterInstance, folder: Path, holding_project: bool = False
) -> None:
    """Mark this project's killed runs as failed, or they would hold up the queue for ever."""
    for record in instance.get_run_records(dg.RunsFilter(statuses=list(_LONGEST_SILENCE))):
        run = record.dagster_run
        # Any other run is ours only if it died while it held the project.
        if not (
            project_tag(folder).items() <= run.tags.items() or _alive(folder, run.run_id).exists()
        ):
            continue
        events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        heard = events[0].timestamp if events else record.update_timestamp.timestamp()
        silent = time.time() - heard > _LONGEST_SILENCE[run.status]
        # A command holds the project from before its run begins until after it ends.
        if silent or (holding_project and FROM_COMMAND_LINE.items() <= run.tags.items()):
            try:
                with _sign_of_life(folder, run.run_id, blocking=False):
                    instance.report_run_failed(run, "The process that ran it was stopped.")
            except Timeout:
                continue


def failure_of(instance: dg.DagsterInstance, run_id: str) -> InputError | OSError | None:
    """What stopped a run that another process carried out: a user's mistake, or its root cause."""
    failures = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
    for entry in instance.all_logs(run_id, of_type=failures):
        error = getattr(entry.get_dagster_event().event_specific_data, "error", None)
        while error and error.cause and error.cls_name != InputError.__name__:
            error = error.cause
        if error is None:
            return OSError(f"Run {run_id} failed: {entry.message}")
        if error.cls_name == InputError.__name__:
            return InputError(error.message.partition(": ")[2].strip())
        return OSError(f"Run {run_id} failed: {error.message.strip().rstrip('.')}")
    return None


def _alive(folder: Path, run_id: str) -> Path:
    return folder / ".state" / "alive" / f"{run_id}.lock"


@contextmanager
def _sign_of_life(folder: Path, run_id: str, blocking: bool = True) -> Iterator[None]:
    """A lock, since the system lets go of it however its process ends."""
    path = _alive(folder, run_id)
    with FileLock(path, blocking=blocking):
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
