"""Who a row is, as the hash that its random draws come from."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.methods.hashing import hash_keys, hash_rows, repeats_in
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


def row_hashes(frame: pd.DataFrame, *key_columns: Any) -> Hashes:
    """The hash of the first key that each row has; without any, of its content.

    Rows that share a key share a hash. Rows that only look alike don't.
    """
    require_columns(frame, keys := [name for name in key_columns if name is not None])
    if keys:
        hashes, unkeyed = hash_keys(frame[keys[0]]), frame[keys[0]].isna().to_numpy()
        if unkeyed.any():
            hashes[unkeyed] = row_hashes(frame[unkeyed], *keys[1:])
        return hashes
    if any(dtype == np.dtype(object) for dtype in frame.dtypes):
        frame = frame.infer_objects()
        frame = frame.astype({n: "str" for n, t in frame.dtypes.items() if t == np.dtype(object)})
    return told_apart(hash_rows(frame))


def told_apart(hashes: Hashes) -> Hashes:
    """A new hash for each repeat of an earlier one, so that copies are drawn independently."""
    if not repeats_in(hashes).size:
        return hashes
    return hashes + pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy(np.uint64)
