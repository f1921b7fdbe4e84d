"""The methods that model who was approved: reweighting, and Heckman's selection model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from credit_assets.methods.inference.additive import PENALTY, fit_approval, fit_policy
from credit_assets.methods.inference.applicants import Applicants, pool
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.basis import Basis
from credit_assets.methods.inference.shortlist import shortlisted
from credit_assets.methods.inputs import Floats, in_range
from credit_assets.methods.ridge import (
    Link,
    fit_ridge,
)

_HECKMAN_ROWS = 60_000
_MAX_RHO = 0.9
_RHO_PENALTY = 4  # a prior standard deviation of 0.5, for data that can't identify ρ


@dataclass(eq=False, repr=False, kw_only=True)
class ReweightingInferrer(RejectInferrer):
    """`reweighting`: the rejects stay out, and each loan's weight is divided by P(approved).

    That probability counts as at least `clip`, so no weight grows more than 1/`clip` times.
    """

    clip: float = 0.05

    uses_pre_score = labels_rejects = False
    uses_features = True

    def check_parameters(self) -> None:
        super().check_parameters()
        in_range(self.clip, "clip", 0, 1, brackets="(]")

    def learn(self, approved: Applicants, rejected: Applicants, unlabelled: Applicants) -> None:
        parts = [approved, rejected, unlabelled]
        self.approval_ = fit_approval(parts, self.reader_.special_values) if len(rejected) else None

    def approved_weight(self, approved: Applicants) -> Floats:
        if self.approval_ is None:
            return approved.weight
        return approved.weight / self.approval_.probability(approved).clip(self.clip).round(12)


@dataclass(eq=False, repr=False, kw_only=True)
class HeckmanInferrer(RejectInferrer):
    """`heckman`: two rows, by a probit with sample selection.

    An applicant is rejected if u > z·γ and bad if v > −x·β, where u and v are standard normal with
    correlation ρ (`rho_`). A probit of approval gives γ; β and ρ then maximise the likelihood of
    the approved's outcomes given their approval. A reject's share is P(bad | rejected); a
    knock-out says nothing about u, so there it is Φ(x·β).
    """

    uses_pre_score = False
    uses_features = True

    def learn(self, approved: Applicants, rejected: Applicants, unlabelled: Applicants) -> None:
        from scipy.optimize import minimize_scalar

        sample = shortlisted(pool([approved, rejected, unlabelled], _HECKMAN_ROWS))
        self.basis_ = Basis(
            sample.with_old_score, sample.weight, sample.labelled, self.reader_.special_values
        )
        design, penalty = self.basis_.design(sample.with_old_score), self.basis_.per_term(PENALTY)
        gamma = fit_policy(design, sample, penalty)

        loans, design = sample.take(sample.labelled), design[:, sample.labelled]
        side = np.where(loans.random_approval, -1.0, 1.0) * ~loans.knock_out
        margin, beta = side * (gamma @ design), None

        def cost(rho: float) -> float:
            nonlocal beta
            link = _selected_probit(margin, -side * rho)
            beta = fit_ridge(design, loans.bad, loans.weight, penalty, link, beta).coefficients
            likelihood = loans.weight @ link(beta @ design, loans.bad)[0]
            return float((penalty @ beta**2 + _RHO_PENALTY * rho**2) / 2 - likelihood)

        search = minimize_scalar(cost, bounds=(-_MAX_RHO, _MAX_RHO), options={"xatol": 0.02})
        self.rho_ = round(float(search.x), 2)
        cost(self.rho_)
        self.coefficients_ = np.array([beta, gamma])

    def bad_share(self, rejected: Applicants) -> Floats:
        shares = np.empty(len(rejected))
        for rows, design in self.basis_.blocks(rejected.with_old_score):
            risk, approval = self.coefficients_ @ design
            shares[rows] = conditional_normal(
                risk, -approval, np.where(rejected.knock_out[rows], 0, self.rho_)
            )
        return shares


def conditional_normal(h: Floats, k: Floats, rho: Floats | float) -> Floats:
    """P(V < h | U < k) for standard normals with correlation ρ.

    The joint distribution function is Φ(h)·Φ(k) plus its density integrated over the correlation,
    from 0 to ρ (Plackett's identity).
    """
    k = k.clip(-4)  # further out, the ratio of two tiny numbers would lose its digits
    squares, product = (h * h + k * k) / 2, h * k
    gain = np.zeros(len(h))
    for node, weight in zip(*np.polynomial.legendre.leggauss(8), strict=True):
        r = np.sin(np.arcsin(rho) * (node + 1) / 2)
        gain += weight * np.exp((r * product - squares) / (1 - r * r))
    return (ndtr(h) + gain * np.arcsin(rho) / (4 * np.pi) / ndtr(k)).clip(1e-9, 1 - 1e-9)


def _selected_probit(margin: Floats, rho: Floats) -> Link:
    """The link P(bad) = P(V < index | U < margin), with the expected curvature."""
    margin = margin.clip(-4)

    def link(index: Floats, bad: Floats) -> tuple[Floats, Floats, Floats]:
        p = conditional_normal(index, margin, rho)
        selected = ndtr((margin - rho * index) / np.sqrt(1 - rho**2)) / ndtr(margin)
        rise = np.exp(-(index**2) / 2) / np.sqrt(2 * np.pi) * selected
        ratio = rise / (p * (1 - p))
        return np.log(np.where(bad == 1, p, 1 - p)), (bad - p) * ratio, rise * ratio

    return link
