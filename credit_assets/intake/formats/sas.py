"""SAS data sets. A row's line is its number, from 1."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.errors import InputError
from credit_assets.intake.formats.grid import Block, Grid
from credit_assets.project.settings import Source

_BLOCK_ROWS = 100_000


class SasGrid(Grid):
    def __init__(self, stream: IO[bytes], name: str, source: Source) -> None:
        self.name = name
        encoding = source.encoding if "encoding" in source.model_fields_set else "infer"
        with self._reading():
            self._reader = pd.read_sas(stream, format="sas7bdat", encoding=encoding, iterator=True)
        super().__init__(name, [str(title) for title in self._reader.column_names])

    def blocks(self, columns: Sequence[int], keys: Sequence[int] = ()) -> Iterator[Block]:
        total = self._reader.row_count
        for first in range(0, total, _BLOCK_ROWS):
            lines = np.arange(first, min(first + _BLOCK_ROWS, total)) + 1
            with self._reading():
                rows = self._reader.read(len(lines))
                if len(rows) != len(lines):
                    raise ValueError("it is cut short")
                cells = {place: _plain(rows.iloc[:, place]) for place in columns}
            yield Block(lines, cells)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InputError(
                f"{self.name}: its text is in another encoding. Set `encoding` for this file's "
                "source in credit.yaml to that of the SAS session, such as cp1252."
            ) from None
        except Exception:  # a damaged file trips pandas up in many ways
            raise InputError(
                f"{self.name} can't be read as a SAS data set. Check that it is whole and has no "
                "password; else copy it again, or export it as CSV."
            ) from None


def _plain(column: pd.Series) -> pa.Array:
    cells = pa.array(column.to_numpy(), from_pandas=True)
    return cells if pa.types.is_float64(cells.type) else cells.cast(pa.string())
