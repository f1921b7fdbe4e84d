"""A project's tables."""

import json
import shutil
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path

from credit_assets.errors import InputError
from credit_assets.project.folder import Project, write_text
from credit_assets.project.settings import short_hash
from credit_assets.warehouse import catalog
from credit_assets.warehouse.table import PARQUET_FILES, Table, checksum, damaged

FORMAT_VERSION = 2  # 1 held raw_performance as one file, which the next build of it replaces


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

    def check_format(self) -> int | None:
        """Its version. One that this release can't be trusted to read or change is refused."""
        if not self._format_file.exists():  # a new project, or a restored one
            return None
        try:
            version = json.loads(self._format_file.read_text())["format_version"]
            newer = version > FORMAT_VERSION
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{self._format_file} is damaged. Unless a newer release has used this project, "
                "delete it: it is written again, and no table is lost."
            ) from None
        if newer:
            raise InputError(
                f"{self._format_file} says format version {version}, but this release reads up to "
                f"{FORMAT_VERSION}. Upgrade credit-assets."
            )
        return version

    def check_contents(self) -> None:
        """Refuse a file that is no longer as it was written, before anything is built from it."""
        if self._record().get("files") == self._signature():
            return
        for path in self._files():
            written = path.with_suffix(".crc32")
            if written.exists() and written.read_text(errors="replace") != checksum(path):
                raise damaged(path, "it has changed since it was written")

    def prepare(self) -> None:
        """Call before writing a table."""
        if self.check_format() != FORMAT_VERSION:
            write_text(self._format_file, json.dumps({"format_version": FORMAT_VERSION}))

    def drop_tables_other_than(self, kept: Container[str]) -> None:
        """Remove what a stage built that is no more, such as a deleted SQL model."""
        for table in map(self.__getitem__, self.names()):
            if table.name not in kept and table.stamp() not in (None, "-"):
                shutil.rmtree(table.folder)

    def publish_catalog(self, tell: Callable[[str], None]) -> None:
        """Bring the catalog in step with the tables, their columns and the folder's place."""
        record = self._record()
        if not self.names() or (record.get("files") == self._signature() and record["layout"]):
            return
        schemas = {name: found for name in self.names() if (found := self._schemas(name))}
        layout = short_hash(self.project.root, schemas, PARQUET_FILES)
        is_current = record.get("layout") == layout
        published = catalog.publish(self.project, list(schemas), is_current, tell)
        record = {"files": self._signature(), "layout": layout if published else ""}
        write_text(self._record_file, json.dumps(record))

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
        return sorted(self.project.warehouse.glob(f"*/{PARQUET_FILES}"))

    def _signature(self) -> str:
        paths = (*catalog.files_of(self.project.catalog), *self._files())
        stats = {path: path.stat() for path in paths if path.exists()}
        return short_hash([(p, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in stats.items()])

    def _schemas(self, name: str) -> list[str]:
        """The distinct schemas of a table's partitions; none if one can't be read."""
        table = self[name]
        try:
            footers = map(table.footer, table.partitions())
            return sorted({str(footer.schema.to_arrow_schema()) for footer in footers})
        except InputError:
            return []
