"""The plain additive models, of approval above all, that several methods share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from credit_assets.methods.inference.applicants import Applicants, pool
from credit_assets.methods.inference.basis import Basis
from credit_assets.methods.inference.shortlist import shortlisted
from credit_assets.methods.inputs import Floats
from credit_assets.methods.ridge import fit_ridge, probit

PLAIN_ROWS = 20_000  # enough for a model with a few terms per feature
PENALTY = {"intercept": 0.01, "linear": 1, "mass": 25, "level": 4, "code": 2}


@dataclass(frozen=True)
class ApprovalModel:
    """P(approved), by a logit on the features and the old score."""

    basis: Basis
    coefficients: Floats

    def probability(self, rows: Applicants) -> Floats:
        parts = (self.coefficients @ design for _, design in self.basis.blocks(rows.with_old_score))
        return expit(np.concatenate([[], *parts]))


def fit_approval(
    parts: Sequence[Applicants], special_values: Mapping[str, Sequence[float]]
) -> ApprovalModel:
    sample = shortlisted(pool(parts, PLAIN_ROWS))
    basis = Basis(sample.with_old_score, sample.weight, sample.labelled, special_values)
    design, approved = basis.design(sample.with_old_score), sample.approved.astype(np.float64)
    fit = fit_ridge(design, approved, sample.weight, basis.per_term(PENALTY))
    return ApprovalModel(basis, fit.coefficients)


def fit_policy(
    design: Floats, sample: Applicants, penalty: Floats, start: Floats | None = None
) -> Floats:
    """A probit of the policy's verdict, which was no for the random approvals.

    Knock-outs stay out: a rule decided them, whatever the index.
    """
    passed = (sample.approved & ~sample.random_approval).astype(np.float64)
    weights = sample.weight * ~sample.knock_out
    return fit_ridge(design, passed, weights, penalty, probit, start).coefficients
