"""Hard labels in an exact share, drawn by who a reject is and never by where it stands."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.methods.hashing import hash_keys, hash_rows, seeded_uniform
from credit_assets.methods.inference.applicants import Applicants
from credit_assets.methods.inputs import Floats


def draws(rejected: Applicants, id_col: str | None, seed: int | None) -> Floats:
    return seeded_uniform(identities(rejected, id_col), seed or 0)


def identities(rows: Applicants, id_col: str | None) -> NDArray[np.uint64]:
    """A distinct hash per row, from its id, or else from its features and pre-score."""
    frame = rows.frame
    if frame is None:  # a pooled sample, whose order already comes from its content alone
        return np.arange(len(rows), dtype=np.uint64)
    if id_col is not None:
        keys = hash_keys(frame[id_col])
    else:
        content = [*rows.features.values(), rows.log_odds]
        keys = hash_rows(pd.DataFrame(dict(enumerate(content))).round(6))
    # Rows that tie are numbered in the order of their other columns.
    tied = np.flatnonzero(pd.Series(keys).duplicated(keep=False))
    if tied.size:
        columns = [hash_rows(frame[[name]].take(tied)) for name in sorted(frame, key=str)]
        tied = tied[np.lexsort([*columns, keys[tied]])]
        keys[tied] += pd.Series(tied).groupby(keys[tied]).cumcount().to_numpy(np.uint64)
    return keys


def first_are_bad(order: NDArray[np.intp], weights: Floats, share: float) -> Floats:
    """Labels that make the rows first in `order` bad, as near `share` of the weight as can be."""
    midpoints = np.cumsum(weights[order]) - weights[order] / 2
    labels = np.empty(len(order))
    labels[order] = midpoints <= share * weights.sum() * (1 + 1e-9)
    return labels if share > 0 else np.zeros(len(order))
