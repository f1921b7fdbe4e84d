"""Extrapolation from the most similar approved loans."""

from dataclasses import dataclass

import numpy as np

from credit_assets.methods.inference.applicants import Applicants, pool
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.basis import Basis
from credit_assets.methods.inputs import Floats, in_range

# Numbers count in standard deviations; two different levels lie one unit apart.
_LENGTHS = {"linear": 1.0, "level": 0.5**0.5, "code": 1.0}


@dataclass(eq=False, repr=False, kw_only=True)
class ExtrapolationInferrer(RejectInferrer):
    """`extrapolation`: two rows, by the bad rate of the `n_neighbors` nearest approved loans.

    A loan of weight 2 counts as two neighbours. Neighbours are sought among at most `max_rows`
    applications, which keeps the cost linear in the rejects.
    """

    n_neighbors: int = 50
    max_rows: int = 30_000

    uses_pre_score = False
    uses_features = True

    def check_parameters(self) -> None:
        super().check_parameters()
        in_range(self.n_neighbors, "n_neighbors", 1, whole=True)
        in_range(self.max_rows, "max_rows", 100, whole=True)

    def learn(self, approved: Applicants, rejected: Applicants, unlabelled: Applicants) -> None:
        from sklearn.neighbors import NearestNeighbors

        sample = pool([approved, rejected], self.max_rows)
        self.basis_ = Basis(
            sample.features, sample.weight, sample.labelled, self.reader_.special_values
        )
        loans = sample.take(sample.labelled)
        self.bad_, self.weight_ = loans.bad, loans.weight
        count = min(self.n_neighbors, len(loans))
        self.search_ = NearestNeighbors(n_neighbors=count, algorithm="kd_tree")
        self.search_.fit(self._places(self.basis_.design(loans.features)))

    def bad_share(self, rejected: Applicants) -> Floats:
        shares = np.empty(len(rejected))
        for rows, design in self.basis_.blocks(rejected.features):
            nearest = self.search_.kneighbors(self._places(design), return_distance=False)
            reached = self.weight_[nearest].cumsum(axis=1).clip(max=self.n_neighbors)
            counted = np.diff(reached, axis=1, prepend=0)
            shares[rows] = np.average(self.bad_[nearest], axis=1, weights=counted)
        return shares

    def _places(self, design: Floats) -> Floats:
        lengths = np.array([_LENGTHS.get(kind, 0.0) for kind in self.basis_.kinds])
        lengths[0] = 1  # the intercept moves no distance, and is there even if no feature varies
        return design[lengths > 0].T * lengths[lengths > 0]
