"""Hard labels in an exact share, drawn by who a reject is and never by where it stands."""

import numpy as np
import pandas as pd

from credit_assets.methods.hashing import hash_keys, hash_rows, seeded_uniform
from credit_assets.methods.inference.applicants import Applicants
from credit_assets.methods.inputs import Floats


def draws(rejected: Applicants, id_col: str | None, seed: int | None) -> Floats:
    """A uniform number per reject, from its id, or else from its features and pre-score."""
    frame = rejected.frame
    assert frame is not None
    if id_col is not None:
        keys = hash_keys(frame[id_col])
    else:
        content = [*rejected.features.values(), rejected.log_odds]
        keys = hash_rows(pd.DataFrame(dict(enumerate(content))).round(6))
    # Rows that tie are numbered in the order of their other columns.
    tied = np.flatnonzero(pd.Series(keys).duplicated(keep=False))
    if tied.size:
        columns = [hash_rows(frame[[name]].take(tied)) for name in sorted(frame, key=str)]
        tied = tied[np.lexsort([*columns, keys[tied]])]
        keys[tied] += pd.Series(tied).groupby(keys[tied]).cumcount().to_numpy(np.uint64)
    return seeded_uniform(keys, seed or 0)


def first_are_bad(order: np.ndarray, weights: Floats, share: float) -> Floats:
    """Labels that make the rows first in `order` bad, as near `share` of the weight as can be."""
    midpoints = np.cumsum(weights[order]) - weights[order] / 2
    labels = np.empty(len(order))
    labels[order] = midpoints <= share * weights.sum() * (1 + 1e-9)
    return labels if share > 0 else np.zeros(len(order))
