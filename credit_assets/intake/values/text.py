"""Levels, listed values and keys."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.intake import limits

# What R, pandas, databases and spreadsheets write for "no value". In a category these are levels.
MISSING_MARKS = (
    *("", "na", "n/a", "null", "nan", "<na>", "nat"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
YES, NO = ("1", "true", "t", "yes", "y", "是"), ("0", "false", "f", "no", "n", "否")
_PADDING = " \t\n\r\v\f\0\xa0\u2007\u202f\u200b\u3000\ufeff"
_WHOLE = re.compile(r"(-?\d+)?(?:\.0+|,00?)")


def level(cell: str) -> str:
    """A level as the user spells it, less its padding and a whole number's `.0`.

    >>> [level(cell) for cell in (" Own home ", "1.0", ".00", "007", "NA")]
    ['Own home', '1', '0', '007', 'NA']
    """
    text = unicodedata.normalize("NFC", cell.strip(_PADDING))
    whole = _WHOLE.fullmatch(text)
    return (whole[1] or "0") if whole else text


def level_key(cell: str) -> str:
    """What the spellings of one level or listed value share: case and spacing don't count."""
    return " ".join(level(unicodedata.normalize("NFKC", cell)).casefold().split())


def id_shape(text: str) -> str:
    """An id's form, which identifies nobody.

    >>> id_shape("LN-20417")
    'AA-00000'
    """
    return re.sub(r"\d", "0", re.sub(r"[^\W\d_]", "A", text))


def is_plain(kind: pa.DataType) -> bool:
    """Text, numbers or flags, unlike lists and bytes."""
    return pa.types.is_string(kind) or pa.types.is_primitive(kind)


def as_text(cells: pa.Array) -> pa.Array:
    """A column that came typed, as a text export would show it."""
    if not is_plain(cells.type):
        return pa.array([v if v is None else str(v) for v in cells.to_pylist()], pa.string())
    if not pa.types.is_floating(cells.type):
        return cells.cast(pa.string())
    whole = pc.and_(pc.equal(cells, pc.floor(cells)), pc.less(pc.abs(cells), 1e15))
    digits = pc.if_else(whole, cells, 0.0).cast(pa.int64()).cast(pa.string())
    return pc.if_else(whole, digits, pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()))


def text_bytes(cells: pa.Array) -> np.ndarray:
    """All the cells' bytes, for checks far quicker than a pattern tried on each cell."""
    _, offsets, data = cells.buffers()
    if data is None or not len(cells):
        return np.empty(0, dtype=np.uint8)
    bounds = np.frombuffer(offsets, np.int32)
    return np.frombuffer(data, np.uint8)[bounds[cells.offset] : bounds[cells.offset + len(cells)]]


def holds(cells: pa.Array, characters: str) -> bool:
    """Whether any cell has any of these ASCII characters."""
    return any((text_bytes(cells) == ord(character)).any() for character in characters)


def trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, _PADDING)


def is_missing(cells: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(cells), pa.array([None, *MISSING_MARKS], pa.string()))


def read_keys(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Ids as text, null where blank; and the rows whose id is damaged, which are null too."""
    keys = as_text(cells)
    damaged = np.zeros(len(keys), dtype=bool)
    # Only padding, signs and points, and bytes beyond ASCII, call for a closer look.
    if (text_bytes(keys).view(np.int8) <= ord(",")).any() or holds(keys, ".="):
        keys = pc.replace_substring_regex(trimmed(keys), r'^(?:(\d+)\.0+|="(.*)")$', r"\1\2")
        rounded = pc.match_substring_regex(keys, r"^\d([.,]\d+)?[eE]\+\d+$")
        damaged = flags(rounded)
    lengths = pc.binary_length(keys)
    shortest, longest = (bound.as_py() or 0 for bound in pc.min_max(lengths).values())
    if longest > limits.MAX_KEY_BYTES:
        damaged = damaged | flags(pc.greater(lengths, limits.MAX_KEY_BYTES))
    void = (
        damaged | flags(is_missing(keys)) if shortest <= max(map(len, MISSING_MARKS)) else damaged
    )
    return (pc.if_else(void, None, keys) if void.any() else keys), np.flatnonzero(damaged)


def flags(marks: pa.Array) -> np.ndarray:
    """Arrow's booleans as numpy's, with null as false."""
    return (marks.fill_null(False) if marks.null_count else marks).to_numpy(zero_copy_only=False)
