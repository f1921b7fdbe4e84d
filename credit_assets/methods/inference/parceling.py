"""Parceling, and the two-stage method that adjusts the score before it parcels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from credit_assets.errors import InputError
from credit_assets.methods.inference import reading
from credit_assets.methods.inference.additive import fit_approval
from credit_assets.methods.inference.applicants import Applicants, weighted_quantiles
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.draws import draws, first_are_bad
from credit_assets.methods.inference.prescore import read_score, to_log_odds
from credit_assets.methods.inputs import Floats, in_range, one_of


@dataclass(eq=False, repr=False, kw_only=True)
class ParcelingInferrer(RejectInferrer):
    """`parceling`: in each band of the score, a share min(1, e × approved bad rate) is bad.

    The `n_parcels` bands cut the `range` of "all", the "approved" or the "rejected", with `spacing`
    by the approved's "quantile" or by equal "width". `parcel_edges_` are log-odds of bad, so
    `parcel_rates_` run from the safest parcel to the riskiest. A parcel is [lower, upper); outliers
    join the end parcels, and a parcel with no approved loan interpolates its neighbours' rates.
    """

    n_parcels: int = 10
    spacing: str = "quantile"
    range: str = "all"

    two_rows = False

    def check_parameters(self) -> None:
        super().check_parameters()
        in_range(self.n_parcels, "n_parcels", 1, 10_000, whole=True)
        self._layout()

    def learn(self, approved: Applicants, rejected: Applicants, unlabelled: Applicants) -> None:
        spacing, whose = self._layout()
        risk, counted = self._risk(approved), self._scored_loans(approved)
        order = counted[np.argsort(risk[counted])]
        risk, weight, bad = risk[order], approved.weight[order], approved.bad[order]

        reject_risk = self._risk(rejected)[rejected.weight > 0]
        spans = {"approved": risk, "rejected": reject_risk, "all": np.append(risk, reject_risk)}
        span = spans[whose] if reject_risk.size else risk
        low, high = span.min(), span.max()
        shares = np.arange(1, self.n_parcels) / self.n_parcels
        within = (risk >= low) & (risk <= high)
        if spacing == "quantile" and within.any():
            cuts = weighted_quantiles(risk[within], weight[within], shares)
        else:
            cuts = low + (high - low) * shares
        cuts = np.unique(cuts.round(10))
        self.parcel_edges_ = np.concatenate([[low], cuts[cuts > low], [high]])

        parcel, count = self._parcel(risk), len(self.parcel_edges_) - 1
        total, bads = (np.bincount(parcel, sums, count) for sums in (weight, weight * bad))
        filled = np.flatnonzero(total)
        self.parcel_rates_ = np.interp(np.arange(count), filled, bads[filled] / total[filled])

    def bad_share(self, rejected: Applicants) -> Floats:
        parcel = self._parcel(self._risk(rejected))
        draw = draws(rejected, self)
        labels = np.zeros(len(rejected))
        for number in np.unique(parcel):
            rows = np.flatnonzero(parcel == number)
            share = self.bad_rate_factor * float(self.parcel_rates_[number])
            labels[rows] = first_are_bad(np.argsort(draw[rows]), rejected.weight[rows], share)
        return labels

    def _risk(self, rows: Applicants) -> Floats:
        return rows.log_odds

    def _parcel(self, risk: Floats) -> np.ndarray:
        # A score on an edge stays on it, whichever way each of them was rounded.
        return np.searchsorted(self.parcel_edges_[1:-1], risk + 1e-9)

    def _scored_loans(self, approved: Applicants) -> np.ndarray:
        counted = np.flatnonzero(~np.isnan(approved.log_odds) & (approved.weight > 0))
        if not counted.size:
            raise InputError(f"'{self.score_col}' is missing for every approved row.")
        return counted

    def _layout(self) -> tuple[str, str]:
        return (
            one_of(self.spacing, ("quantile", "width"), "spacing"),
            one_of(self.range, ("all", "approved", "rejected"), "range"),
        )


@dataclass(eq=False, repr=False, kw_only=True)
class TwoStageInferrer(ParcelingInferrer):
    """`two_stage`: parceling on a score that leans on the chance of approval where that is low.

    With a = P(approved), from `accept_score_col` or a fitted model, and s the good-to-bad log-odds,
    s = b + w·a is fitted on the approved by weighted least squares (`intercept_`, `slope_`). Then
    P(good) = a·σ(s) + (1 − a)·σ(b + w·a).
    """

    accept_score_col: str | None = None

    def learn(self, approved: Applicants, rejected: Applicants, unlabelled: Applicants) -> None:
        if self.accept_score_col is None:
            self.approval_ = fit_approval(
                [approved, rejected, unlabelled], self.reader_.special_values
            )
        else:
            self.accept_reading_ = read_score(
                self.accept_score_col,
                np.append(self._accept_scores(approved), self._accept_scores(rejected)),
                np.append(approved.approved, rejected.approved).astype(np.float64),
                np.append(approved.weight, rejected.weight),
            )
        rows = self._scored_loans(approved)
        a, s, weight = (
            self._approval(approved)[rows],
            -approved.log_odds[rows],
            approved.weight[rows],
        )
        mean_a, mean_s = np.average([a, s], axis=1, weights=weight)
        variance = np.average((a - mean_a) ** 2, weights=weight)
        covariance = np.average((a - mean_a) * (s - mean_s), weights=weight)
        self.slope_ = float(covariance / variance) if variance > 1e-18 else 0.0
        self.intercept_ = float(mean_s - self.slope_ * mean_a)
        super().learn(approved, rejected, unlabelled)

    def _risk(self, rows: Applicants) -> Floats:
        a = self._approval(rows)
        p_bad = a * rows.p_bad + (1 - a) * expit(-self.intercept_ - self.slope_ * a)
        return to_log_odds(p_bad)

    def _approval(self, rows: Applicants) -> Floats:
        if self.accept_score_col is None:
            return self.approval_.probability(rows)
        return expit(self.accept_reading_.log_odds(self._accept_scores(rows)))

    def _accept_scores(self, rows: Applicants) -> Floats:
        assert rows.frame is not None
        scores = reading.numbers(rows.frame, self.accept_score_col)
        if missing := int(np.isnan(scores).sum()):
            raise InputError(
                f"'{self.accept_score_col}' is missing in {missing:,} rows. Fill it in, or leave "
                "accept_score_col out to have the chance of approval fitted."
            )
        return scores
