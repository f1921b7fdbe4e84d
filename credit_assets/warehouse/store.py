"""A project's tables, and the DuckDB catalog that shows them."""

import glob
import json
import shutil
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from credit_assets.errors import InputError
from credit_assets.methods.sql_text import identifier, literal
from credit_assets.project.database import connect
from credit_assets.project.folder import Project, replacing, write_text
from credit_assets.project.settings import short_hash
from credit_assets.warehouse.table import Table, checksum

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

    def check_contents(self) -> None:
        """Refuse a file that is no longer as it was written, before anything is built from it."""
        if self._record().get("files") == self._signature():
            return
        for path in self._files():
            written = path.with_suffix(".crc32")
            if written.exists() and written.read_text(errors="replace") != checksum(path):
                mend = (
                    "Restore it from a backup; if you delete it, the earlier forecasts are lost"
                    if path.parent.name == "forecast_history"
                    else "Delete it; `credit-assets run` then rebuilds it"
                )
                raise InputError(f"{path} is damaged: it has changed since it was written. {mend}.")

    def prepare(self) -> None:
        """Call before writing a table."""
        self.check_format()
        if not self._format_file.exists():
            write_text(self._format_file, json.dumps({"format_version": FORMAT_VERSION}))

    def drop_tables_other_than(self, kept: Container[str]) -> None:
        """Remove what a stage built that is no more, such as a deleted SQL model."""
        for table in map(self.__getitem__, self.names()):
            if table.name not in kept and table.stamp() not in (None, "-"):
                shutil.rmtree(table.folder)

    def publish_catalog(self) -> None:
        """Swap in a new catalog if the tables, their columns or the folder's place have changed.

        Whoever holds the old one open keeps it, and blocks nobody.
        """
        catalog, record = self.project.catalog, self._record()
        if not self.names() or record.get("files") == self._signature():
            return
        schemas = {name: found for name in self.names() if (found := self._schemas(name))}
        layout = short_hash(self.project.root, schemas)
        usable = _is_database(catalog)
        if not usable or record.get("layout") != layout:
            with replacing(catalog) as temporary:
                # Starting from a copy keeps the tables and views that analysts have added.
                for suffix in ("", ".wal") if usable else ():
                    with suppress(FileNotFoundError):
                        shutil.copyfile(f"{catalog}{suffix}", f"{temporary}{suffix}")
                with connect(temporary) as connection:
                    connection.begin()
                    self._replace_views(connection, schemas)
                    connection.commit()
                    connection.execute("CHECKPOINT")  # on closing, a full disk would go unnoticed
                Path(f"{catalog}.wal").unlink(missing_ok=True)
        write_text(self._record_file, json.dumps({"files": self._signature(), "layout": layout}))

    @property
    def _record_file(self) -> Path:
        """How the last run left the files. While they stay so, there is nothing to check."""
        return self.project.state / "warehouse.json"

    def _record(self) -> dict[str, str]:
        try:
            return json.loads(self._record_file.read_bytes())
        except (OSError, ValueError):
            return {}

    def _files(self) -> list[Path]:
        return sorted(self.project.warehouse.glob("*/*.parquet"))

    def _signature(self) -> str:
        stats = {p: p.stat() for p in (self.project.catalog, *self._files()) if p.exists()}
        return short_hash([(p, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in stats.items()])

    def _schemas(self, name: str) -> list[str]:
        """The distinct schemas of a table's partitions; none if one can't be read."""
        table = self[name]
        try:
            footers = map(table.footer, table.partitions())
            return sorted({str(footer.schema.to_arrow_schema()) for footer in footers})
        except InputError:
            return []

    def _replace_views(self, connection: "DuckDBPyConnection", tables: Iterable[str]) -> None:
        views = connection.sql("SELECT view_name, sql FROM duckdb_views() WHERE NOT internal")
        for name, sql in views.fetchall():
            if f"/warehouse/{name}/*.parquet" in sql.replace("\\", "/") and not self[name].exists():
                connection.execute(f"DROP VIEW {identifier(name)}")
        for name in tables:
            files = literal(f"{glob.escape(str(self[name].folder))}/*.parquet")
            connection.execute(
                f"CREATE OR REPLACE VIEW {identifier(name)} AS "
                f"FROM read_parquet({files}, union_by_name = true, hive_partitioning = false)"
            )


def _is_database(path: Path) -> bool:
    import duckdb

    try:
        duckdb.connect(path, read_only=True, config={"autoinstall_known_extensions": False}).close()
    except duckdb.Error as error:
        held_open = isinstance(error, duckdb.ConnectionException) or "lock" in str(error).split()
        return held_open
    return True
