"""Who a row is, as the hash that its random draws come from."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.methods.hashing import hash_keys, hash_rows
from credit_assets.methods.inputs import in_range, require_columns

Hashes: TypeAlias = NDArray[np.uint64]
RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def as_seed(random_state: RandomState) -> int:
    """The seed itself; else one drawn from the given generator, or from fresh entropy."""
    if random_state is None or isinstance(
        random_state, np.random.RandomState | np.random.Generator
    ):
        return int.from_bytes((random_state or np.random.default_rng()).bytes(4))
    in_range(random_state, "random_state", 0, whole=True)
    return int(random_state)


def row_hashes(frame: pd.DataFrame, id_col: Any = None, group_col: Any = None) -> Hashes:
    """The hash of each row's group; without one, of its id; without that, of its content.

    Rows that share a group or an id share a hash. Rows that only look alike don't.
    """
    keys = [name for name in (group_col, id_col) if name is not None]
    require_columns(frame, keys)
    hashes, unkeyed = np.empty(len(frame), dtype=np.uint64), np.arange(len(frame))
    for name in keys:
        column = frame[name].take(unkeyed)
        known = column.notna().to_numpy()
        hashes[unkeyed[known]] = hash_keys(column[known])
        unkeyed = unkeyed[~known]
    if unkeyed.size:
        rest = (frame.take(unkeyed) if keys else frame).infer_objects()
        as_text = {name: "str" for name, dtype in rest.dtypes.items() if dtype == np.dtype(object)}
        hashes[unkeyed] = told_apart(hash_rows(rest.astype(as_text) if as_text else rest))
    return hashes


def told_apart(hashes: Hashes) -> Hashes:
    """A new hash for each repeat of an earlier one, so that copies are drawn independently."""
    if not has_repeats(hashes):
        return hashes
    return hashes + pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy(np.uint64)


def has_repeats(hashes: Hashes) -> bool:
    ordered = np.sort(hashes)
    return bool((ordered[1:] == ordered[:-1]).any())
