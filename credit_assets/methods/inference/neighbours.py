"""Extrapolation from the most similar approved loans."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.methods.hashing import hash_rows
from credit_assets.methods.inference.applicants import Applicants, pool
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.basis import Basis
from credit_assets.methods.inputs import Floats, in_range

# A standard deviation is 128 long, and so is the way between two levels, or to a special code.
_LENGTHS = {"intercept": 1, "linear": 128, "mass": 0, "level": 128 / 2**0.5, "code": 128}
_GROUP, _BATCH_ROWS = 8, 64


@dataclass(eq=False, repr=False, kw_only=True)
class ExtrapolationInferrer(RejectInferrer):
    """`extrapolation`: two rows, by the bad rate of the `n_neighbors` nearest approved loans.

    A loan of weight 2 counts as two neighbours. Neighbours are sought among at most `max_rows`
    applications, which keeps the cost linear in the rejects.
    """

    n_neighbors: int = 25
    max_rows: int = 20_000

    uses_pre_score = False
    uses_features = True

    def check_parameters(self) -> None:
        super().check_parameters()
        in_range(self.n_neighbors, "n_neighbors", 1, whole=True)
        in_range(self.max_rows, "max_rows", 100, whole=True)

    def learn(self, approved: Applicants, rejected: Applicants, unlabelled: Applicants) -> None:
        sample = pool([approved, rejected], self.max_rows)
        self.basis_ = Basis(
            sample.features, sample.weight, sample.labelled, self.reader_.special_values
        )
        loans = sample.take(sample.labelled)
        places = self._places(self.basis_.design(loans.features))
        # Loans in one place are pooled, so that no tie is broken in favour of a class.
        hashes = hash_rows(pd.DataFrame(places.T, copy=False))
        _, first, place = np.unique(hashes, return_index=True, return_inverse=True)
        weight = np.bincount(place, loans.weight)
        padding = (0, -len(first) % _GROUP)
        self.weight_ = np.pad(weight, padding)
        self.bad_rate_ = np.pad(np.bincount(place, loans.weight * loans.bad) / weight, padding)
        # A reject's place is 1 in the first row, so its product with this ranks the distances.
        self.places_ = np.pad(-2 * places[:, first], ((0, 0), padding))
        self.places_[0] = np.pad((places[:, first] ** 2).sum(axis=0), padding, constant_values=1e30)

    def bad_share(self, rejected: Applicants) -> Floats:
        shares = []
        for _, design in self.basis_.blocks(rejected.features):
            places = self._places(design).T
            for batch in np.array_split(places, -(-len(places) // _BATCH_ROWS)):
                nearest = smallest(batch @ self.places_, self.n_neighbors)
                reached = self.weight_[nearest].cumsum(axis=1).clip(max=self.n_neighbors)
                counted = np.diff(reached, axis=1, prepend=0)
                shares.append((self.bad_rate_[nearest] * counted).sum(axis=1) / reached[:, -1])
        return np.concatenate(shares)

    def _places(self, design: Floats) -> NDArray[np.float32]:
        """Coordinates in whole numbers, whose sums of products are exact in any order."""
        lengths = self.basis_.per_term(_LENGTHS)
        return np.rint(design[lengths > 0] * lengths[lengths > 0, None]).astype(np.float32)


def smallest(values: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    """Each row's `count` smallest columns, in order. The width must be a multiple of `_GROUP`.

    They lie within the `count` groups of columns with the smallest minima, which are quick to find.
    """
    rows, groups = len(values), values.shape[1] // _GROUP
    minima = values.reshape(rows, _GROUP, groups).min(axis=1)
    best = np.argpartition(minima, min(count, groups) - 1, axis=1)[:, :count]
    columns = (best[:, None, :] + groups * np.arange(_GROUP)[:, None]).reshape(rows, -1)
    row = np.arange(rows)[:, None]
    candidates = values.take(columns + row * values.shape[1])
    chosen = np.argpartition(candidates, min(count, columns.shape[1]) - 1, axis=1)[:, :count]
    return columns[row, chosen[row, np.argsort(candidates[row, chosen], axis=1)]]
