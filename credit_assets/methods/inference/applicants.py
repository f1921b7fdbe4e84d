"""Applications as plain arrays: what every inference method is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from credit_assets.methods.evidence import unit_weight
from credit_assets.methods.hashing import hash_rows
from credit_assets.methods.inputs import Flags, Floats, Positions

# A number feature is float64. A category is uint64: each level's hash, and 0 where it is missing.
Features = dict[str, NDArray[Any]]

OLD_SCORE = "\0old score"  # a name that no feature has


@dataclass(frozen=True)
class Applicants:
    """Row-aligned arrays. What is unknown or not given is NaN, or false for a flag."""

    features: Features
    weight: Floats
    bad: Floats
    log_odds: Floats  # of bad, by the pre-score
    old_score: Floats
    approved: Flags
    random_approval: Flags
    knock_out: Flags
    frame: pd.DataFrame | None = None  # the rows as they were given; a pooled sample has none

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def p_bad(self) -> Floats:
        return expit(self.log_odds)

    @property
    def labelled(self) -> Flags:
        return ~np.isnan(self.bad)

    @property
    def with_old_score(self) -> Features:
        return {**self.features, OLD_SCORE: self.old_score}

    def take(self, rows: NDArray[Any]) -> Self:
        taken = _combine([self], lambda arrays: arrays[0][rows])
        return replace(self, **taken, frame=None if self.frame is None else self.frame.iloc[rows])


def no_one(like: Applicants) -> Applicants:
    return Applicants(**_combine([like], lambda arrays: arrays[0][:0]))


def concatenate(parts: Sequence[Applicants]) -> Applicants:
    return Applicants(**_combine(parts, np.concatenate))


def pool(parts: Sequence[Applicants], max_rows: int) -> Applicants:
    """At most `max_rows` of the parts' rows, in an order that depends on their content alone.

    The scarce kinds (random approvals, bads) are kept whole while there is room, and the weights
    of the rest are raised to match. Weights come back in units of one row's worth of evidence.
    """
    rows = concatenate(parts)
    # The pre-score and the weights stay out, as their last bits depend on the user's units.
    content = [*rows.features.values(), rows.old_score, rows.bad]
    hashes = hash_rows(pd.DataFrame(dict(enumerate(content)), copy=False))
    kind = np.select(
        [rows.random_approval, rows.bad == 1, rows.bad == 0, rows.approved], [0, 1, 2, 3], 4
    )
    strata = [np.flatnonzero((kind == k) & (rows.weight > 0)) for k in range(5)]
    chosen, weights = [], []
    for place, stratum in enumerate(sorted(strata, key=len)):
        count = min(len(stratum), max_rows // (len(strata) - place))
        max_rows -= count
        if count:
            # Even steps along the hashes treat identical rows as separate applicants.
            ordered = stratum[_order(hashes[stratum], rows.weight[stratum])]
            chosen.append(ordered[np.arange(count) * len(stratum) // count])
            weights.append(rows.weight[chosen[-1]] * (len(stratum) / count))
    sample = rows.take(np.concatenate(chosen))
    weight = np.concatenate(weights)
    # Where one class was sampled more thinly, the other's rows still count in full.
    unit = min(unit_weight(weight[sample.bad == bad]) for bad in (0, 1))
    return replace(sample, weight=weight / unit)


def is_category(values: NDArray[Any]) -> bool:
    return values.dtype == np.uint64


def weighted_quantiles(values: Floats, weights: Floats, shares: Any) -> Floats:
    """Quantiles of sorted `values`, halfway between two values where a share falls between them."""
    reached = np.cumsum(weights) / weights.sum()
    sides = (np.searchsorted(reached, np.asarray(shares) + nudge) for nudge in (-1e-12, 1e-12))
    below, above = (values[side.clip(max=len(values) - 1)] for side in sides)
    return (below + above) / 2


def _order(hashes: NDArray[np.uint64], weights: Floats) -> Positions:
    return np.argsort(hashes) if np.ptp(weights) == 0 else np.lexsort((weights, hashes))


def _combine(parts: Sequence[Applicants], join: Callable[[list[Any]], Any]) -> dict[str, Any]:
    names = [field.name for field in fields(Applicants) if field.name not in ("features", "frame")]
    arrays = {name: join([getattr(part, name) for part in parts]) for name in names}
    features = {name: join([part.features[name] for part in parts]) for name in parts[0].features}
    return {"features": features, **arrays}
