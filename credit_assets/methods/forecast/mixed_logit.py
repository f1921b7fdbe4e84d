"""Logistic regression on counts, with Gaussian priors whose sizes are learned from the data."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from scipy.sparse import csr_array

from credit_assets.methods.forecast.loans import Codes, sums
from credit_assets.methods.inputs import Floats

# The gamma prior on a learned scale has shape 1 + this, which keeps the scale off zero: a scale of
# exactly zero would claim to know that an effect is absent, and make the intervals too narrow.
_OFF_ZERO = 0.4


@dataclass(frozen=True)
class Effect:
    """A vector of coefficients b with prior density exp(−b'·structure·b / 2·scale²).

    With `learned`, `scale` is only a first guess.
    """

    structure: Floats
    scale: float
    learned: bool = False
    centred: bool = False

    @classmethod
    def independent(cls, size: int, scale: float, learned: bool = False) -> Self:
        return cls(np.eye(size), scale, learned)

    @classmethod
    def random_walk(cls, times: Codes | Floats, scale: float) -> Self:
        """Steps with a standard deviation of `scale` per unit of time; the mean is held at 0."""
        steps = np.diff(np.eye(len(times)), axis=0) / np.sqrt(np.diff(times))[:, None]
        return cls(steps.T @ steps, scale, learned=True, centred=True)

    @classmethod
    def fading(cls, size: int, scale: float, memory: float, restart: int | None = None) -> Self:
        """A stationary series in which each value keeps the share `memory` of the last.

        The value at `restart` follows the mean of the twelve before it instead, and is as far from
        that as a walk's end is from the walk's mean.
        """
        shocks = np.eye(size) - memory * np.eye(size, k=-1)
        if restart:
            span = min(restart, 12)
            shocks[restart, restart - span : restart] = -memory / span
            shocks[restart] /= np.sqrt(max(span / 3, 1))
        shocks /= np.sqrt(1 - memory**2)
        shocks[:1, :1] = 1
        return cls(shocks.T @ shocks, scale, learned=True)

    @classmethod
    def trend(cls, size: int, scale: float, memory: float) -> Self:
        """A series whose slope is a fading one, so that a rise goes on for a while."""
        slopes = np.diff(np.eye(size), axis=0)
        structure = slopes.T @ cls.fading(size - 1, scale, memory).structure @ slopes
        return cls(structure, scale, learned=True, centred=True)


class SparseDesign(NamedTuple):
    """A sparse design matrix: row i is the sum over k of values[k, i] at columns[k, i]."""

    columns: Codes
    values: Floats

    def times(self, coefficients: Floats) -> Floats:
        return (self.values * coefficients[self.columns]).sum(axis=0)

    def gather(self, by_row: Floats, size: int) -> Floats:
        """The transposed matrix times `by_row`."""
        return sums(self.columns.ravel(), (self.values * by_row).ravel(), size)

    def gram(self, by_row: Floats, size: int) -> Floats:
        terms, rows = self.columns.shape
        places = self.columns.T.ravel(), np.arange(0, terms * rows + 1, terms)
        plain, weighted = (
            csr_array((values.T.ravel(), *places), (rows, size))
            for values in (self.values, self.values * by_row)
        )
        return (plain.T @ weighted).toarray()


class MixedLogit:
    """The Gaussian (Laplace) approximation to the posterior of several effects.

    The caller alternates between computing the rows' residuals and calling `step`.
    """

    def __init__(self, effects: dict[str, Effect]) -> None:
        self.effects = effects
        ends = np.cumsum([len(effect.structure) for effect in effects.values()])
        self.spans = dict(zip(effects, map(slice, [0, *ends], ends), strict=False))
        self.scales = {name: effect.scale for name, effect in effects.items()}
        self.size = int(ends[-1])
        self.mean = np.zeros(self.size)
        self.covariance = np.zeros((self.size, self.size))

    def __getitem__(self, name: str) -> Floats:
        return self.mean[self.spans[name]]

    def design(self, terms: list[tuple[str, Codes, ArrayLike]]) -> SparseDesign:
        """Each term names an effect, the coefficient that each row takes, and its multiplier."""
        columns = np.array([self.spans[name].start + index for name, index, _ in terms])
        values = np.array([np.broadcast_to(value, columns.shape[1]) for _, _, value in terms])
        return SparseDesign(columns, values.astype(np.float64))

    def step(
        self,
        design: SparseDesign,
        residual: Floats,
        information: Floats,
        pull: Floats | float = 0.0,
        stiffness: Floats | float = 0.0,
    ) -> float:
        """One Newton step, then new scales; gives the step's length in standard errors.

        `residual` is each row's events less their expectation, `information` is their variance,
        `pull` adds to the gradient, and `stiffness` to the diagonal of the curvature.
        """
        prior = np.zeros((self.size, self.size))
        for name, effect in self.effects.items():
            span = self.spans[name]
            prior[span, span] = effect.structure / self.scales[name] ** 2 + 100 * effect.centred
        factor, _ = lapack.dpotrf(
            prior + design.gram(information, self.size) + stiffness * np.eye(self.size)
        )
        upper, _ = lapack.dpotri(factor)
        self.covariance = upper + np.triu(upper, 1).T
        gradient = design.gather(residual, self.size) - prior @ self.mean + pull
        change = self.covariance @ gradient
        # Far from the optimum a full step overshoots, above all for rare events.
        self.mean = self.mean + change / max(1, np.abs(change).max() / 2)
        for name, effect in self.effects.items():
            if effect.learned:
                self.scales[name] = self._next_scale(name, effect)
        return float(np.sqrt(abs(change @ gradient)))

    def _next_scale(self, name: str, effect: Effect) -> float:
        """The Fellner-Schall update towards the mode of the scale's marginal posterior."""
        span, scale = self.spans[name], self.scales[name]
        rank = len(effect.structure) - effect.centred
        determined = rank - (self.covariance[span, span] * effect.structure).sum() / scale**2
        roughness = self[name] @ effect.structure @ self[name] + _OFF_ZERO * scale**2
        return float(np.sqrt(roughness / (max(determined, 0) + scale / effect.scale)))
