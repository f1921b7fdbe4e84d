"""The penalised solver of the teacher, both scorecard fits, and every other logit and probit.

A design has a row per term. Near its top a log-likelihood is pull·b − ½ b·information·b.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import erfcx, expit, log_ndtr
from threadpoolctl import ThreadpoolController

from credit_assets.methods.inputs import Floats

# From the linear index and the outcome: each row's log-likelihood, slope and curvature.
Link = Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]
# From the coefficients: the log-likelihood, and a call that gives its gradient and information.
Assess = Callable[[Floats], tuple[float, Callable[[], tuple[Floats, Floats]]]]

_MAX_STEPS = 100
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
        return solve(self.information, self.penalty, np.eye(len(self.penalty)))

    def under(self, penalty: Floats) -> "Fit":
        """The fit under another penalty, taking the log-likelihood as quadratic."""
        pull = self.information @ self.coefficients + self.penalty * self.coefficients
        return Fit(solve(self.information, penalty, pull), self.information, penalty)


def fit_ridge(
    design: Floats,
    outcome: Floats,
    weights: Floats,
    penalty: Floats,
    link: Link = logit,
    start: Floats | None = None,
    information: Floats | None = None,
) -> Fit:
    """Maximise Σ weight · log-likelihood − ½ Σ penalty · coefficient².

    From a `start` near the top, its `information` serves every step, which spares most of the work.
    """

    def assess(at: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        likelihood, slope, curvature = link(at @ design, outcome)
        return float(weights @ likelihood), lambda: (
            design @ (weights * slope),
            gram(design, weights * curvature) if information is None else information,
        )

    # Within a fraction of a standard error, one last step lands far closer than matters.
    return maximise(assess, penalty, np.zeros(len(design)) if start is None else start, near=0.5)


def maximise(assess: Assess, penalty: Floats, start: Floats, near: float) -> Fit:
    """Newton's method, halving a step that overshoots. The last step is one of χ² under `near`."""

    def penalised(at: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        likelihood, derivatives = assess(at)
        return likelihood - float(penalty @ at**2) / 2, derivatives

    coefficients = start
    height, derivatives = penalised(coefficients)
    for _ in range(_MAX_STEPS):
        gradient, information = derivatives()
        gradient = gradient - penalty * coefficients
        step = solve(information, penalty, gradient)
        if gradient @ step < near:
            return Fit(coefficients + step, information, penalty)
        while (trial := penalised(coefficients + step))[0] < height - 1e-12:
            step /= 2
        coefficients = coefficients + step
        height, derivatives = trial
    return Fit(coefficients, information, penalty)


def solve(information: Floats, penalty: Floats, pull: Floats) -> Floats:
    """The best coefficients under a penalty, or a row of them for each row of penalties."""
    return np.linalg.solve(_curvature(information, penalty), pull).astype(np.float64, copy=False)


def log_bayes_factor(information: Floats, penalty: Floats, pull: Floats) -> Floats:
    """Of each row of penalties, read as a normal prior, against no effect at all.

    >>> log_bayes_factor(np.eye(1), np.array([[1.0]]), np.array([2.0])).round(4)  # 1 − ½ ln 2
    array([0.6534])
    """
    # With the pull as a border, one factorisation gives both the determinant and the gain.
    size = len(pull)
    bordered = np.empty((len(penalty), size + 1, size + 1))
    bordered[:, :size, :size] = _curvature(information, penalty)
    bordered[:, size, :size] = bordered[:, :size, size] = pull
    bordered[:, size, size] = np.finfo(float).max
    root = np.linalg.cholesky(bordered)
    narrowing = np.log(root.diagonal(axis1=1, axis2=2)[:, :size] ** 2 / penalty)
    return (root[:, size, :size] ** 2 - narrowing).sum(axis=1) / 2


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


def _curvature(information: Floats, penalty: Floats) -> Floats:
    return information + penalty[..., None] * np.eye(len(information))
