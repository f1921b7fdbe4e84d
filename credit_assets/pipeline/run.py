"""One run's hold on a project: the lock, one view of the inbox, and tables loaded once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from credit_assets.errors import InputError
from credit_assets.intake.inbox import SECTIONS as INBOX_SECTIONS
from credit_assets.intake.inbox import Inbox, inbox_fingerprint, take_inbox
from credit_assets.pipeline.freshness import Freshness
from credit_assets.pipeline.lending import recall_steps
from credit_assets.pipeline.lineage import TRAINING_SECTIONS, Stage, lineage
from credit_assets.pipeline.registry import Registry
from credit_assets.project.folder import TEMPORARY_SUFFIX, Project, write_text
from credit_assets.project.settings import Settings, short_hash
from credit_assets.warehouse.sql_models import SqlModel, sql_models
from credit_assets.warehouse.store import Warehouse

if TYPE_CHECKING:
    import pandas as pd

    from credit_assets.pipeline.model import Model

Progress = Callable[[str], None]

_open_run: ContextVar["ProjectRun | None"] = ContextVar("open_run", default=None)


@dataclass
class ProjectRun:
    project: Project
    progress: Progress

    @property
    def settings(self) -> Settings:
        return self.project.settings

    @property
    def warehouse(self) -> Warehouse:
        return Warehouse(self.project)

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.project)

    @cached_property
    def sql_models(self) -> dict[str, SqlModel]:
        return sql_models(self.project)

    @cached_property
    def stages(self) -> dict[str, Stage]:
        return lineage(self.settings, self.sql_models)

    @cached_property
    def inbox(self) -> Inbox:
        """Read once, so that a file which lands during the run waits for the next."""
        fingerprint = intake_fingerprint(self.project)
        inbox = take_inbox(self.project, self.progress)
        write_text(self.project.state / "taken_in", fingerprint)
        return inbox

    @property
    def has_outcomes(self) -> bool:
        labels = self.settings.labels
        has_panel = any(entry["kind"] == "performance" for entry in self.inbox.files)
        return bool(labels.from_outcome or labels.dpd_columns or has_panel)

    def freshness(self) -> Freshness:
        return Freshness(self.warehouse, self.stages, self.inbox)

    @cached_property
    def applications(self) -> "pd.DataFrame":
        """Every application with its sample and observed label, as the training stages take it."""
        from credit_assets.pipeline.samples import load_applications

        return load_applications(self.warehouse)

    def release_applications(self) -> None:
        vars(self).pop("applications", None)

    @property
    def model(self) -> "Model":
        """The model in force."""
        model = self.registry.in_force()
        if model is None:
            raise InputError("No model is in force yet. Train one with `credit-assets run`.")
        model.check_fits(self.settings)
        return model

    def settle_model_in_force(self, promote_latest: bool) -> None:
        """A full run's model goes into force, and so does a project's first; no other does."""
        latest = self.registry.latest_id()
        if latest and (promote_latest or self.registry.id_in_force() is None):
            self.registry.promote(latest, "run" if promote_latest else "first training")

    def drop_obsolete(self, name: str) -> None:
        """Remove months that are no longer in `vintages`, and seeds scanned on other data."""
        kind = self.stages[name].partitioned_by
        if kind is None:
            return
        freshness = self.freshness()
        kept = set(freshness.partitions(name))
        if kind == "seed":
            kept -= set(freshness.outdated(name))
        for partition in set(self.warehouse[name].partitions()) - kept:
            self.warehouse.drop(name, partition)

    def training_settings(self) -> dict[str, object]:
        return self.settings.model_dump(mode="json", include=set(TRAINING_SECTIONS))

    def changed_since_training(self) -> list[str]:
        """The sections of credit.yaml that differ from what the model in force was trained with."""
        model_id = self.registry.id_in_force()
        if model_id is None:
            return []
        trained = self.registry.provenance(model_id)["settings"]
        return [name for name, now in self.training_settings().items() if trained.get(name) != now]


def intake_fingerprint(project: Project) -> str:
    return short_hash(inbox_fingerprint(project), project.settings.digest(*INBOX_SECTIONS))


def is_taken_in(project: Project) -> bool:
    """Whether some run has parsed the inbox as it now stands, so that reading it costs nothing."""
    marker = project.state / "taken_in"
    return marker.exists() and marker.read_text() == intake_fingerprint(project)


@contextmanager
def open_run(
    project: Project, progress: Progress = lambda _: None, wait: bool = True
) -> Iterator[ProjectRun]:
    """Lock the project for a run; without `wait`, a busy project raises `filelock.Timeout`.

    Inside an open run, as when the command line starts Dagster, this yields that same run.
    """
    outer = _open_run.get()
    if outer and outer.project.root == project.root:
        yield outer
        return
    project.state.mkdir(exist_ok=True)
    lock = FileLock(project.state / "run.lock")
    try:
        lock.acquire(timeout=2 if wait else 0)  # the sensor holds it for moments
    except Timeout:
        if not wait:
            raise
        progress("Waiting for another run on this project to finish")
        lock.acquire()
    run = ProjectRun(project, progress)
    _open_run.set(run)
    try:
        recall_steps(project.state)
        run.warehouse.check_format()
        run.warehouse.check_contents()
        _sweep_temporary_files(project)
        try:
            yield run
        finally:
            run.warehouse.publish_catalog()
    finally:
        _open_run.set(outer)
        lock.release()


def _sweep_temporary_files(project: Project) -> None:
    """Remove what a killed run left half-written. Nobody else is writing, as we hold the lock."""
    pattern = f".*{TEMPORARY_SUFFIX}*"
    folders = (project.warehouse, project.models, project.reports)
    for path in [*project.root.glob(pattern), *(p for f in folders for p in f.rglob(pattern))]:
        path.unlink(missing_ok=True)
