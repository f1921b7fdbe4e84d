"""The methods that model who was approved: reweighting, and Heckman's selection model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from credit_assets.methods.inference.additive import PENALTY, fit_approval, fit_policy
from credit_assets.methods.inference.applicants import Applicants, pool
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.basis import Basis
from credit_assets.methods.inference.shortlist import shortlisted
from credit_assets.methods.inputs import Floats, in_range
from credit_assets.methods.ridge import gram, inverse_mills, maximise

_HECKMAN_ROWS = 60_000
_MAX_RHO = 0.9
_RHO_PENALTY = 4  # a prior standard deviation of about 0.45, for data that can't identify ρ
_LOWEST_MARGIN = -4  # further out, the ratio of two tiny numbers would lose its digits
_QUADRATURE = np.polynomial.legendre.leggauss(8)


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
        sample = shortlisted(pool([approved, rejected, unlabelled], _HECKMAN_ROWS))
        self.basis_ = Basis(
            sample.with_old_score, sample.weight, sample.labelled, self.reader_.special_values
        )
        design, penalty = self.basis_.design(sample.with_old_score), self.basis_.per_term(PENALTY)
        gamma = fit_policy(design, sample, penalty)
        loans, design = sample.take(sample.labelled), design.compress(sample.labelled, axis=1)
        beta, self.rho_ = _fit_selected_probit(design, loans, gamma @ design, penalty)
        self.coefficients_ = np.array([beta, gamma])

    def bad_share(self, rejected: Applicants) -> Floats:
        shares = np.empty(len(rejected))
        for rows, design in self.basis_.blocks(rejected.with_old_score):
            risk, approval = self.coefficients_ @ design
            shares[rows] = conditional_normal(risk, -approval, self.rho_, ~rejected.knock_out[rows])
        return shares


def conditional_normal(h: Floats, k: Floats, rho: float, sign: NDArray[Any] | int = 1) -> Floats:
    """P(V < h | U < k) for standard normals with correlation `sign`·ρ, where `sign` is ±1 or 0.

    The joint distribution function is Φ(h)·Φ(k) plus its density integrated over the correlation,
    from 0 to ρ (Plackett's identity).
    """
    k, angle = k.clip(_LOWEST_MARGIN), np.arcsin(rho)
    squares, product = (h * h + k * k) / 2, sign * h * k
    gain = np.zeros(len(h))
    for node, weight in zip(*_QUADRATURE, strict=True):
        r = np.sin(angle * (node + 1) / 2)
        gain += weight * np.exp((r * product - squares) / (1 - r * r))
    return (ndtr(h) + sign * gain * (angle / (4 * np.pi)) / ndtr(k)).clip(1e-9, 1 - 1e-9)


def _fit_selected_probit(
    design: Floats, loans: Applicants, approval: Floats, penalty: Floats
) -> tuple[Floats, float]:
    """β and ρ together, by Fisher scoring. The last coefficient is θ, with ρ = 0.9·tanh θ."""
    sign = np.where(loans.random_approval, 1.0, -1.0) * ~loans.knock_out
    margin = (-sign * approval).clip(_LOWEST_MARGIN)
    chance = ndtr(margin)
    design = np.vstack([design, np.empty(len(loans))])

    def assess(at: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        index, rho = at[:-1] @ design[:-1], _MAX_RHO * np.tanh(at[-1])
        p = conditional_normal(index, margin, rho, sign)

        def derivatives() -> tuple[Floats, Floats]:
            room = np.sqrt(1 - (sign * rho) ** 2)
            beyond = (margin - sign * rho * index) / room
            rise = np.exp(-(index**2) / 2) / np.sqrt(2 * np.pi) * ndtr(beyond) / chance
            # θ's row of the design is p's slope in θ over its slope in the index.
            design[-1] = sign * inverse_mills(beyond) / room * (_MAX_RHO - rho**2 / _MAX_RHO)
            scaled = loans.weight * rise / (p * (1 - p))
            return design @ (scaled * (loans.bad - p)), gram(design, scaled * rise)

        return float(loans.weight @ np.log(np.where(loans.bad == 1, p, 1 - p))), derivatives

    start = np.zeros(len(design))
    start[0] = ndtri(np.average(loans.bad, weights=loans.weight))
    fitted = maximise(assess, np.append(penalty, _RHO_PENALTY), start, near=0.1).coefficients
    return fitted[:-1], float(_MAX_RHO * np.tanh(fitted[-1]))
