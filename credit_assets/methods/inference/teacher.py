"""The model behind `auto`: one additive ridge logit, smooth so that it extrapolates."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from credit_assets.methods.inference.applicants import Applicants, Features
from credit_assets.methods.inference.basis import Basis
from credit_assets.methods.inference.regression import fit_ridge, probit, reestimate_penalties
from credit_assets.methods.inputs import Floats

OLD_SCORE = "\0old score"
PENALTY = {
    "intercept": 0.01,
    "linear": 50,
    "rank": 50,
    "hinge": 100,
    "mass": 25,
    "level": 25,
    "code": 2,
}


class Teacher:
    def __init__(self, sample: Applicants, special_values: Mapping[str, Sequence[float]]) -> None:
        labelled = sample.labelled
        self.basis = Basis(self._inputs(sample), sample.weight, labelled, special_values)
        design = self.basis.design(self._inputs(sample), spare=1)
        penalty = self.basis.per_term(PENALTY)
        old = self.basis.owners == OLD_SCORE
        penalty[old & (self.basis.kinds == "linear")] = 1
        passed = (sample.approved & ~sample.random_approval).astype(float)
        policy = fit_ridge(design[:-1], passed, sample.weight, penalty, probit).coefficients
        self.policy = policy / max((policy @ design[:-1]).std(), 1e-3)
        design[-1] = self.policy @ design[:-1]
        known = design[:, labelled], sample.bad[labelled], sample.weight[labelled]
        fit = fit_ridge(*known, np.append(penalty, 4))
        groups = pd.factorize(self.basis.kinds)[0] * ~old * (self.basis.kinds != "code")
        self.coefficients = reestimate_penalties(fit, np.append(groups, 0), 2).coefficients

    def p_bad(self, rejected: Applicants) -> Floats:
        merged = self.coefficients[:-1] + self.coefficients[-1] * self.policy
        return expit(self.basis.index(self._inputs(rejected), merged))

    def _inputs(self, rows: Applicants) -> Features:
        return {**rows.features, OLD_SCORE: rows.old_score}
