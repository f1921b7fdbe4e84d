"""The two resources of every run: the project, locked, and the IO manager that stores tables."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import pandas as pd
from pydantic import PrivateAttr

from credit_assets.assets.runs import hold_project
from credit_assets.pipeline.run import Progress, ProjectRun
from credit_assets.project.folder import Project
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Content

_WRITERS = 2


class ProjectResource(dg.ConfigurableResource):
    """The project folder. One run at a time holds it; the others wait their turn."""

    folder: str
    _run: ProjectRun = PrivateAttr()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["ProjectResource"]:
        log = context.log or dg.get_dagster_logger()
        with self.hold(str(context.run and context.run.run_id), log.info) as self._run:
            yield self

    def hold(self, run_id: str, progress: Progress) -> AbstractContextManager[ProjectRun]:
        return hold_project(Path(self.folder), run_id, progress)

    @property
    def run(self) -> ProjectRun:
        return self._run


@dataclass(frozen=True)
class Delivery:
    """An asset's output: (partition, content, stamp), made lazily so that few are in memory."""

    warehouse: Warehouse
    parts: Iterable[tuple[str | None, Content, str]]
    once_stored: Callable[[], None] = lambda: None

    def store(self, name: str) -> None:
        # Writing releases the GIL, so it runs beside the making of the next partition.
        with ThreadPoolExecutor(_WRITERS) as writers:
            writing: deque[Future[None]] = deque()
            for partition, content, stamp in self.parts:
                self.warehouse.prepare()
                writing.append(
                    writers.submit(self.warehouse.write, name, content, partition, stamp)
                )
                if len(writing) > _WRITERS:
                    writing.popleft().result()
            for write in writing:
                write.result()
        self.once_stored()


class DuckDBIOManager(dg.ConfigurableIOManager):
    """Stores each partition as one Parquet file, renamed into place, behind warehouse.duckdb."""

    folder: str

    def _warehouse(self) -> Warehouse:
        return Warehouse(Project.load(self.folder))

    def handle_output(self, context: dg.OutputContext, obj: Delivery | pd.DataFrame) -> None:
        if isinstance(obj, pd.DataFrame):
            partition = context.asset_partition_key if context.has_asset_partitions else None
            obj = Delivery(self._warehouse(), [(partition, obj, "-")])
        obj.store(context.asset_key.path[-1])

    def load_input(self, context: dg.InputContext) -> pd.DataFrame:
        table = self._warehouse()[context.asset_key.path[-1]]
        if not context.has_asset_partitions:
            return table.frame()
        parts = [table.frame(partition=key) for key in context.asset_partition_keys]
        return pd.concat(parts, ignore_index=True)
