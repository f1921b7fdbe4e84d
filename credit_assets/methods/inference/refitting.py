"""The methods that refit a model on their own labels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from credit_assets.methods.inference.additive import PENALTY, PLAIN_ROWS
from credit_assets.methods.inference.applicants import Applicants, pool
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.basis import Basis
from credit_assets.methods.inference.classic import riskiest_are_bad
from credit_assets.methods.inference.shortlist import shortlisted
from credit_assets.methods.inputs import Floats, in_range
from credit_assets.methods.ridge import fit_ridge


@dataclass(eq=False, repr=False, kw_only=True)
class _Refitting(RejectInferrer):
    """Labels by the pre-score, then by an additive logit refitted on the labels so far."""

    max_iter: int = 10

    uses_features = True
    two_rows = False

    def check_parameters(self) -> None:
        super().check_parameters()
        in_range(self.max_iter, "max_iter", 1, whole=True)

    def learn(self, approved: Applicants, rejected: Applicants, unlabelled: Applicants) -> None:
        sample = shortlisted(pool([approved, rejected], PLAIN_ROWS))
        self.basis_ = Basis(
            sample.features, sample.weight, sample.labelled, self.reader_.special_values
        )
        design, penalty = self.basis_.design(sample.features), self.basis_.per_term(PENALTY)
        is_reject = ~sample.approved
        rejects, bad = sample.take(is_reject), sample.bad.copy()

        self.rounds_: list[Floats] = []
        risk, coefficients = rejects.log_odds, None
        while len(rejects) and len(self.rounds_) < self.max_iter:
            labels = self._relabel(rejects, risk, bad[is_reject])
            if np.array_equal(labels, bad[is_reject], equal_nan=True):
                break
            bad[is_reject] = labels
            known = np.nan_to_num(bad), sample.weight * ~np.isnan(bad)
            coefficients = fit_ridge(design, *known, penalty, start=coefficients).coefficients
            self.rounds_.append(coefficients)
            risk = (coefficients @ design)[is_reject].round(10)
        self.n_iter_ = len(self.rounds_)

    def bad_share(self, rejected: Applicants) -> Floats:
        labels = self._relabel(rejected, rejected.log_odds, np.full(len(rejected), np.nan))
        if self.rounds_:
            models = np.array(self.rounds_)
            risks = np.hstack([models @ part for _, part in self.basis_.blocks(rejected.features)])
            for risk in risks.round(10):
                labels = self._relabel(rejected, risk, labels)
        return labels

    def _relabel(self, rejected: Applicants, risk: Floats, labels: Floats) -> Floats:
        raise NotImplementedError

    def _probability(self, risk: Floats) -> Floats:
        return expit(risk + np.log(self.bad_rate_factor)).round(9)


@dataclass(eq=False, repr=False, kw_only=True)
class ReclassificationInferrer(_Refitting):
    """`reclassification`: hard labels, refitted until they are stable or for `max_iter` rounds.

    A reject is bad if its probability reaches `threshold`. Without one the riskiest are bad, as
    many as the pre-score's Σ e·p, since at usual bad rates hardly anyone reaches 0.5.
    """

    threshold: float | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.threshold is not None:
            in_range(self.threshold, "threshold", 0, 1, brackets="()")

    def learn(self, approved: Applicants, rejected: Applicants, unlabelled: Applicants) -> None:
        super().learn(approved, rejected, unlabelled)
        del self.rounds_[:-1]  # each round replaces all the labels of the one before

    def _relabel(self, rejected: Applicants, risk: Floats, labels: Floats) -> Floats:
        if self.threshold is None:
            return riskiest_are_bad(self, rejected, risk)
        return (self._probability(risk) >= self.threshold).astype(np.float64)


@dataclass(eq=False, repr=False, kw_only=True)
class SelfLearningInferrer(_Refitting):
    """`self_learning`: confident labels only, in up to `max_iter` rounds.

    A reject gets its final label once its probability of bad, or of good, reaches `threshold`.
    Those that never get there are left out.
    """

    threshold: float = 0.75

    def check_parameters(self) -> None:
        super().check_parameters()
        in_range(self.threshold, "threshold", 0.5, 1, brackets="[)")

    def _relabel(self, rejected: Applicants, risk: Floats, labels: Floats) -> Floats:
        p_bad = self._probability(risk)
        confident = np.select(
            [p_bad >= self.threshold, 1 - p_bad >= self.threshold], [1, 0], np.nan
        )
        return np.where(np.isnan(labels), confident, labels)
