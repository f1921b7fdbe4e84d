"""The rules that a file under `joins` must meet on its own."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from credit_assets.intake.columns import Column, Field
from credit_assets.intake.formats.grid import header_key
from credit_assets.intake.hashes import NO_KEY, hash_columns
from credit_assets.intake.listing import InboxFile
from credit_assets.intake.parsed import KEY, Parsed, Sieve
from credit_assets.project import columns as c
from credit_assets.project.settings import Join

DAY = "_intake_day"
# A row from before the application can't tell how that ended, whatever its columns are called.
_ENDINGS = (c.DECISION, c.OUTCOME, c.BOOKED, c.CLOSED, c.LOSS, c.LOAN_ID, "_dpd_mob")


def key_fields(join: Join) -> dict[str, Field]:
    return {f"_intake_join {header_key(name)}": Field(name, "link", "joins") for name in join.key}


def key_hashes(parts: Sequence[Column]) -> np.ndarray:
    """One hash for a key of several columns; NO_KEY if any is empty."""
    first, *others = hashes = [part.hashes for part in parts]
    is_whole = np.all([part != NO_KEY for part in hashes], axis=0)
    return np.where(is_whole, hash_columns(others, first), np.uint64(NO_KEY))


def unreadable(name: str) -> str:
    """The column that holds the cells which could not be read as the field `name`."""
    return f"_intake_unreadable {name}"


def parse(file: InboxFile, wanted: Mapping[str, Field]) -> Parsed:
    """Those of the applications' fields that the file has, typed by the file's own source."""
    join = file.source
    assert isinstance(join, Join)
    keys = key_fields(join)
    own = keys | ({DAY: Field(join.dated, "date", "joins")} if join.dated else {})
    offered = {
        name: field._replace(kind="key") if field.kind == "link" else field
        for name, field in wanted.items()
        if name not in (c.ID, c.DATE)
        and header_key(field.column) not in map(header_key, join.key)
        and not (join.dated and _is_ending(name))
    }
    sieve = Sieve(file, own | offered, list(own), list(offered))
    for name in keys:
        sieve.require(name, sieve[name].hashes == NO_KEY)
    rows = {KEY: key_hashes([sieve[name] for name in keys]), DAY: np.zeros(len(sieve.lines), "i4")}
    if join.dated:
        days = sieve[DAY]
        sieve.require(DAY, days.per_row(np.isnat(days.values)))
        rows[DAY] = days.per_row(days.values.astype(np.int32))
    present = [name for name in offered if name not in sieve.absent]
    for name in present:
        rows[name] = _cells(sieve[name])
        if len(faulty := sieve[name].unreadable):
            places = np.full(len(sieve.lines), -1)
            places[faulty] = np.arange(len(faulty))
            rows[unreadable(name)] = sieve[name].unreadable_cells.take(
                pa.array(places, mask=places < 0)
            )
    return sieve.finish(rows, offered=present)


def _is_ending(name: str) -> bool:
    return name in _ENDINGS or name.startswith(_ENDINGS[-1])


def _cells(column: Column) -> pa.Array:
    """In a form that reads alike under any source's settings."""
    if column.values is None:
        levels = pa.array(column.cells, pa.string())
        return pa.DictionaryArray.from_arrays(column.codes.astype(np.int32), levels)
    values = pa.array(column.values, from_pandas=True)
    return values if column.codes is None else values.take(column.codes)
