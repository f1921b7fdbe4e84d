"""Parquet files. A row's line is its number, from 1, and numbers stay numbers."""

from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from credit_assets.errors import InputError
from credit_assets.intake.formats.grid import Block, Grid

_BLOCK_ROWS = 250_000


class ParquetGrid(Grid):
    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._file = pq.ParquetFile(stream)
        super().__init__(name, self._file.schema_arrow.names)

    def blocks(self, columns: Sequence[int], keys: Sequence[int] = ()) -> Iterator[Block]:
        names = [self.header[column] for column in columns]
        if len(set(self.header)) < len(self.header):
            names = []  # a repeated name picks no single column, so read all and go by position
        line = 1
        for batch in self._file.iter_batches(_BLOCK_ROWS, columns=names or None):
            cells = {c: self._plain(batch[self.header[c] if names else c], c) for c in columns}
            yield Block(np.arange(line, line + len(batch)), cells)
            line += len(batch)

    def _plain(self, cells: pa.Array, column: int) -> pa.Array:
        """As integers, float64 or text."""
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        kind = cells.type
        if pa.types.is_integer(kind) or pa.types.is_float64(kind):
            return cells
        try:
            text = cells.cast(pa.string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise InputError(
                f"{self.name}: column '{self.header[column]}' holds {kind}, not text, numbers or "
                "dates. Export it as one of those."
            ) from None
        # By way of text, a float32's 0.1 stays 0.1.
        fractional = pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind.scale > 0)
        return text.cast(pa.float64()) if fractional else text
