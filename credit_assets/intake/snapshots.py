"""Database sources. A query's result is kept as a Parquet file, which intake reads like any other.

Every column is kept as text, as in an export: a stream does not tell its types in advance.
"""

import glob
import os
import re
import shutil
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from filelock import BaseFileLock

from credit_assets.errors import InputError
from credit_assets.intake.listing import KINDS, SNAPSHOTS, InboxFile, matched_files
from credit_assets.progress import Progress
from credit_assets.project.database import connect
from credit_assets.project.folder import (
    TEMPORARY_SUFFIX,
    Project,
    put_in_place,
    replacing,
    sha256_of,
    temporary_path,
)

_BATCH_CELLS = 400_000
_LEAST_SHARE = 0.5  # of the last pull's rows; fewer look like a table that is being reloaded
_QUOTED = re.compile(r"""(?<!\w)(['"`]).*?\1(?!\w)""")
_DIGEST = "SELECT sum(hash(hash(whole_row))) FROM read_parquet(?) AS whole_row"


def pull(
    project: Project,
    queries: Sequence[InboxFile],
    progress: Progress,
    reading: BaseFileLock,
) -> None:
    """Replace the snapshots whose rows have changed: all of them or, if a pull fails, none.

    Intake holds `reading`, so it never sees some replaced and others not.
    """
    drafts = [temporary_path(query.path) for query in queries]
    try:
        for query, draft in zip(queries, drafts, strict=True):
            progress(f"Pulling {query.name}")
            _write(query, draft)
            _check_size(query, draft)
        with reading:
            for query, draft in zip(queries, drafts, strict=True):
                if not _same_rows(query.path, draft):
                    _keep_if_trained_on(query.path, project)
                    put_in_place(draft, query.path, durable=True)
            _sweep(project)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
    pa.default_memory_pool().release_unused()


def _sweep(project: Project) -> None:
    """Remove what a killed pull left, and the snapshots of queries that are no more."""
    folder, current = project.root / SNAPSHOTS, {file.path for file in matched_files(project)}
    for kind in KINDS:
        for path in set(folder.glob(f"{kind}-*.parquet")) - current:
            _keep_if_trained_on(path, project)
            path.unlink()
    for path in folder.glob(f".*{TEMPORARY_SUFFIX}"):
        path.unlink()


def _write(query: InboxFile, path: Path) -> None:
    assert query.source.database and query.source.query
    variable, sql = query.source.database.env, query.source.query
    if not (url := os.environ.get(variable, "").strip()):
        raise InputError(
            f"{query.name}: the environment variable {variable} is not set. Set it to the "
            f"database's SQLAlchemy URL, such as postgresql://USER:PASSWORD@HOST/NAME.{_kept(query)}"
        )
    with closing(_batches(url, sql, query)) as batches:
        first = next(batches)
        with pq.ParquetWriter(path, first.schema, write_statistics=False) as writer:
            for batch in batches:
                writer.write(batch)


def _batches(url: str, sql: str, query: InboxFile) -> Generator[pa.RecordBatch, None, None]:
    """An empty batch, which names the columns, and then the rows. Nothing is ever committed."""
    options = {"stream_results": True, "no_parameters": True, "postgresql_readonly": True}
    step, mark = "the URL can't be used", query.source.decimal or "."
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        step = "the database can't be reached"
        with engine.connect() as connection:
            step = "the query failed"
            if engine.dialect.name == "sqlite":  # which would commit a DROP by itself
                connection.exec_driver_sql("PRAGMA query_only = ON")
            result = connection.execution_options(**options).exec_driver_sql(sql)
            names = list(result.keys())
            yield pa.record_batch([pa.array([], pa.string())] * len(names), names)
            step = "the pull broke off"
            for rows in result.partitions(max(1, _BATCH_CELLS // len(names))):
                columns = [_as_text(values, mark) for values in zip(*rows, strict=True)]
                yield pa.record_batch(columns, names)
        return
    except Exception as error:  # each driver has its own
        reason = _reason(error, url, sql, has_rows=step == "the pull broke off")
    # Raised out here, so that it does not carry the driver's error into a log.
    raise InputError(f"{query.name}: {step} ({reason}).{_kept(query)}")


def _kept(query: InboxFile) -> str:
    return " The last pull is kept, and --offline runs on it." if query.path.exists() else ""


def _reason(error: Exception, url: str, sql: str, has_rows: bool) -> str:
    """The driver's words, less whatever could be a password or a cell."""
    if isinstance(error, ModuleNotFoundError):
        return f"its driver, {error.name}, is not installed: add it with pip"
    if isinstance(error, sa.exc.ResourceClosedError):
        return "it returns no table: write a SELECT"
    if not isinstance(error, sa.exc.DBAPIError) and not has_rows:
        return "write it as DIALECT://USER:PASSWORD@HOST/NAME, with %40 for an @ in the password"
    cause = getattr(error, "orig", error)
    if has_rows or isinstance(error, sa.exc.DataError):
        return f"{type(cause).__name__}; run the query in your own SQL tool to see why"
    text = str(cause).strip().partition("\n")[0]
    text = _QUOTED.sub(lambda part: part[0] if part[0][1:-1] in sql else "…", text)
    # A password with an @ is taken apart wrongly, and its pieces turn up as the host.
    secrets = re.findall(r"://[^:]*:(.*)@|(?:pass\w*|pwd|token|secret)(?:=|%3D)([^&]*)", url, re.I)
    for piece in re.findall(r"\w+", " ".join(map("".join, secrets))):
        text = re.sub(rf"\b{piece}\b", "…", text)
    return text.rstrip(".")


def _as_text(values: Sequence[object], decimal_mark: str) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pa.array(values, pa.string())
    if kinds == {int} or kinds == {date}:
        with suppress(OverflowError):
            return pa.array(values).cast(pa.string())
    return pa.array([_cell(value, decimal_mark) for value in values], pa.string())


def _cell(value: object, decimal_mark: str) -> str | None:
    if isinstance(value, (float, Decimal)):
        return str(value).replace(".", decimal_mark) if value == value else None
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return None if value is None else str(value)


def _row_count(path: Path) -> int | None:
    try:
        return pq.read_metadata(path).num_rows
    except (OSError, pa.ArrowException):
        return None


def _check_size(query: InboxFile, draft: Path) -> None:
    before, now = _row_count(query.path) or 0, _row_count(draft) or 0
    if now < _LEAST_SHARE * before:
        raise InputError(
            f"{query.name}: it gave {now:,} rows, and {before:,} the last time, so its table may "
            f"be half loaded.{_kept(query)} If the rows are really gone, delete {query.path}."
        )


def _same_rows(snapshot: Path, draft: Path) -> bool:
    """In any order, since a database promises none."""
    if _row_count(snapshot) != _row_count(draft):
        return False
    with connect() as connection, suppress(duckdb.Error):  # a damaged snapshot is replaced
        digests = [
            (
                pq.read_schema(path).names,
                connection.execute(_DIGEST, [glob.escape(str(path))]).fetchone(),
            )
            for path in (snapshot, draft)
        ]
        return digests[0] == digests[1]
    return False


def _keep_if_trained_on(snapshot: Path, project: Project) -> None:
    """A model's record names its files by their hashes. The copy lets its training be repeated."""
    if not snapshot.exists():
        return
    sha256 = sha256_of(snapshot)
    if any(sha256.encode() in path.read_bytes() for path in project.models.glob("*/training.json")):
        with replacing(snapshot.with_name(f"{sha256}.parquet"), durable=True) as copy:
            shutil.copyfile(snapshot, copy)
