"""One run's view of a project: its stages, and the inbox as it stood when the run began."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from inspect import signature
from typing import Any

from credit_assets.engine.lock import locked
from credit_assets.engine.stage import Stage, graph_of
from credit_assets.intake.inbox import Inbox, take_inbox
from credit_assets.models.registry import Registry
from credit_assets.progress import Progress
from credit_assets.project.folder import Project
from credit_assets.warehouse.sql_models import sql_models
from credit_assets.warehouse.store import Warehouse

_open_run: ContextVar["Run | None"] = ContextVar("open_run", default=None)


class Run:
    def __init__(
        self, project: Project, declared: Iterable[Stage], inbox: Inbox, progress: Progress
    ) -> None:
        self.project, self.inbox, self.progress = project, inbox, progress
        self.warehouse, self.registry = Warehouse(project), Registry(project)
        self.intake_settings = self.registry.as_taken_in().settings
        self.stages = graph_of(declared, sql_models(project))
        self.versions = {name: each.version(project.settings) for name, each in self.stages.items()}
        self._keys: dict[str | None, Sequence[str | None]] = {
            None: [None],
            "month": [month.isoformat() for month in sorted(inbox.vintage_digests)],
            "seed": [str(seed) for seed in project.settings.seed_scan.seeds],
        }

    def keys(self, name: str) -> Sequence[str | None]:
        """Every partition that a table should have."""
        return self._keys[self.stages[name].partitioned_by]

    def call(self, function: Callable[..., Any], **given: object) -> Any:
        """Call a stage's function with those arguments that it names."""
        offered = {"inbox": self.inbox, "as_of": self.inbox.as_of, "registry": self.registry}
        offered |= {"project": self.project, "progress": self.progress} | given
        return function(**{name: offered[name] for name in _parameters(function)})


@lru_cache(256)
def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(signature(function).parameters)


def adopt_tables(project: Project, declared: Iterable[Stage]) -> None:
    """Let stages take over what an earlier release stored, before anything rewrites it."""
    for each in declared:
        if each.adopt:
            each.adopt(Warehouse(project))


def start_run(
    project: Project, declared: Iterable[Stage], progress: Progress, parsing: Progress | None = None
) -> Run:
    """For whoever holds the lock. A file that lands after this waits for the next run."""
    adopt_tables(project, declared)
    inbox = take_inbox(Registry(project).as_taken_in(), parsing or progress)
    run = Run(project, declared, inbox, progress)
    run.warehouse.drop_tables_other_than(run.stages)
    return run


@contextmanager
def open_run(
    project: Project, declared: Iterable[Stage], progress: Progress, parsing: Progress | None = None
) -> Iterator[Run]:
    """Lock the project, and take in its files.

    Inside an open run, as when the command line starts Dagster, this yields that same run.
    """
    outer = _open_run.get()
    if outer and outer.project.root == project.root:
        yield outer
        return
    with locked(project, progress):
        run = start_run(project, declared, progress, parsing)
        _open_run.set(run)
        try:
            yield run
        finally:
            _open_run.set(outer)
