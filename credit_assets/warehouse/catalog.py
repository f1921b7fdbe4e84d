"""warehouse.duckdb: a view of each table, beside whatever analysts keep there."""

import glob
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from credit_assets.methods.sql_text import identifier, literal
from credit_assets.project.database import connect
from credit_assets.project.folder import Project, replacing
from credit_assets.warehouse.table import PARQUET_FILES

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# As POSIX systems and Windows word it.
_IN_USE = re.compile(r"\block\b|another process|already open|Permission denied|Access is denied")


def files_of(database: Path) -> tuple[Path, Path]:
    return database, Path(f"{database}.wal")


def publish(
    project: Project, tables: Sequence[str], is_current: bool, tell: Callable[[str], None]
) -> bool:
    """Swap in a new catalog unless this one `is_current`. False if that has to wait.

    It waits for whoever has the file open for writing, since all that they wrote after a swap would
    be lost. A reader keeps the old file, and holds up nobody.
    """
    catalog = project.catalog
    try:
        is_whole = catalog.exists() and _set_aside_damage(catalog, tell)
        if not (is_whole and is_current):
            _swap(project, tables)
    except PermissionError:
        if not is_current:
            tell(
                f"{catalog.name} is open in another program, so it lacks any new table or column. "
                "Close it there, and the next command brings it up to date.\n"
            )
        return is_current
    return True


def _set_aside_damage(catalog: Path, tell: Callable[[str], None]) -> bool:
    """Whether it could be read as it was. The log alone may be at fault, so that goes first."""
    whole = True
    for path in reversed(files_of(catalog)):
        if not path.exists():
            continue
        if _storage_version(catalog):
            break
        aside = path.rename(f"{path}.unreadable-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")
        tell(f"{path.name} can't be read. It is kept as {aside.name}.\n")
        whole = False
    return whole


def _storage_version(catalog: Path) -> str | None:
    """None if it can't be read, and a PermissionError while a writer has it."""
    import duckdb

    options: dict[str, Any] = {"autoinstall_known_extensions": False}
    try:
        with duckdb.connect(catalog, read_only=True, config=options) as connection:
            tags = connection.sql("SELECT tags FROM duckdb_databases() WHERE NOT internal")
            return tags.fetchall()[0][0]["storage_version"]
    except duckdb.Error as error:
        said = str(error).replace(str(catalog), "")
        if isinstance(error, duckdb.ConnectionException) or _IN_USE.search(said):
            raise PermissionError(said) from None
        return None


def _swap(project: Project, tables: Sequence[str]) -> None:
    catalog = project.catalog
    with replacing(catalog, durable=True) as temporary:
        if catalog.exists():
            _copy(catalog, temporary)
        with connect(temporary) as connection:
            connection.begin()
            _replace_views(connection, project.warehouse, tables)
            connection.commit()
            connection.execute("CHECKPOINT")  # on closing, a full disk would go unnoticed
        if catalog.exists():
            _storage_version(catalog)  # a writer may have come meanwhile
    files_of(catalog)[1].unlink(missing_ok=True)


def _copy(catalog: Path, copy: Path) -> None:
    """With the analysts' own tables, and in the storage format of DuckDB 1.0 where they fit it."""
    import duckdb

    if not str(_storage_version(catalog)).startswith("v1.0"):
        with suppress(duckdb.Error), connect() as connection:
            connection.execute(f"ATTACH {literal(str(catalog))} AS old (READ_ONLY)")
            connection.execute(f"ATTACH {literal(str(copy))} AS new (STORAGE_VERSION 'v1.0.0')")
            connection.execute("COPY FROM DATABASE old TO new; CHECKPOINT new")
            return
    for source, target in zip(files_of(catalog), files_of(copy), strict=True):
        target.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(source, target)


def _replace_views(connection: "DuckDBPyConnection", folder: Path, tables: Sequence[str]) -> None:
    views = connection.sql("SELECT view_name, sql FROM duckdb_views() WHERE NOT internal")
    for name, sql in views.fetchall():
        ours = rf"/warehouse/{re.escape(name)}/(\[!\.])?\*\.parquet"
        if name not in tables and re.search(ours, sql.replace("\\", "/")):
            connection.execute(f"DROP VIEW {identifier(name)}")
    own = connection.sql("SELECT lower(table_name) FROM duckdb_tables() WHERE schema_name = 'main'")
    taken = {name for (name,) in own.fetchall()}
    for name in (name for name in tables if name.lower() not in taken):
        files = literal(f"{glob.escape(str(folder / name))}/{PARQUET_FILES}")
        connection.execute(
            f"CREATE OR REPLACE VIEW {identifier(name)} AS "
            f"FROM read_parquet({files}, union_by_name = true, hive_partitioning = false)"
        )
