"""One stored table: a folder with one Parquet file, or with one for each partition."""

import json
import shutil
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from credit_assets.errors import InputError
from credit_assets.project.columns import IDENTIFIERS, VINTAGE
from credit_assets.project.folder import put_in_place, temporary_path, write_text
from credit_assets.warehouse.keys import in_order

Made = TypeVar("Made")
_NOTES_KEY = b"credit_assets"
PARQUET_FILES = "[!.]*.parquet"  # macOS leaves a `._NAME` beside each file that it copies
# What was once said. These are only added to, and can't be rebuilt.
RECORDS = ("score_history", "forecast_history", "loss_history")


@dataclass(frozen=True)
class Staged:
    """A stage's rows, and what it has to say about them, as JSON values.

    The notes `messages` (what was skipped or assumed) and `warnings` (what needs attention) are
    lists of sentences, which the summary, the report and the UI show. A `document` is JSON
    text for the next stage, such as a fitted scorecard, and is kept in a file beside the rows.
    """

    rows: pd.DataFrame | pa.Table
    notes: dict[str, Any] = field(default_factory=dict)
    document: str | None = None


# Rows, a finished Parquet file, or a function that writes one at the path it is given.
Content: TypeAlias = Staged | pd.DataFrame | pa.Table | Path | Callable[[Path], None]


@dataclass(frozen=True)
class Draft:
    """A partition that is written, but has not yet taken the old one's place."""

    temporary: Path
    path: Path
    stamp: str
    checksum: str
    document: str | None

    def commit(self) -> None:
        # A kill from here on leaves no stamp, so the next run rebuilds this partition.
        for suffix in (".stamp", ".crc32"):
            self.path.with_suffix(suffix).unlink(missing_ok=True)
        if self.document is not None:
            write_text(self.path.with_suffix(".json"), self.document)
        put_in_place(self.temporary, self.path, durable=self.path.parent.name in RECORDS)
        write_text(self.path.with_suffix(".crc32"), self.checksum)
        write_text(self.path.with_suffix(".stamp"), f"{self.stamp} {self.path.stat().st_size}")


@dataclass(frozen=True)
class Table:
    """A handle that reads nothing until asked, and then only the columns asked for."""

    folder: Path
    keys: tuple[str | None, ...] | None = None
    shared: dict[object, Any] = field(default_factory=dict, compare=False, repr=False)

    WHOLE: ClassVar = "all"  # the name of the one file of a table without partitions

    @property
    def name(self) -> str:
        return self.folder.name

    def only(self, *keys: str | None) -> Self:
        """A handle that sees just these partitions."""
        return replace(self, keys=keys)

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Something made from this table, which the stages that now read it share."""
        lock, made = self.shared.setdefault((key, *self.paths()), (Lock(), []))
        with lock:
            if not made:
                made.append(make())
        return made[0]

    def path(self, partition: str | None = None) -> Path:
        return self.folder / f"{partition or self.WHOLE}.parquet"

    def paths(self) -> list[Path]:
        every = self.keys is None
        return sorted(self.folder.glob(PARQUET_FILES) if every else map(self.path, self.keys or ()))

    def partitions(self) -> list[str]:
        return [path.stem for path in self.paths()]

    def exists(self) -> bool:
        return any(path.exists() for path in self.paths())

    def arrow(
        self,
        columns: Sequence[str] | None = None,
        categories: Sequence[str] = (),
        by: Sequence[str] = (),
    ) -> pa.Table:
        """`categories` load as dictionaries. Only `by` gives a partition's rows an order."""
        parts = []
        for path in self.paths() or [self.path()]:
            with self._reading(path), pq.ParquetFile(path, read_dictionary=categories) as file:
                parts.append(in_order(file.read(columns), by))
        return pa.concat_tables(parts, promote_options="default")

    def frame(
        self,
        columns: Sequence[str] | None = None,
        categories: Sequence[str] = (),
        by: Sequence[str] = (),
    ) -> pd.DataFrame:
        """As `arrow`. Dates are datetime64."""
        return to_frame(self.arrow(columns, categories, by))

    def staged(self) -> Staged:
        return Staged(self.frame(), self.notes())

    def document(self) -> str:
        with self._reading(path := self.path().with_suffix(".json")):
            return path.read_text(encoding="utf-8")

    def footer(self, partition: str | None = None) -> pq.FileMetaData:
        with self._reading(self.path(partition)):
            return pq.read_metadata(self.path(partition))

    def schema(self) -> pa.Schema:
        return self.footer(self.partitions()[0] if self.paths() else None).schema.to_arrow_schema()

    def notes(self, partition: str | None = None) -> dict[str, Any]:
        return json.loads((self.footer(partition).metadata or {}).get(_NOTES_KEY, "{}"))

    def stamp(self, partition: str | None = None) -> str | None:
        """The digest of what this partition was built from; None unless it is there and whole."""
        path = self.path(partition)
        try:
            stamp, size = path.with_suffix(".stamp").read_text().split()
            return stamp if path.stat().st_size == int(size) else None
        except (OSError, ValueError):
            return None

    def draft(self, content: Content, partition: str | None, stamp: str) -> Draft:
        path, document = self.path(partition), None
        temporary = temporary_path(path)
        try:
            if isinstance(content, Path):
                shutil.copyfile(content, temporary)
            elif callable(content):
                content(temporary)
            else:
                staged = content if isinstance(content, Staged) else Staged(content)
                write_rows(as_stored(staged.rows), staged.notes, temporary)
                document = staged.document
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        return Draft(temporary, path, stamp, checksum(temporary), document)

    def write(self, content: Content, partition: str | None = None, stamp: str = "-") -> None:
        self.draft(content, partition, stamp).commit()

    def drop(self, partition: str) -> None:
        for suffix in (".stamp", ".crc32", ".parquet"):
            self.path(partition).with_suffix(suffix).unlink(missing_ok=True)

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        shown = f"{self.name}/{path.name}"
        try:
            yield
        except FileNotFoundError:
            raise InputError(
                f"{shown} is not built yet. Use `credit-assets run`, or `scan` or `compare` for "
                "their own tables."
            ) from None
        except (pa.ArrowInvalid, OSError) as error:
            raise damaged(path, error) from None


def damaged(path: Path, how: object) -> InputError:
    mend = (
        "Restore it from a backup; if you delete it, the history in it is lost"
        if path.parent.name in RECORDS
        else "Delete it; `credit-assets run` then rebuilds it"
    )
    return InputError(f"{path} is damaged ({how}). {mend}.")


def checksum(path: Path) -> str:
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return f"{total:08x}"


def records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """As JSON values, for a stage's notes."""
    return json.loads(rows.to_json(orient="records"))


def to_frame(rows: pa.Table) -> pd.DataFrame:
    return rows.to_pandas(date_as_object=False, ignore_metadata=True, split_blocks=True)


def write_rows(rows: pa.Table, notes: dict[str, Any], path: Path) -> None:
    with pq.ParquetWriter(
        path,
        rows.schema,
        use_dictionary=[name for name in rows.column_names if name not in IDENTIFIERS],
        dictionary_pagesize_limit=2**18,  # values that never repeat give up on theirs early
        write_statistics=[VINTAGE],
        store_schema=False,
    ) as writer:
        writer.write_table(rows, row_group_size=250_000)
        writer.add_key_value_metadata({_NOTES_KEY: json.dumps(notes, default=str)})


def as_stored(rows: pd.DataFrame | pa.Table) -> pa.Table:
    if isinstance(rows, pd.DataFrame):
        rows = pa.Table.from_pandas(rows, preserve_index=False)
    return rows.cast(pa.schema(map(_stored_field, rows.schema)))


def _stored_field(column: pa.Field) -> pa.Field:
    """pandas has no type for dates, nor one for text in a column that is all null."""
    if pa.types.is_timestamp(column.type) and column.type.tz is None:
        return column.with_type(pa.date32())
    values = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return column.with_type(pa.string()) if pa.types.is_null(values) else column
