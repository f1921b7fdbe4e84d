"""One file's typed rows: how they are sifted, and kept so that the file is parsed only once."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.intake import quarantine
from credit_assets.intake.columns import Column, ColumnReader, Field, header_names
from credit_assets.intake.formats import open_grid
from credit_assets.intake.hashes import hash_columns, is_shared
from credit_assets.intake.listing import InboxFile
from credit_assets.intake.threads import ahead
from credit_assets.project.folder import replacing

LINE, KEY = "_intake_line", "_intake_key"


@dataclass(frozen=True)
class Parsed:
    """Nothing here depends on the file's name, or on any other file."""

    rows: pa.RecordBatch
    notes: dict[str, Any] = field(default_factory=dict)
    quarantined: pa.Table = field(default_factory=quarantine.SCHEMA.empty_table)
    path: Path = Path()  # once it is kept

    @property
    def digest(self) -> str:
        """Of all that it was made from."""
        return self.path.stem

    def __getitem__(self, column: str) -> np.ndarray:
        return self.rows[column].to_numpy(zero_copy_only=False)

    def __len__(self) -> int:
        return len(self.rows)

    def save(self, path: Path) -> None:
        """As two Arrow streams, one after the other."""
        rows = self.rows.replace_schema_metadata({"notes": json.dumps(self.notes)})
        with replacing(path) as temporary, pa.OSFile(str(temporary), "wb") as sink:
            for content in (self.quarantined, rows):
                with pa.ipc.new_stream(sink, content.schema) as writer:
                    writer.write(content)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Mapped rather than read, so only what is used costs time. None if lost or cut short."""
        try:
            source = pa.memory_map(str(path))
            quarantined = pa.ipc.open_stream(source).read_all()
            rows = pa.ipc.open_stream(source).read_next_batch()
        except (OSError, pa.ArrowException, StopIteration):
            return None
        notes = json.loads(rows.schema.metadata[b"notes"])
        return cls(rows.replace_schema_metadata(), notes, quarantined, path)


def take(values: pa.Array | pa.RecordBatch, rows: np.ndarray) -> pa.Array | pa.RecordBatch:
    """Files mostly come in order, and then nothing need be copied."""
    if len(rows) and (np.diff(rows) == 1).all():
        return values.slice(rows[0], len(rows))
    return values.take(rows)


class Sieve:
    """A file's columns, from which faulty and repeated rows are taken one rule at a time."""

    def __init__(
        self,
        file: InboxFile,
        fields: Mapping[str, Field],
        keys: Sequence[str],
        optional: Collection[str] = (),
    ) -> None:
        """`keys` are the fields that every real row fills, and `optional` those a file may lack."""
        self.name, self._fields = file.name, fields
        wanted = header_names(fields.values(), file.source)
        with open_grid(file.path, file.name, file.source, wanted) as grid:
            self.reader = reader = ColumnReader(grid, file.source)
            self.absent = [name for name, each in fields.items() if not reader.has(each)]
            for name in self.absent:
                if name not in optional:
                    raise reader.missing(fields[name])
            blocks = grid.blocks(
                reader.places(fields.values()), reader.places(map(fields.__getitem__, keys))
            )
            self.columns = reader.read(fields, ahead(blocks))
        self.lines, self.header = reader.lines, grid.header
        self.sound = np.ones(len(self.lines), dtype=bool)
        self.quarantined = ~self.sound
        self._skipped, self._repeated = grid.skipped, 0
        self._total = len(self.lines) + grid.skipped + len(grid.misshapen)
        lines = np.array([record.line for record in grid.misshapen])
        texts = [(grid.delimiter or ",").join(record.cells) for record in grid.misshapen]
        self._aside = [quarantine.entries(lines, None, pa.array(texts, pa.string()), "cells")]

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def refuse(
        self,
        broken: np.ndarray,
        name: str,
        rule: str,
        values: Callable[[np.ndarray], pa.Array] | None = None,
    ) -> None:
        """Quarantine the rows marked `broken`, unless an earlier rule has."""
        if not broken.any():
            return
        rows = np.flatnonzero(broken & self.sound)
        self.sound[rows], self.quarantined[rows] = False, True
        column = self.columns[name]
        cells = (values or column.cells_at)(rows)
        self._aside.append(quarantine.entries(self.lines[rows], column.name, cells, rule))

    def refuse_unreadable(self, name: str, among: np.ndarray | bool = True) -> None:
        column, kind = self.columns[name], self._fields[name].kind
        if len(column.unreadable):
            broken = np.zeros(len(self.lines), dtype=bool)
            broken[column.unreadable] = True
            self.refuse(
                broken & among,
                name,
                quarantine.rule_of(kind),
                lambda rows: column.unreadable_cells.take(np.searchsorted(column.unreadable, rows)),
            )

    def require(self, name: str, empty: np.ndarray) -> None:
        self.refuse_unreadable(name)
        self.refuse(empty, name, "required", lambda rows: pa.nulls(len(rows), pa.string()))

    def settle_repeats(
        self,
        key: Sequence[np.ndarray],
        keyed: np.ndarray,
        content: Callable[[np.ndarray], np.ndarray],
        name: str,
        unless_usual: bool = False,
    ) -> None:
        """Identical rows with one key count once; differing ones are all quarantined.

        A row that is already quarantined differs from a sound one. `keyed` rows have a key.
        With `unless_usual`, all stay if most keys have three rows or more.
        """
        rows = np.flatnonzero(is_shared(hash_columns(key[1:], key[0])) & keyed)
        if not len(rows):
            return
        hashes = pd.Series(np.where(self.sound[rows], content(rows), 0))
        groups = hashes.groupby([part[rows] for part in key], sort=False)
        if unless_usual and (groups.transform("size") > 2).sum() > keyed.sum() / 2:
            return
        differing = np.zeros(len(self.lines), dtype=bool)
        differing[rows] = groups.transform("min") != groups.transform("max")
        self.refuse(differing, name, "conflict")
        repeats = rows[(groups.cumcount() > 0).to_numpy() & self.sound[rows]]
        self.sound[repeats] = False
        self._repeated = len(repeats)

    def finish(self, columns: Mapping[str, Any], **notes: Any) -> Parsed:
        rows = pa.record_batch({LINE: self.lines, **columns})
        counts = {"lines": self._total, "title_footer": self._skipped, "repeated": self._repeated}
        return Parsed(
            rows if self.sound.all() else rows.filter(self.sound),
            {"counts": counts, "absent": self.absent, "header": self.header, **notes},
            quarantine.in_line_order(self._aside),
        )
