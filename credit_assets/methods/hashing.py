"""Random draws that depend on a seed and on who a row is, never on where it stands."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from credit_assets.methods.inputs import as_floats

_BLOCK_ROWS = 32_768


def hash_keys(keys: ArrayLike) -> NDArray[np.uint64]:
    """Hash each key as text, so that 123, 123.0 and "123" are one key."""
    column = pd.Series(keys)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column))
    if pd.api.types.is_float_dtype(column) and (column.dropna() % 1 == 0).all():
        column = column.astype("Int64")
    text = column.astype("str").to_numpy(dtype=object, na_value="")
    return pd.util.hash_array(text, categorize=False)


def hash_levels(column: pd.Series) -> NDArray[np.uint64]:
    """As `hash_keys`, for a column with few distinct values. A missing one gives 0."""
    codes, levels = pd.factorize(column)
    return np.append(hash_keys(levels), np.uint64(0))[codes]


def hash_rows(frame: pd.DataFrame) -> NDArray[np.uint64]:
    """Hash each row's content, whatever the dtypes that hold it. Equal rows hash alike."""
    hashes, numbers = np.zeros(len(frame), dtype=np.uint64), np.empty(len(frame))
    for name, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            # Zero and NaN can each be written in several patterns of bits. These leave one.
            is_numpy = isinstance(column.dtype, np.dtype)
            np.add(column.to_numpy() if is_numpy else as_floats(column, name), 0.0, out=numbers)
            numbers[np.isnan(numbers)] = np.nan
            hashes ^= numbers.view(np.uint64)
        else:
            hashes ^= hash_levels(column)
        _scramble(hashes)
    return hashes


def repeats_in(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Each occurrence of a hash after its first."""
    # Halves sort in a third of the time, and leave only a few suspects to compare whole.
    halves = hashes.astype(np.uint32)
    halves.sort()
    suspected = np.zeros(2**16, dtype=bool)
    suspected[halves[1:][halves[1:] == halves[:-1]].astype(np.uint16)] = True
    ordered = np.sort(hashes[suspected[hashes.astype(np.uint16)]])
    return ordered[1:][ordered[1:] == ordered[:-1]]


def seeded_uniform(hashes: NDArray[np.uint64], seed: int) -> NDArray[np.float64]:
    """One draw in [0, 1) per hash. Hash once, then draw for as many seeds as are needed."""
    salt = _scramble(np.array([int(seed) % 2**64], dtype=np.uint64))
    bits = _scramble(hashes ^ salt)
    bits >>= 11
    return np.multiply(bits.view(np.int64), 2.0**-53, dtype=np.float64)


def _scramble(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output function, in place and in blocks that stay in the processor's cache."""
    for start in range(0, len(values), _BLOCK_ROWS):
        block = values[start : start + _BLOCK_ROWS]
        block += 0x9E3779B97F4A7C15
        block ^= block >> 30
        block *= 0xBF58476D1CE4E5B9
        block ^= block >> 27
        block *= 0x94D049BB133111EB
        block ^= block >> 31
    return values
