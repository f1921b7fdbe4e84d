"""The methods that need no model but the pre-score."""

from dataclasses import dataclass

import numpy as np

from credit_assets.errors import InputError
from credit_assets.methods.inference.applicants import Applicants
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.draws import draws, first_are_bad
from credit_assets.methods.inference.prescore import to_log_odds
from credit_assets.methods.inputs import Floats, in_range


class ApprovedOnly(RejectInferrer):
    """`none`: the rejects stay out."""

    uses_pre_score = labels_rejects = False


@dataclass(eq=False, repr=False, kw_only=True)
class SimpleInferrer(RejectInferrer):
    """`simple`: a random share e × `bad_rate` of the rejects is bad; by default the approved's."""

    bad_rate: float | None = None

    uses_pre_score = two_rows = False

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.bad_rate is not None:
            in_range(self.bad_rate, "bad_rate", 0, 1)

    def bad_share(self, rejected: Applicants) -> Floats:
        rate = self.approved_bad_rate_ if self.bad_rate is None else self.bad_rate
        order = np.argsort(draws(rejected, self))
        return first_are_bad(order, rejected.weight, self.bad_rate_factor * rate)


@dataclass(eq=False, repr=False, kw_only=True)
class HardCutoffInferrer(RejectInferrer):
    """`hard_cutoff`: bad at or beyond `cutoff`, or else the riskiest, as many as Σ e·p.

    The cutoff is on the scale of `score_col`. Without one, it is the scorecard's probability of
    bad if it lies in [0, 1], and its points otherwise.
    """

    cutoff: float | None = None

    two_rows = False

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.cutoff is not None:
            in_range(self.cutoff, "cutoff")

    def bad_share(self, rejected: Applicants) -> Floats:
        if self.cutoff is None:
            return riskiest_are_bad(self, rejected, rejected.log_odds)
        score, card = self.reader_.score, self.reader_.scorecard
        if score is not None:
            if score.is_probability and not 0 <= self.cutoff <= 1:
                raise InputError(f"cutoff must lie in [0, 1]: '{self.score_col}' is a probability.")
            limit = score.log_odds(np.array([float(self.cutoff)]))
        elif card is None or 0 <= self.cutoff <= 1:
            limit = to_log_odds(self.cutoff)
        else:
            return np.asarray(card.points(rejected.frame) <= self.cutoff, dtype=float)
        return (rejected.log_odds >= limit).astype(float)


@dataclass(eq=False, repr=False, kw_only=True)
class FuzzyInferrer(RejectInferrer):
    """`fuzzy`: a bad row of weight W·p·e and a good one of W·(1 − p), times `weight_factor`."""

    weight_factor: float = 1.0

    def check_parameters(self) -> None:
        super().check_parameters()
        in_range(self.weight_factor, "weight_factor", 0, brackets="()")

    def bad_share(self, rejected: Applicants) -> Floats:
        return rejected.p_bad

    def reject_weight(self, weight: Floats) -> Floats:
        return weight * self.weight_factor


def riskiest_are_bad(method: RejectInferrer, rejected: Applicants, risk: Floats) -> Floats:
    """As many bads as the pre-score expects, times the factor; ties in `risk` are drawn."""
    if not rejected.weight.any():
        return np.zeros(len(rejected))
    share = method.bad_rate_factor * np.average(rejected.p_bad, weights=rejected.weight)
    order = np.argsort(-risk)
    # Only those who tie with the last bad, or with the first good, need a draw.
    bads = int(first_are_bad(order, rejected.weight, share).sum())
    ranked = risk[order]
    near = np.isin(ranked, ranked[max(bads - 1, 0) : bads + 1])
    tied = order[near]
    order[near] = tied[np.lexsort([draws(rejected.take(tied), method), -risk[tied]])]
    return first_are_bad(order, rejected.weight, share)
