"""The plain additive logit that the classic methods use for approval and for refitting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from credit_assets.methods.inference.applicants import Applicants, pool
from credit_assets.methods.inference.basis import Basis
from credit_assets.methods.inference.regression import fit_ridge
from credit_assets.methods.inputs import Floats

MAX_ROWS = 100_000
PENALTY = {
    "intercept": 0.01,
    "linear": 1,
    "rank": 25,
    "hinge": 100,
    "mass": 25,
    "level": 4,
    "code": 2,
}


@dataclass(frozen=True)
class ApprovalModel:
    """P(approved), from the features and the old score."""

    basis: Basis
    coefficients: Floats

    def probability(self, rows: Applicants) -> Floats:
        return expit(self.basis.index(rows.with_old_score, self.coefficients))


def fit_approval(
    parts: Sequence[Applicants], special_values: Mapping[str, Sequence[float]]
) -> ApprovalModel:
    sample = pool(parts, MAX_ROWS)
    basis = Basis(sample.with_old_score, sample.weight, sample.labelled, special_values)
    design, approved = basis.design(sample.with_old_score), sample.approved.astype(np.float64)
    fit = fit_ridge(design, approved, sample.weight, basis.per_term(PENALTY))
    return ApprovalModel(basis, fit.coefficients)
