"""Extrapolation from the most similar approved loans."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from credit_assets.methods.hashing import hash_rows
from credit_assets.methods.inference.applicants import Applicants, pool
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.basis import Basis
from credit_assets.methods.inputs import Floats, in_range
from credit_assets.methods.neighbours import nearest

# A standard deviation is 128 long, and so is the way between two levels, or to a special code.
_LENGTHS = {"intercept": 0, "linear": 128, "mass": 0, "level": 128 / 2**0.5, "code": 128}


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
        hashes = hash_rows(pd.DataFrame(places, copy=False))
        _, first, place = np.unique(hashes, return_index=True, return_inverse=True)
        self.places_, self.weight_ = places[first], np.bincount(place, loans.weight)
        self.bad_rate_ = np.bincount(place, loans.weight * loans.bad) / self.weight_

    def bad_share(self, rejected: Applicants) -> Floats:
        shares = []
        for _, design in self.basis_.blocks(rejected.features):
            _, found = nearest(self.places_, self._places(design), self.n_neighbors)
            reached = self.weight_[found].cumsum(axis=1).clip(max=self.n_neighbors)
            counted = np.diff(reached, axis=1, prepend=0)
            shares.append((self.bad_rate_[found] * counted).sum(axis=1) / reached[:, -1])
        return np.concatenate(shares)

    def _places(self, design: Floats) -> Floats:
        """Coordinates in whole numbers, whose sums of products are exact in any order."""
        lengths = self.basis_.per_term(_LENGTHS)
        return np.rint(design[lengths > 0] * lengths[lengths > 0, None]).T
