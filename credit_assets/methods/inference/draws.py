"""Hard labels in an exact share, drawn by who a reject is and never by where it stands."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.methods.hashing import hash_keys, hash_rows, seeded_uniform
from credit_assets.methods.inference.applicants import Applicants
from credit_assets.methods.inference.options import WEIGHT, Options
from credit_assets.methods.inputs import Floats


def draws(rejected: Applicants, options: Options) -> Floats:
    return seeded_uniform(identities(rejected, options), options.random_state or 0)


def identities(rows: Applicants, options: Options) -> NDArray[np.uint64]:
    """A distinct hash per row, from its id, or else from as much of its content as it takes."""
    frame = rows.frame
    if frame is None:  # a pooled sample, whose order already comes from its content alone
        return np.arange(len(rows), dtype=np.uint64)
    # Adding 0.0 turns -0.0 into 0.0.
    score = np.nan_to_num(rows.log_odds).round(6) + 0.0
    keys = score.view(np.uint64) if options.id_col is None else hash_keys(frame[options.id_col])
    tied, distinct = _ties(keys)
    for column in _columns(rows, frame, options):
        if not tied.size:
            break
        finer = pd.util.hash_array(keys[tied]) ^ hash_rows(
            column.take(tied).infer_objects().to_frame()
        )
        # A column that tells no rows apart, such as the score in other units, must change nothing.
        still_tied, groups = _ties(finer)
        if len(still_tied) < len(tied) or groups > distinct:
            keys[tied] = finer
            tied, distinct = tied[still_tied], groups
    if tied.size:
        numbers = pd.Series(rows.weight[tied]).groupby(keys[tied]).rank(method="first")
        keys[tied] = pd.util.hash_array(keys[tied]) + numbers.to_numpy(np.uint64)
    return keys


def _columns(rows: Applicants, frame: pd.DataFrame, options: Options) -> Iterator[pd.Series]:
    """The features, the other columns, and any known outcome. Weights have no fixed unit."""
    yield from map(pd.Series, rows.features.values())
    skipped = {*rows.features, options.weight_col or WEIGHT, options.target_col}
    yield from (frame[name] for name in sorted(frame, key=str) if name not in skipped)
    yield pd.Series(rows.bad)


def _ties(keys: NDArray[np.uint64]) -> tuple[NDArray[np.intp], int]:
    """The positions of the keys that occur more than once, and how many distinct ones they hold."""
    codes, _ = pd.factorize(keys)
    repeated = np.bincount(codes) > 1
    return np.flatnonzero(repeated[codes]), int(repeated.sum())


def first_are_bad(order: NDArray[np.intp], weights: Floats, share: float) -> Floats:
    """Labels that make the rows first in `order` bad, as near `share` of the weight as can be."""
    midpoints = np.cumsum(weights[order]) - weights[order] / 2
    labels = np.empty(len(order))
    labels[order] = midpoints <= share * weights.sum() * (1 + 1e-9)
    return labels if share > 0 else np.zeros(len(order))
