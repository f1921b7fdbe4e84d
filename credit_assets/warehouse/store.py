"""A project's tables, the SQL that reads them, and the DuckDB catalog that shows them."""

import glob
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.sql_text import identifier, literal
from credit_assets.project.database import connect
from credit_assets.project.folder import Project, replacing, write_text
from credit_assets.project.settings import short_hash
from credit_assets.warehouse.table import Table, to_frame

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Warehouse:
    project: Project

    def __getitem__(self, name: str) -> Table:
        return Table(self.project.warehouse / name)

    def names(self) -> list[str]:
        folders = sorted(self.project.warehouse.glob("*/"))
        return [folder.name for folder in folders if self[folder.name].exists()]

    @property
    def _format_file(self) -> Path:
        return self.project.warehouse / "format.json"

    def check_format(self) -> None:
        """Refuse a warehouse that this release can't be trusted to read or change."""
        if not self._format_file.exists() and not self.names():
            return
        try:
            version = json.loads(self._format_file.read_text())["format_version"]
            newer = version > FORMAT_VERSION
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{self._format_file} is missing or damaged. Restore it from a backup, or move "
                "warehouse/ aside and rebuild it with `credit-assets run`, which keeps the models "
                "but not the forecast history."
            ) from None
        if newer:
            raise InputError(
                f"{self._format_file} says format version {version}, but this release reads up to "
                f"{FORMAT_VERSION}. Upgrade credit-assets."
            )

    def prepare(self) -> None:
        """Call before writing a table."""
        self.check_format()
        if not self._format_file.exists():
            write_text(self._format_file, json.dumps({"format_version": FORMAT_VERSION}))

    @contextmanager
    def connection(self, tables: Iterable[str]) -> Iterator["DuckDBPyConnection"]:
        """A private, in-memory connection that sees `tables`; it never opens the catalog."""
        with connect(spill=self.project.state / "spill") as connection:
            self._create_views(connection, tables)
            yield connection

    def query(self, sql: str, parameters: Sequence[object] = ()) -> pd.DataFrame:
        words = set(re.findall(r"\w+", sql))
        with self.connection(name for name in self.names() if name in words) as connection:
            return to_frame(connection.sql(sql, params=parameters or None).to_arrow_table())

    def publish_catalog(self) -> None:
        """Swap in a new catalog if the tables, their columns or the folder's place have changed.

        Whoever holds the old one open keeps it, and blocks nobody.
        """
        catalog, record = self.project.catalog, self.project.state / "catalog"
        names = self.names()
        if not names:
            return
        files = [path for name in names for path in self[name].paths()]
        if record.exists() and record.read_text() == _signature([catalog, *files]):
            return
        with replacing(catalog) as temporary, connect(temporary) as connection:
            connection.begin()
            self._create_views(connection, filter(self._is_readable, names))
            connection.commit()
        write_text(record, _signature([catalog, *files]))

    def _is_readable(self, name: str) -> bool:
        table = self[name]
        try:
            return all(table.stamp(key) or table.footer(key) for key in table.partitions())
        except InputError:
            return False

    def _create_views(self, connection: "DuckDBPyConnection", tables: Iterable[str]) -> None:
        for name in tables:
            files = literal(f"{glob.escape(str(self[name].folder))}/*.parquet")
            connection.execute(
                f"CREATE VIEW {identifier(name)} AS "
                f"FROM read_parquet({files}, union_by_name = true, hive_partitioning = false)"
            )


def _signature(paths: list[Path]) -> str:
    stats = [(path, path.stat()) for path in paths if path.exists()]
    return short_hash([(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats])
