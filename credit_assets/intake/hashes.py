"""64-bit hashes of keys and rows, so that matching and comparing never touch text."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

from credit_assets.intake.values.text import text_bytes
from credit_assets.methods.hashing import repeats_in

NO_KEY = 0
_CACHED_ROWS = 50_000  # few enough for the steps of a hash to stay in the processor's cache


def hash_ids(ids: pa.Array) -> np.ndarray:
    """Eight bytes at a time, without a Python string for any. Null gives NO_KEY."""
    hashes = np.zeros(len(ids), dtype=np.uint64)
    ids = ids.fill_null("") if ids.null_count else ids
    words = -(-(pc.max(pc.binary_length(ids)).as_py() or 0) // 8)
    padded = text_bytes(pc.ascii_rpad(ids, 8 * words, "\0")).view("<u8").reshape(len(ids), words)
    # Zero hashes to zero, so going backwards the amount of padding makes no difference.
    for word in padded.T[::-1]:
        hashes = hash_array(hashes ^ word)
    return hashes


def hash_texts(texts: Sequence[str]) -> np.ndarray:
    digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<u8")


def hash_columns(columns: Iterable[np.ndarray], start: np.ndarray) -> np.ndarray:
    """Fold columns of numbers, flags or hashes into the hashes that the rows `start` with."""
    hashes = start.copy()
    for column in columns:
        for first in range(0, len(hashes), _CACHED_ROWS):
            part, cells = hashes[first : first + _CACHED_ROWS], column[first : first + _CACHED_ROWS]
            if cells.dtype == np.float64:
                cells = np.fmin(cells, np.inf).view(np.uint64)  # one value for every NaN
            part += np.uint64(1)
            part ^= cells.astype(np.uint64, copy=False)
            part[:] = hash_array(part)
    return hashes


class HashIndex:
    """Finds hashes among distinct ones. NO_KEY may stand anywhere, and is never found.

    A hash's first bits are its place in a table, which is several times as quick as an index of
    pandas. That takes only the few whose place is taken.
    """

    def __init__(self, hashes: np.ndarray) -> None:
        self._hashes = np.append(hashes, np.uint64(NO_KEY))  # which is what -1 points to
        rows = np.flatnonzero(hashes != NO_KEY).astype(np.int32)
        self._bits = (2 * len(rows) + 1).bit_length()
        places, self._table = self._places(hashes.take(rows)), np.full(2**self._bits, -1, np.int32)
        self._table[places] = rows
        displaced = rows[self._table.take(places) != rows]
        self._displaced, self._index = np.append(displaced, -1), pd.Index(hashes.take(displaced))
        self._index.get_indexer(self._hashes[-1:])  # builds it, which threads must not do at once

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Each one's row, or -1."""
        rows = self._table.take(self._places(hashes))
        missed = np.flatnonzero(self._hashes.take(rows) != hashes)
        rows[missed] = self._displaced.take(self._index.get_indexer(hashes.take(missed)))
        return rows

    def _places(self, hashes: np.ndarray) -> np.ndarray:
        return (hashes >> np.uint64(64 - self._bits)).view(np.int64)


def is_shared(keys: np.ndarray) -> np.ndarray:
    """Which keys occur more than once."""
    if not len(repeats := repeats_in(keys)):
        return np.zeros(len(keys), dtype=bool)
    return pc.is_in(keys, pa.array(repeats)).to_numpy(zero_copy_only=False)
