"""The Dagster instance that a project's command line and UI share."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy
import yaml
from dagster._core.instance import InstanceRef
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage

from credit_assets.project.folder import Project, write_text

_CONFIG = """\
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1
"""


def chosen_project() -> Project:
    """The project that CREDIT_ASSETS_PROJECT names, or else a clone's data/."""
    return Project.load(
        os.environ.get("CREDIT_ASSETS_PROJECT") or Path(__file__).parents[2] / "data"
    )


def dagster_home(project: Project) -> Path:
    """The instance's folder. A dagster.yaml in the project folder replaces the default one."""
    home = project.state / "dagster"
    own = project.root / "dagster.yaml"
    config = yaml.safe_load(_CONFIG) | ((own.exists() and yaml.safe_load(own.read_bytes())) or {})
    write_text(home / "dagster.yaml", yaml.safe_dump(config))
    return home


@contextmanager
def command_line_instance(project: Project) -> Iterator[dg.DagsterInstance]:
    """The project's instance, set up for a run in this process. The caller holds the lock."""
    home = dagster_home(project)
    config = yaml.safe_load((home / "dagster.yaml").read_bytes())
    overrides: dict[str, Any] = {
        # Capturing the terminal's output would start two `tail` processes a run.
        "compute_logs": {
            "module": "dagster._core.storage.noop_compute_log_manager",
            "class": "NoOpComputeLogManager",
        }
    }
    if not {"storage", "event_log_storage"} & config.keys():
        overrides["event_log_storage"] = {
            "module": __name__,
            "class": KeptOpenEventLog.__name__,
            "config": {"base_dir": str(home / "history" / "runs")},
        }
    # Dagster creates its databases in many steps; a kill between two would leave them unusable.
    ready = home / "ready"
    if not ready.exists() and (home / "creating").exists():
        for database in ("history", "schedules"):
            shutil.rmtree(home / database, ignore_errors=True)
    (home / "creating").touch()
    with dg.DagsterInstance.from_ref(
        InstanceRef.from_dir(str(home), overrides=overrides)
    ) as instance:
        instance.get_runs(limit=1)
        instance.get_asset_keys(limit=1)
        instance.all_instigator_state()
        ready.touch()
        yield instance


class ProjectStorage(DagsterSqliteStorage):
    """Points a bare `dagster dev` at the run history of the project that it loads."""

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> DagsterSqliteStorage:
        return cls(str(dagster_home(chosen_project())), inst_data)


class KeptOpenEventLog(SqliteEventLogStorage):
    """Dagster's default event log, on the same files, but with its connections kept open.

    The default builds an engine, compiles the statement and checkpoints the file for each event,
    which is most of the time that a small project's run takes.
    """

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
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

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()


def _sync_at_checkpoints_only(connection: Any, _: object) -> None:
    connection.execute("PRAGMA synchronous = NORMAL")
