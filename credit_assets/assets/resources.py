"""The two resources of every run: the project, locked, and the IO manager of its tables."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import dagster as dg
import pandas as pd
from pydantic import PrivateAttr, TypeAdapter

from credit_assets.assets.runs import hold_project, pulls
from credit_assets.engine.ahead import Ahead, Order, building_ahead
from credit_assets.engine.delegation import as_delegate
from credit_assets.engine.run import Run
from credit_assets.intake.inbox import Inbox
from credit_assets.pipeline import STAGES
from credit_assets.project.folder import Project
from credit_assets.project.loading import parse_settings
from credit_assets.warehouse.table import Draft, Table

PROJECT, IO_MANAGER = "credit_assets_project", "credit_assets_io_manager"
ON_WORKER = "CREDIT_ASSETS_WORKER"
VIEW = TypeAdapter(tuple[str, Inbox])  # what a run hands its workers: credit.yaml, and the inbox


class ProjectResource(dg.ConfigurableResource):
    """The project folder. One run at a time holds it; the others wait their turn."""

    folder: str
    _run: Run | None = PrivateAttr()
    _ending: ExitStack = PrivateAttr()
    _ahead: Ahead | None = PrivateAttr(None)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["ProjectResource"]:
        run_id, log = (
            str(context.run and context.run.run_id),
            context.log or dg.get_dagster_logger(),
        )
        pull = bool(context.run and pulls(context.run))
        holding = hold_project(Path(self.folder), run_id, log.info, pull)
        self._ahead = None
        with (
            nullcontext() if ON_WORKER in os.environ else holding as self._run,
            ExitStack() as self._ending,
        ):
            yield self

    def ahead(self, run: Run, orders: Callable[[], Mapping[str, Order]]) -> Ahead:
        """The builder that the steps of this process share. The first of them starts it."""
        self._ahead = self._ahead or self._ending.enter_context(building_ahead(run, orders()))
        return self._ahead

    @contextmanager
    def working(self, context: dg.AssetExecutionContext, step: str) -> Iterator[Run]:
        """The run, for one step. On a worker, it is as the process that holds the lock sees it."""
        if self._run:
            yield self._run
            return
        root = Path(self.folder)
        with as_delegate(root / ".state", context.run.run_id, step) as view:
            text, inbox = VIEW.validate_json(view)
            yield Run(Project(root, parse_settings(text), text), STAGES, inbox, context.log.info)


class Built(NamedTuple):
    """An asset's output: its finished partitions, and what to record once they are in place."""

    drafts: list[Draft]
    once_stored: Callable[[], None]


class DuckDBIOManager(dg.ConfigurableIOManager):
    """Stores each partition as one Parquet file, renamed into place, behind warehouse.duckdb."""

    folder: str

    def handle_output(self, context: dg.OutputContext, obj: Built) -> None:
        for draft in obj.drafts:
            draft.commit()
        obj.once_stored()

    def load_input(self, context: dg.InputContext) -> Table | pd.DataFrame:
        """A lazy `Table` for an input of that type, and otherwise the rows."""
        table = Table(Path(self.folder, "warehouse", context.asset_key.path[-1]))
        if context.has_asset_partitions:
            table = table.only(*context.asset_partition_keys)
        return table if context.dagster_type.typing_type is Table else table.frame()
