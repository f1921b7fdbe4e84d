"""A lender's own marks for an empty cell."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.intake.values.text import trimmed

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


def without_marks(cells: pa.Array, marks: Sequence[str], numbers_too: bool = True) -> pa.Array:
    """Null where a whole cell is a mark, in any case. An id may well be a number such as 9999.

    >>> without_marks(pa.array([" . ", "NONE", "-9.00", "-9.5"]), [".", "None", "-9"]).to_pylist()
    [None, None, None, '-9.5']
    """
    numbers = [mark for mark in marks if _NUMBER.fullmatch(mark)]
    patterns = [re.escape(mark.strip()) for mark in marks if mark not in numbers]
    numbers = numbers if numbers_too else []
    if not pa.types.is_string(cells.type):
        listed = pa.array(map(float, numbers), pa.float64())
        marked = pc.is_in(cells.cast(pa.float64(), safe=False), listed) if numbers else None
    else:
        patterns += map(_with_any_zeros, numbers)
        either = f"(?i)^({'|'.join(patterns)})$"
        marked = pc.match_substring_regex(trimmed(cells), either) if patterns else None
    return cells if marked is None else pc.if_else(marked, None, cells)


def _with_any_zeros(number: str) -> str:
    whole, _, fraction = number.partition(".")
    return (
        f"{whole}[.,]{fraction.rstrip('0')}0*" if fraction.strip("0") else f"{whole}([.]0*|,00?)?"
    )
