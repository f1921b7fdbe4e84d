"""Rows that are set aside, each with its line and the first rule that it broke."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.errors import InputError
from credit_assets.intake import limits

SCHEMA = pa.schema(
    {
        "line": pa.int64(),
        "reason": pa.string(),
        "column": pa.string(),
        "value": pa.string(),
        "rule": pa.string(),
    }
)
_SHOWN_CHARACTERS = 200
# By rule: what is wrong with the value, and the mend when a file has too much of it.
RULES = {
    "number": (
        "is not a number",
        "Correct them, or say what the words mean in their source, as in `values: {COLUMN: {WORD: "
        "91}}`, or set `decimal`, or make the column a category.",
    ),
    "date": ("is not a date", 'Correct them, or set `date_format`, such as "%d/%m/%Y".'),
    "flag": ("is not yes or no", "Write 1 and 0, true and false, or yes and no."),
    "required": ("must not be empty", "Fill them in, or take them out of the file."),
    "key": (
        f"is an id that a spreadsheet has rounded, or is over {limits.MAX_KEY_BYTES} bytes",
        "Export the file again, with the ids as text.",
    ),
    "min": ("is below `min`", "Lower `min`, or list a code under `special`."),
    "max": ("is above `max`", "Raise `max`, or list a code under `special`."),
    "weight": ("is a negative weight", "Correct them."),
    "booked": ("is before the month of the application", "Check `columns.booked`."),
    "closed": ("is before the loan was booked", "Check `columns.closed`."),
    "mob": (
        f"is not a whole MOB from 0 to {limits.MAX_MOB}",
        "Check `columns.mob`; a column of dates goes under `columns.snapshot`.",
    ),
    "snapshot": (
        "gives a negative MOB: it is before the loan was booked",
        "Check `columns.snapshot` and `columns.booked`.",
    ),
    "conflict": (
        "has several rows in this file, and they differ",
        "Keep one row per application, or per loan and month, or check `columns.id`.",
    ),
    "not_approved": (
        "has performance, but its application was not approved",
        "Check `decisions`, or take those rows out of the file.",
    ),
    "cells": (
        "has more or fewer cells than the header",
        "Put quotes around values that hold the delimiter, or set `delimiter`.",
    ),
}


def rule_of(kind: str) -> str:
    """The rule that an unreadable cell of this kind of field breaks."""
    return {"count": "number", "term": "number", "link": "key"}.get(kind, kind)


def entries(lines: np.ndarray, column: str | None, values: pa.Array, rule: str) -> pa.Table:
    shown = pc.utf8_slice_codeunits(values.cast(pa.string()).fill_null(""), 0, _SHOWN_CHARACTERS)
    # Reasons reach messages and logs, so only `value` holds anything of the applicant's.
    texts = (f"{column or 'The row'} {RULES[rule][0]}", column, rule)
    reasons, columns, rules = (pa.repeat(pa.scalar(t, pa.string()), len(lines)) for t in texts)
    return pa.table([lines.astype(np.int64), reasons, columns, shown, rules], schema=SCHEMA)


def in_line_order(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables([SCHEMA.empty_table(), *tables]).sort_by("line")


def check_share(file: str, quarantined: pa.Table, rows: int) -> None:
    """A few bad rows are life. Many mean that the file is being read wrongly."""
    if len(quarantined) <= limits.MAX_QUARANTINED_SHARE * rows:
        return
    raise InputError(
        f"{file}: {len(quarantined):,} of its {rows:,} rows ({len(quarantined) / rows:.1%}) would "
        f"be quarantined, and the limit is {limits.MAX_QUARANTINED_SHARE:.0%}. For example:\n"
        + examples(quarantined)
    )


def examples(quarantined: pa.Table) -> str:
    """The first lines that broke the commonest rule, and its mend."""
    counts = pc.value_counts(quarantined["rule"]).to_pylist()
    commonest = max(counts, key=lambda count: count["counts"])["values"]
    rows = quarantined.filter(pc.equal(quarantined["rule"], commonest))[:3].to_pylist()
    return "".join(f"  line {row['line']}: {row['reason']}\n" for row in rows) + RULES[commonest][1]
