"""One source under `joins`: its files' rows, found by key and day."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.errors import InputError, listed
from credit_assets.intake.columns import Column, ColumnReader, Field
from credit_assets.intake.formats.grid import Block, Grid
from credit_assets.intake.hashes import HashIndex
from credit_assets.intake.join_file import DAY, unreadable
from credit_assets.intake.ledger import Account
from credit_assets.intake.parsed import KEY, LINE, Parsed
from credit_assets.project.settings import Join, Source

_DAY_BITS = 20


class Lookup:
    def __init__(self, join: Join, files: Sequence[Parsed], accounts: Sequence[Account]) -> None:
        self.join, self._files, self._accounts = join, files, accounts
        self.name = listed([account.name for account in accounts], 2)
        self.offered = list(dict.fromkeys(n for file in files for n in file.notes["offered"]))
        for account in accounts:
            account.check_share()
        tables = [pa.table(file.rows) for file in files]
        self._rows = pa.concat_tables(tables, promote_options="default")
        self._bounds = np.cumsum([0, *map(len, files)])
        # A slot orders the rows by key, and then by day.
        self._keys, ranks = np.unique(self._rows[KEY].to_numpy(), return_inverse=True)
        self._index = HashIndex(self._keys)
        slots = _slots(ranks, self._rows[DAY].to_numpy())
        self._order = np.argsort(slots, kind="stable")
        self._slots = slots[self._order]
        self._settle_repeats()

    def find(self, keys: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Each key's latest row up to its day, or -1. Without `dated`, give days of 0."""
        if not len(self._keys):
            return np.full(len(keys), -1)
        ranks = self._index.find(keys)
        places = np.searchsorted(self._slots, _slots(ranks, days), side="right") - 1
        is_own = (places >= 0) & (self._slots[places] >> _DAY_BITS == ranks)
        return np.where(is_own, self._order[places], -1)

    def column(self, name: str, field: Field, rows: np.ndarray) -> Column:
        """The field's values in `rows`, as if the application file had held them."""
        for file, account in zip(self._files, self._accounts, strict=True):
            if name not in file.notes["offered"]:
                raise InputError(
                    f"{account.name}: there is no column '{field.column}', which other files of "
                    "its join have. Export the file again with it, or use `rename` if the file "
                    "calls it otherwise."
                )
        taken = pa.array(rows, mask=rows < 0)
        cells = self._cells(name, taken)
        grid = _Cells(self.name, field.column, cells)
        column = ColumnReader(grid, Source(files=[self.name], decimal=".")).read(
            {name: field}, grid.blocks([0])
        )[name]
        column.name = f"{field.column} (from {self.name})"
        if unreadable(name) in self._rows.column_names:
            cells = self._cells(unreadable(name), taken)
            column.unreadable = pc.indices_nonzero(cells.is_valid()).to_numpy().astype(np.intp)
            found = zip(cells.drop_null().to_pylist(), rows[column.unreadable], strict=True)
            texts = [f"{cell} ({self._place(row)})" for cell, row in found]
            column.unreadable_cells = pa.array(texts, pa.string())
        return column

    def _cells(self, name: str, rows: pa.Array | np.ndarray) -> pa.Array:
        cells = self._rows[name].take(rows).combine_chunks()
        return cells if pa.types.is_float64(cells.type) else cells.cast(pa.string())

    def _place(self, row: int) -> str:
        file = int(np.searchsorted(self._bounds, row, side="right")) - 1
        return f"{self._accounts[file].name}, line {self._rows[LINE][row]}"

    def _settle_repeats(self) -> None:
        """A row that is given again counts once. Rows that differ leave no way to choose."""
        places = np.flatnonzero(np.diff(self._slots) == 0)
        firsts, repeats = self._order[places], self._order[places + 1]
        differs = np.zeros(len(places), dtype=bool)
        for name in set(self._rows.column_names) - {LINE, KEY, DAY}:
            one, other = (self._cells(name, rows).to_pandas() for rows in (firsts, repeats))
            differs |= (one != other) & (one.notna() | other.notna())
        if differs.any():
            pair = np.flatnonzero(differs)[firsts[differs].argmin()]
            count = len(np.unique(self._slots[places[differs]] >> _DAY_BITS))
            same = " and ".join([*self.join.key, *filter(None, [self.join.dated])])
            mend = "" if self.join.dated else ", or name its column of dates under `dated`"
            raise InputError(
                f"{self._place(firsts[pair])} and {self._place(repeats[pair])} have the same "
                f"{same}, and differ; {count:,} of {len(self._keys):,} keys are like that. An "
                f"application takes one row: keep one for each {same}{mend}, or add a column to "
                "the join's `key` in credit.yaml."
            )
        again = np.diff(np.searchsorted(np.sort(repeats), self._bounds)).tolist()
        for file, account, repeated in zip(self._files, self._accounts, again, strict=True):
            account.counts.update(repeated=repeated, for_joins=len(file) - repeated)


def _slots(ranks: np.ndarray, days: np.ndarray) -> np.ndarray:
    return (ranks.astype(np.int64) << _DAY_BITS) + days + 2 ** (_DAY_BITS - 1)


class _Cells(Grid):
    """A column in memory."""

    def __init__(self, name: str, title: str, cells: pa.Array) -> None:
        super().__init__(name, [title])
        self._cells = cells

    def blocks(self, columns: Sequence[int], keys: Sequence[int] = ()) -> Iterator[Block]:
        yield Block(np.arange(len(self._cells)), {0: self._cells})
