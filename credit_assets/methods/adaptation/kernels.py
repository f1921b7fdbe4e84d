"""Density ratios from Gaussian kernels on a bounded number of centres: linear in the rows."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize

from credit_assets.methods.adaptation.sides import POINT_MASS_COPIES, Keys, Populations, evenly
from credit_assets.methods.inputs import Floats, Positions

_DENSITY_CENTRES = 1_500
_TRIAL_ROWS = 1_500
_BANDWIDTHS = (1.0, 0.995, 0.97, 0.9, 0.75, 0.55, 0.35, 0.2)
_KLIEP_CENTRES = 100
_KLIEP_ROWS = 4_000
_KLIEP_WIDTHS = (4.0, 2.0, 1.0, 0.7, 0.5, 0.35, 0.25, 0.15)
_BLOCK_ROWS = 128


def density_log_ratios(populations: Populations) -> Floats:
    """ln(target density / training density), at the bandwidth that best tells the sides apart."""
    sphere = _sphering(populations)
    points = populations.points @ sphere
    centres = populations.rows_of_each(_DENSITY_CENTRES)
    keys, copies = np.unique(populations.keys[np.concatenate(centres)], return_counts=True)
    train, target = (
        _Density(populations, points, rows, point_masses=keys[copies >= POINT_MASS_COPIES])
        for rows in centres
    )

    def log_ratios(at: Floats, keys: Keys, bandwidth: float) -> Floats:
        return target.log_at(at, keys, bandwidth) - train.log_at(at, keys, bandwidth)

    def log_loss(bandwidth: float) -> float:
        loss = 0.0
        for rows, sign in zip(populations.rows_of_each(_TRIAL_ROWS), (1, -1), strict=True):
            ratios = log_ratios(points[rows], populations.keys[rows], bandwidth)
            loss += np.average(np.logaddexp(0, sign * ratios), weights=populations.weights[rows])
        return loss

    best = min(_BANDWIDTHS, key=log_loss)
    return populations.over_training_rows(lambda at, keys: log_ratios(at @ sphere, keys, best))


class _Density:
    """One side's kernel density, up to a constant that both sides share.

    Centres are drawn towards the side's mean by √(1 − h²), so that kernels of width h add no
    variance. Plain smoothing would blur the very shift that the weights are meant to remove.
    """

    def __init__(
        self, populations: Populations, points: Floats, rows: Positions, point_masses: Keys
    ) -> None:
        side = populations.is_target == populations.is_target[rows[0]]
        self.mean = np.average(points[side], axis=0, weights=populations.weights[side])
        self.shares = populations.weights[rows] / populations.weights[rows].sum()
        self.offsets = points[rows] - self.shares @ points[rows]
        self.keys = populations.keys[rows]
        self.point_masses = point_masses

    def log_at(self, points: Floats, keys: Keys, bandwidth: float) -> Floats:
        """A row is left out, and so are its copies, unless they are enough to be a real mass."""
        centres = (self.mean + np.sqrt(1 - bandwidth**2) * self.offsets) / bandwidth
        constants = np.log(self.shares) - (centres**2).sum(axis=1) / 2
        right = np.vstack([centres.T, constants]).astype(np.float32)
        left = np.column_stack([points / bandwidth, np.ones(len(points))]).astype(np.float32)

        # The keys are sorted, so a row's copies are one run of centres.
        first, last = self.keys.searchsorted(keys), self.keys.searchsorted(keys, "right")
        copies = last - first
        copies[np.isin(keys, self.point_masses) | (copies == len(self.keys))] = 0
        cumulative = np.append(0, self.shares.cumsum())
        logs = -np.log(np.maximum(1 - cumulative[first + copies] + cumulative[first], 1e-12))
        for start in range(0, len(points), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            exponents = left[block] @ right
            for copy in range(copies[block].max()):
                rows = np.flatnonzero(copies[block] > copy)
                exponents[rows, first[block][rows] + copy] = -np.inf
            logs[block] += _log_sum_exp(exponents)
        return logs


def _log_sum_exp(exponents: NDArray[np.float32]) -> NDArray[np.float32]:
    """In place, and clear of subnormal numbers: several times faster than scipy's."""
    largest = exponents.max(axis=1)
    exponents -= largest[:, None]
    np.maximum(exponents, -60, out=exponents)
    return largest + np.log(np.exp(exponents, out=exponents).sum(axis=1))


def _sphering(populations: Populations) -> Floats:
    """The map to unit covariance within the sides, so correlated features don't count twice."""
    points, weights = populations.points, populations.weights
    covariance = sum(
        np.atleast_2d(np.cov(points[side].T, aweights=weights[side], bias=True)) * side.mean()
        for side in (populations.is_target, ~populations.is_target)
    )
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(np.maximum(variances, 0.01))


def kliep_log_ratios(populations: Populations) -> Floats:
    """KLIEP: the mix of kernels on target rows that is likeliest on the target, given mean 1.

    The kernels' width is the one whose fit on half the rows is likeliest on the other half.
    """
    train, target = populations.rows_of_each(_KLIEP_ROWS)
    chosen = evenly(len(target), min(_KLIEP_CENTRES, len(target) // 5))
    centres, weights = populations.points[target[chosen]], populations.weights
    # A centre would vote for its own kernel, however narrow.
    draws = populations.draws[target]
    others = target[~np.isin(draws, draws[chosen])]
    target = others if len(others) > len(target) / 3 else target

    def distances(points: Floats) -> Floats:
        return (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)

    def kernels(squared: Floats, width: float) -> Floats:
        # The constant kernel lets the ratio be flat where nothing has drifted.
        bumps = np.exp(np.maximum(-squared / (2 * width**2 * typical), -60))
        return np.column_stack([np.ones(len(squared)), bumps])

    to_train, to_target = (distances(populations.points[rows]) for rows in (train, target))
    typical = max(to_target.mean() / 2, 1e-9)

    def fit(width: float, of_train: Floats, of_target: Floats) -> Floats:
        means = np.average(kernels(to_train, width), axis=0, weights=of_train)
        means = np.maximum(means, 0.1 / len(train))
        used = of_target > 0
        return _mixture(kernels(to_target[used], width) / means, of_target[used]) / means

    def held_out_likelihood(width: float) -> float:
        mix = fit(width, weights[train] * train_half, weights[target] * target_half)
        on_train, on_target = (kernels(d, width) @ mix for d in (to_train, to_target))
        likelihood = np.average(np.log(on_target), weights=weights[target] * ~target_half)
        return likelihood - np.log(np.average(on_train, weights=weights[train] * ~train_half))

    train_half, target_half = (
        np.unique(populations.draws[rows], return_inverse=True)[1] % 2 == 0
        for rows in (train, target)
    )
    best = max(_KLIEP_WIDTHS, key=held_out_likelihood)
    mix = fit(best, weights[train], weights[target])
    return populations.over_training_rows(lambda at, _: np.log(kernels(distances(at), best) @ mix))


def _mixture(components: Floats, weights: Floats) -> Floats:
    """The β ≥ 0 that maximises mean ln(components·β) − Σβ; at the maximum, Σβ = 1."""
    shares = weights / weights.sum()

    def loss(mix: Floats) -> tuple[float, Floats]:
        ratios = components @ mix
        return mix.sum() - shares @ np.log(ratios), 1 - (shares / ratios) @ components

    start = np.full(components.shape[1], 1 / components.shape[1])
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=Bounds(1e-10, np.inf)).x
