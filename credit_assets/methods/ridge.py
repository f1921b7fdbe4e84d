"""Weighted ridge logit and probit by Newton's method. A design has a row per term."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import erfcx, expit, log_ndtr
from threadpoolctl import ThreadpoolController

from credit_assets.methods.inputs import Floats

# From the linear index and the outcome: each row's log-likelihood, slope and curvature.
Link = Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]

_MAX_STEPS = 50
_BLOCK_ROWS = 4096


_thread_pools = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """Threads split a matrix product's sums, which changes its last bits."""
    return _thread_pools().limit(limits=1, user_api="blas")


def logit(index: Floats, outcome: Floats) -> tuple[Floats, Floats, Floats]:
    p = expit(index)
    softplus = np.maximum(index, 0) + np.log1p(np.exp(-np.abs(index)))
    return outcome * index - softplus, outcome - p, p * (1 - p)


def probit(index: Floats, outcome: Floats) -> tuple[Floats, Floats, Floats]:
    sign = 2 * outcome - 1
    ratio = inverse_mills(sign * index)
    return log_ndtr(sign * index), sign * ratio, (ratio * (ratio + sign * index)).clip(0)


def inverse_mills(index: Floats) -> Floats:
    """φ(index) / Φ(index): the mean of a standard normal that is known to exceed −index."""
    return np.sqrt(2 / np.pi) / erfcx(-index / np.sqrt(2))


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    information: Floats  # the log-likelihood's curvature, without the penalty
    penalty: Floats

    @property
    def covariance(self) -> Floats:
        return _solve(self.information, self.penalty, np.eye(len(self.penalty)))

    def under(self, penalty: Floats) -> "Fit":
        """The fit under another penalty, taking the log-likelihood as quadratic."""
        pull = self.information @ self.coefficients + self.penalty * self.coefficients
        return Fit(_solve(self.information, penalty, pull), self.information, penalty)


def fit_ridge(
    design: Floats,
    outcome: Floats,
    weights: Floats,
    penalty: Floats,
    link: Link = logit,
    start: Floats | None = None,
) -> Fit:
    """Maximise Σ weight · log-likelihood − ½ Σ penalty · coefficient²."""

    def assess(at: Floats) -> tuple[float, Floats, Floats]:
        likelihood, slope, curvature = link(at @ design, outcome)
        height = float(weights @ likelihood - penalty @ at**2 / 2)
        return height, weights * slope, weights * curvature

    coefficients = np.zeros(len(design)) if start is None else start
    height, slope, curvature = assess(coefficients)
    for _ in range(_MAX_STEPS):
        information = gram(design, curvature)
        gradient = design @ slope - penalty * coefficients
        step = _solve(information, penalty, gradient)
        # Within a fraction of a standard error, one last step lands far closer than matters.
        if gradient @ step < 0.5:
            return Fit(coefficients + step, information, penalty)
        while (trial := assess(coefficients + step))[0] < height:
            step /= 2
        coefficients = coefficients + step
        height, slope, curvature = trial
    return Fit(coefficients, information, penalty)


def reestimate_penalties(fit: Fit, groups: NDArray[np.int64], trust: float) -> Fit:
    """MacKay's evidence update of each group's penalty; group 0 keeps its own.

    The starting penalty counts as `trust` well-determined coefficients, which keeps a group that
    the data says little about from being switched off.
    """
    start = fit.penalty
    for _ in range(3):
        determined = np.bincount(groups, 1 - fit.penalty * np.diag(fit.covariance))[groups]
        size = np.bincount(groups, start * fit.coefficients**2)[groups]
        fit = fit.under(start * np.where(groups > 0, (determined + trust) / (size + trust), 1))
    return fit


def gram(design: Floats, weights: Floats) -> Floats:
    """design · diag(weights) · designᵀ, in blocks that stay in the processor's cache."""
    total, roots = np.zeros((len(design), len(design))), np.sqrt(weights)
    for first in range(0, len(weights), _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        block = design[:, rows] * roots[rows]
        total += block @ block.T
    return total


def _solve(information: Floats, penalty: Floats, right: Floats) -> Floats:
    return cho_solve(cho_factor(information + np.diag(penalty)), right)
