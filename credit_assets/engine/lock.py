"""One run at a time holds a project."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from credit_assets.engine.delegation import recall_steps
from credit_assets.progress import Progress
from credit_assets.project.folder import TEMPORARY_SUFFIX, Project
from credit_assets.warehouse.store import Warehouse


@contextmanager
def locked(project: Project, progress: Progress, wait: bool = True) -> Iterator[None]:
    """Without `wait`, a busy project raises `filelock.Timeout`."""
    project.state.mkdir(exist_ok=True)
    lock, warehouse = FileLock(project.state / "run.lock"), Warehouse(project)
    try:
        lock.acquire(timeout=2 if wait else 0)  # the sensor holds it for moments
    except Timeout:
        if not wait:
            raise
        progress("Waiting for another run on this project to finish")
        lock.acquire()
    try:
        recall_steps(project.state)
        warehouse.check_format()
        warehouse.check_contents()
        _sweep_temporary_files(project)
        try:
            yield
        finally:
            warehouse.publish_catalog(progress)
    finally:
        lock.release()


def _sweep_temporary_files(project: Project) -> None:
    """Remove what a stopped run left half-written. Nobody else is writing, as we hold the lock."""
    pattern = f".*{TEMPORARY_SUFFIX}*"
    folders = (project.warehouse, project.models, project.reports)
    for path in [*project.root.glob(pattern), *(p for f in folders for p in f.rglob(pattern))]:
        path.unlink(missing_ok=True)
