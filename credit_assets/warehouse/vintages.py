"""Work by vintage, so that a new month costs only the vintages that it touches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets import __version__
from credit_assets.errors import InputError
from credit_assets.project.columns import VINTAGE
from credit_assets.project.folder import Project
from credit_assets.project.settings import short_hash
from credit_assets.warehouse.table import Staged, Table, as_stored, checksum, to_frame

_STAMPS = "vintage_stamps"
_MOST_RUNS = 2_000  # of rows of one vintage; beyond that, sorting costs less than slicing


def split_by_vintage(rows: pa.Table, months: Iterable[str]) -> dict[str, pa.Table]:
    """Each month's rows, in the order that they had. Nothing is copied if they lie in runs."""
    vintage = rows[VINTAGE].cast(pa.date32()).to_numpy()
    starts = np.flatnonzero(np.r_[len(rows) > 0, vintage[1:] != vintage[:-1]])
    if len(starts) > _MOST_RUNS:
        order = np.argsort(vintage, kind="stable")
        rows, vintage = rows.take(order), vintage[order]
        starts = np.unique(vintage, return_index=True)[1]
    runs = defaultdict(list)
    for start, length in zip(starts, np.diff(starts, append=len(rows)), strict=True):
        runs[str(vintage[start])].append(rows.slice(start, length))
    return {month: pa.concat_tables(runs[month] or [rows.slice(0, 0)]) for month in months}


def vintage_stamps(table: Table) -> dict[str, str | None]:
    """What each vintage's rows were built from; nothing if the table is built as a whole."""
    months = table.partitions()
    if months == [Table.WHOLE]:
        return table.notes().get(_STAMPS, {})
    return {month: table.stamp(month) for month in months}


def update_vintages(
    previous: Table,
    inputs: Sequence[Table],
    version: object,
    make: Callable[[list[str]], pa.Table],
    by_month: Mapping[str, object] = {},
) -> Staged:
    """The rows of every vintage. `make` is asked only for those whose inputs have changed."""
    stamps = [vintage_stamps(table) for table in inputs]
    whole = [checksum(table.path()) for table, own in zip(inputs, stamps, strict=True) if not own]
    wanted = {
        month: short_hash(
            __version__, version, whole, [own.get(month) for own in (*stamps, by_month)]
        )
        for month in sorted(set().union(*stamps))
    }
    parts: dict[str, pa.Table] = {}
    with suppress(InputError):  # there are no earlier rows, or none that can be read
        stored = previous.notes().get(_STAMPS, {})
        if current := [month for month in wanted if stored.get(month) == wanted[month]]:
            parts = split_by_vintage(previous.arrow(), current)
    if changed := [month for month in wanted if month not in parts]:
        made = make(changed)
        if any(part.column_names != made.column_names for part in parts.values()):  # as in a pivot
            made = make(changed := list(wanted))
        parts |= split_by_vintage(made, changed)
    rows = pa.concat_tables([parts[month] for month in wanted], promote_options="permissive")
    return Staged(rows, {_STAMPS: wanted})


def kept_sums(
    project: Project,
    name: str,
    inputs: Sequence[Table],
    version: object,
    add_up: Callable[..., pd.DataFrame],
    by_month: Mapping[str, object] = {},
) -> pd.DataFrame:
    """Sums by vintage that a stage keeps between runs. `add_up` gets the changed part of each of
    the monthly `inputs`, and `version` holds whatever else it depends on, or `by_month` what one
    vintage does."""

    def make(months: list[str]) -> pa.Table:
        return as_stored(add_up(*(table.only(*months) for table in inputs)))

    kept = Table(project.state / "sums" / name)
    with suppress(OSError):
        if kept.path().with_suffix(".crc32").read_text(errors="replace") != checksum(kept.path()):
            kept.drop(kept.WHOLE)
    sums = update_vintages(kept, inputs, version, make, by_month)
    kept.write(sums)
    return to_frame(sums.rows)
