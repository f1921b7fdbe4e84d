"""Loads the application tables in one fixed order, and joins other tables to them by key."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.project import columns as c
from credit_assets.project.settings import Settings
from credit_assets.warehouse.keys import matched
from credit_assets.warehouse.table import Table, to_frame

SAMPLES = pd.CategoricalDtype(["ins", "oos", "oot", "recent", "excluded"])
ROLES = (
    *(c.VINTAGE, c.DECISION, c.SPLIT_KEY, c.CUSTOMER, c.AMOUNT, c.SAMPLING_WEIGHT, c.OLD_SCORE),
    *(c.RANDOM_APPROVAL, c.KNOCK_OUT),
)
TRAINING_ORDER = (c.INFERRED, c.VINTAGE, c.ID, f"-{c.BAD}")


def decided_rows(
    tables: Sequence[Table], columns: Sequence[str], categories: Sequence[str] = ()
) -> pd.DataFrame:
    """The ids and `columns` of one table after the other, each by vintage and then by id."""
    names = list(dict.fromkeys([c.ID, *columns]))
    text = [name for name in (c.DECISION, *categories) if name in names]
    return to_frame(pa.concat_tables([table.arrow(names, text, by=[c.ID]) for table in tables]))


def joined(
    rows: pd.DataFrame,
    table: Table,
    columns: Sequence[str] | None = None,
    decision: str | None = None,
) -> pd.DataFrame:
    """The row that `table` has for each of `rows`, among all or among those of one `decision`."""
    decided = [c.DECISION] * (c.DECISION in table.schema().names)
    names = columns and list(dict.fromkeys([c.ID, *columns, *decided]))
    other = table.arrow(names, [name for name in names or () if name in (c.DECISION, c.SAMPLE)])
    if decided:
        # In the order of `decided_rows`, the ids mostly match as they stand, which saves a lookup.
        wanted = [decision] if decision else ["approved", "rejected"]
        other = pa.concat_tables(other.filter(pc.equal(other[c.DECISION], each)) for each in wanted)
    return to_frame(matched(other, rows[c.ID], table.name))


def with_samples(
    tables: Sequence[Table],
    assignment: Table | pa.Table,
    columns: Sequence[str],
    settings: Settings,
) -> pd.DataFrame:
    """The approved and the rejected, with each one's sample and observed label.

    A loan that stands for sold ones has their weight too.
    """
    rows = decided_rows(tables, columns, settings.features_of("category"))
    if isinstance(assignment, Table):
        assignment = assignment.arrow(None, [c.SAMPLE]).drop_columns([c.VINTAGE, c.DECISION])
    assigned = to_frame(matched(assignment, rows[c.ID], "sample_assignment"))
    sample = assigned[c.SAMPLE].cat.set_categories(SAMPLES.categories)
    # Inserting columns into a wide frame one by one makes pandas warn.
    rows = pd.concat([rows, sample, assigned[c.BAD]], axis=1)
    if c.SAMPLING_WEIGHT in rows and c.STAND_IN in assigned:
        rows[c.SAMPLING_WEIGHT] *= assigned[c.STAND_IN]
    return rows


def training_rows(
    table: Table, settings: Settings, columns: Sequence[str] | None = None
) -> pa.Table:
    """Of `training_set` or a sample of it: the loans, then the rejects, each bad row first."""
    own = [c.ID, c.VINTAGE, c.SAMPLE, c.BAD, c.WEIGHT, c.INFERRED]
    names = None if columns is None else [*own, *columns]
    text = [c.SAMPLE, *settings.features_of("category")]
    return table.arrow(names, text, by=TRAINING_ORDER)
