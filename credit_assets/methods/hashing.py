"""Random draws that depend on a seed and on who a row is, never on where it stands."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

_GOLDEN_GAMMA = 0x9E3779B97F4A7C15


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
    hashes = np.zeros(len(frame), dtype=np.uint64)
    for _, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            # Adding 0.0 turns -0.0 into 0.0, and `where` gives every NaN the same bits.
            numbers = column.to_numpy(dtype=np.float64, na_value=np.nan) + 0.0
            cells = np.where(np.isnan(numbers), np.nan, numbers).view(np.uint64)
        else:
            cells = hash_levels(column)
        hashes = _scramble(hashes ^ cells)
    return hashes


def seeded_uniform(hashes: NDArray[np.uint64], seed: int) -> NDArray[np.float64]:
    """One draw in [0, 1) per hash. Hash once, then draw for as many seeds as are needed."""
    salt = _scramble(np.array([int(seed) % 2**64], dtype=np.uint64))
    return (_scramble(hashes ^ salt) >> np.uint64(11)) * 2.0**-53


def _scramble(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output function: every input bit reaches every output bit."""
    mixed = values + np.uint64(_GOLDEN_GAMMA)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))
