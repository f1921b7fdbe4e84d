"""Parquet files. A row's line is its number, from 1, and numbers stay numbers."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from credit_assets.intake.formats.grid import Block, Grid

_BLOCK_ROWS, _BLOCK_CELLS = 250_000, 1_000_000


class ParquetGrid(Grid):
    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._file = pq.ParquetFile(stream, pre_buffer=False)  # or it keeps all that it has read
        super().__init__(name, self._file.schema_arrow.names)

    def blocks(self, columns: Sequence[int], keys: Sequence[int] = ()) -> Iterator[Block]:
        names = [self.header[column] for column in columns]
        if len(set(self.header)) < len(self.header):
            names = []  # a repeated name picks no single column, so read all and go by position
        line, rows = 1, min(_BLOCK_ROWS, _BLOCK_CELLS // len(names or self.header))
        for batch in self._file.iter_batches(rows, columns=names or None, use_threads=False):
            cells = {c: _plain(batch[self.header[c] if names else c]) for c in columns}
            yield Block(np.arange(line, line + len(batch)), cells)
            line += len(batch)


def _plain(cells: pa.Array) -> pa.Array:
    """As integers, booleans, float64 or text. Lists and the like stay as they are."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_float64(kind) or pa.types.is_boolean(kind):
        return cells
    if kind in (pa.uuid(), pa.binary(16)):
        raw = cells.storage if kind == pa.uuid() else cells
        return pa.array([each and str(UUID(bytes=each)) for each in raw.to_pylist()], pa.string())
    if pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):  # whole numbers may be ids, which need every digit
            return cells.cast(pa.decimal256(76, 0)).cast(pa.string())
    try:
        text = cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return cells
    # By way of text, a float32's 0.1 stays 0.1.
    fractional = pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return text.cast(pa.float64()) if fractional else text
