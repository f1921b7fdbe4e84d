"""Rows are put in order, and joined, by their keys. Nothing relies on the order they are stored in.

Tables are mostly stored in the order wanted, which a comparison of neighbours shows at little cost.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credit_assets.errors import InputError
from credit_assets.project.columns import ID

Ids: TypeAlias = pd.Series | pa.ChunkedArray


def in_order(rows: pa.Table, by: Sequence[str]) -> pa.Table:
    """Sorted by the columns `by`; one written as `-name` descends."""
    keys = [(key.removeprefix("-"), "descending" if key[0] == "-" else "ascending") for key in by]
    follows = pa.scalar(True)
    for name, direction in reversed(keys):
        values = rows[name] if direction == "ascending" else pc.negate(rows[name])
        earlier, later = values[:-1], values[1:]
        tie_holds = pc.and_(pc.equal(earlier, later), follows)
        follows = pc.or_(pc.less(earlier, later), tie_holds).fill_null(False)
    return rows if not keys or pc.all(follows, min_count=0).as_py() else rows.sort_by(keys)


def positions(ids: Ids, among: Ids, table: str) -> NDArray[np.intp]:
    """Where each of `ids` stands `among` the distinct ids of `table`, which must have them all."""
    found = pc.index_in(_text(ids), _text(among))
    if found.null_count:
        raise _mismatch(table, f"lacks {found.null_count:,} of the applications")
    return found.to_numpy().astype(np.intp)


def same_ids(ids: Ids, others: Ids) -> bool:
    """The same ones, in the same order."""
    return _text(ids).equals(_text(others))


def matched(rows: pa.Table, ids: Ids, table: str) -> pa.Table:
    """The one row that each of the distinct `ids` has in `rows`, which may hold no other."""
    if same_ids(rows[ID], ids):
        return rows
    found = positions(ids, rows[ID], table)
    if surplus := len(rows) - len(ids):
        raise _mismatch(table, f"has {surplus:,} more rows than there are applications")
    return rows.take(found)


def _text(ids: Ids) -> pa.ChunkedArray:
    values = pa.array(ids) if isinstance(ids, pd.Series) else ids
    return pa.chunked_array(values if isinstance(values, pa.ChunkedArray) else [values]).cast(
        pa.large_string()
    )


def _mismatch(table: str, problem: str) -> InputError:
    return InputError(
        f"The table {table} {problem} that it is joined to by {ID}. If it is a SQL model of "
        f"yours, make it give exactly one row for each. Otherwise delete warehouse/{table}/, and "
        "`credit-assets run` rebuilds it."
    )
