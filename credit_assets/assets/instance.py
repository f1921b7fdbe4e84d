"""The Dagster instance that a project's command line and UI share."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy
import yaml
from dagster._core.storage.event_log import SqlEventLogStorageTable, SqliteEventLogStorage
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage
from filelock import FileLock

from credit_assets.assets.configuration import instance_config
from credit_assets.errors import InputError
from credit_assets.project.folder import Project, write_text


def chosen_folder() -> Path:
    """The project that CREDIT_ASSETS_PROJECT names, or else a clone's data/."""
    in_clone = Path("workspace.yaml").exists()  # the package may be installed elsewhere
    clone = Path.cwd() if in_clone else Path(__file__).parents[2]
    return Path(os.environ.get("CREDIT_ASSETS_PROJECT") or clone / "data")


def dagster_home(project: Project) -> Path:
    """The instance's folder, with its configuration and its databases ready."""
    home = project.state / "dagster"
    config = instance_config(project.root)
    write_text(home / "dagster.yaml", yaml.safe_dump(config))
    # Dagster creates its databases in many steps; a kill between two would leave them unusable.
    with FileLock(home / "creating.lock"):
        if "storage" not in config and not (home / "ready").exists():
            for database in ("history", "schedules"):
                shutil.rmtree(home / database, ignore_errors=True)
            DagsterSqliteStorage(str(home))
            (home / "ready").touch()
    return home


@contextmanager
def command_line_instance(project: Project) -> Iterator[dg.DagsterInstance]:
    """The project's instance, set up for a run in this process."""
    home = dagster_home(project)
    config = instance_config(project.root)
    overrides: dict[str, Any] = {
        # Capturing the terminal's output would start two `tail` processes a run.
        "compute_logs": {
            "module": "dagster._core.storage.noop_compute_log_manager",
            "class": "NoOpComputeLogManager",
        }
    }
    if not {"storage", "event_log_storage"} & config.keys():
        os.environ.setdefault("DAGSTER_EVENT_BATCH_SIZE", "1000")
        overrides["event_log_storage"] = {
            "module": __name__,
            "class": KeptOpenEventLog.__name__,
            "config": {"base_dir": str(home / "history" / "runs")},
        }
    try:
        opened = dg.DagsterInstance.local_temp(str(home), overrides)
    except dg.DagsterInvalidConfigError as error:
        problem = (error.errors[0] if error.errors else error).message.partition(" Expected:")[0]
        problem = problem.partition("Stack Trace:")[0].strip()
        raise InputError(f"{project.root / 'dagster.yaml'}: {problem}") from None
    with opened as instance:
        level = (instance.python_log_level or "INFO").upper()
        if level not in logging.getLevelNamesMapping():
            raise InputError(f"{project.root / 'dagster.yaml'}: {level} is no python_log_level.")
        yield instance


class ProjectStorage(DagsterSqliteStorage):
    """Points a bare `dagster dev` at the run history of the project that it loads."""

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "ProjectStorage":
        return cls(str(dagster_home(Project.load(chosen_folder()))), inst_data)


class KeptOpenEventLog(SqliteEventLogStorage):
    """Dagster's default event log, on the same files, but with its connections kept open.

    The default builds an engine, inspects the schema and checkpoints the file for each event,
    which is most of the time that a small project's run takes.
    """

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
        self._found: set[str] = set()
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "KeptOpenEventLog":
        return cls(inst_data=inst_data, **config_value)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        with self._db_lock:
            if shard not in self._engines:
                url = self.conn_string_for_shard(shard)
                engine = sqlalchemy.create_engine(url, connect_args={"timeout": 60})
                sqlalchemy.event.listen(engine, "connect", _sync_at_checkpoints_only)
                self._initdb(engine)
                self._engines[shard] = engine
            with self._engines[shard].begin() as connection:
                yield connection

    def store_event_batch(self, events: Sequence[dg.EventLogEntry]) -> None:
        """Of an asset's partitions, only the last needs to update the asset's own record."""
        insert, key = SqlEventLogStorageTable.insert(), SqlEventLogStorageTable.c.id
        for asset, alike in groupby(events, lambda event: event.get_dagster_event().asset_key):
            singly = list(alike)
            if asset and (earlier := singly[:-1]):
                rows, singly = [self._event_to_row(event) for event in earlier], singly[-1:]
                with self.run_connection(earlier[0].run_id) as connection:
                    connection.execute(insert, rows)
                with self.index_connection() as connection:
                    connection.execute(insert, rows)
                    last = connection.scalar(sqlalchemy.func.max(key))  # nobody else can write now
                    ids = range(last - len(rows) + 1, last + 1)
                    self._store_asset_event_tags(connection, earlier, ids)
            for event in singly:
                self.store_event(event)

    def has_table(self, table_name: str) -> bool:
        return self._stays(table_name, partial(super().has_table, table_name))

    def _has_asset_key_col_on_connection(self, conn: Any, column_name: str) -> bool:
        has_column = partial(super()._has_asset_key_col_on_connection, conn, column_name)
        return self._stays(column_name, has_column)

    def _stays(self, name: str, exists: Callable[[], bool]) -> bool:
        """A table or a column that is there once is there for the whole run."""
        if name in self._found or exists():
            self._found.add(name)
        return name in self._found

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()


def _sync_at_checkpoints_only(connection: Any, _: object) -> None:
    connection.execute("PRAGMA synchronous = NORMAL")
