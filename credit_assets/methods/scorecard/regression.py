"""Weighted logistic regression of good against bad on binned features' WoE."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from credit_assets.methods.binning.bins import Codes
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats
from credit_assets.methods.ridge import Fit, gram, maximise

# Per unit of weight: too small to move an ordinary fit, but keeps a separable one finite.
_RIDGE = 1e-7
_CHUNK_ROWS = 8192
_WARM_UP_ROWS = 30_000


@dataclass(frozen=True)
class WoeDesign:
    """Rows to regress on. The WoE matrix is built a chunk at a time, from a byte per cell.

    Coefficient 0 is the intercept, and coefficient i + 1 belongs to feature i.
    """

    codes: Sequence[Codes]
    woe: Sequence[Floats]  # by code, with a last entry for the code -1
    bad: Floats
    weight: Floats

    def features(self, chosen: Sequence[int]) -> Self:
        codes, woe = [self.codes[i] for i in chosen], [self.woe[i] for i in chosen]
        return replace(self, codes=codes, woe=woe)

    def rows(self, chosen: slice | NDArray[np.bool_]) -> Self:
        codes = [column[chosen] for column in self.codes]
        return replace(self, codes=codes, bad=self.bad[chosen], weight=self.weight[chosen])

    def chunks(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """The matrix (a row per coefficient), the bad flags, and the shares of weight."""
        total = self.weight.sum()
        for start in range(0, len(self.bad), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            matrix = np.empty((len(self.codes) + 1, len(self.bad[rows])))
            matrix[0] = 1
            for row, codes, woe in zip(matrix[1:], self.codes, self.woe, strict=True):
                woe.take(codes[rows], out=row, mode="wrap")
            yield matrix, self.bad[rows], self.weight[rows] / total


def correlations(design: WoeDesign) -> Floats:
    """The weighted correlations of the features' WoE; 0 for a constant one."""
    moments = np.asarray(sum(gram(matrix, share) for matrix, _, share in design.chunks()))
    covariance = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
    variance = np.diag(covariance)
    spread = np.sqrt(np.where(variance > 1e-14, variance, 0))
    return ratio(covariance, np.outer(spread, spread), empty=0)


def variance_inflation(design: WoeDesign) -> Floats:
    """1 / (1 − R²) of each feature's WoE on the others'."""
    correlation = correlations(design)
    np.fill_diagonal(correlation, 1 + 1e-6)
    return np.diag(np.linalg.inv(correlation))


def fit_logistic(design: WoeDesign, start: Floats | None = None) -> Fit:
    """Of the good-to-bad log-odds, with weights that sum to 1."""

    def assess(at: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        likelihood, gradient, information = 0.0, np.zeros(len(at)), np.zeros((len(at), len(at)))
        for matrix, bad, share in design.chunks():
            risk, losses = _risk_and_loss(at @ matrix, bad)
            likelihood -= float(share @ losses)
            gradient += matrix @ (share * (risk - bad))
            information += gram(matrix, share * risk * (1 - risk))
        return likelihood, lambda: (gradient, information)

    start = _starting_point(design) if start is None else start
    return maximise(assess, _ridge(len(start)), start, near=1e-16)


def calibration(design: WoeDesign, coefficients: Floats) -> tuple[float, float]:
    """The shift and the factor with which these coefficients' log-odds fit the rows best."""
    log_odds = np.concatenate([coefficients @ matrix for matrix, _, _ in design.chunks()])
    as_feature = replace(design, codes=[np.arange(len(log_odds))], woe=[log_odds])
    shift, slope = fit_logistic(as_feature).coefficients
    if slope <= 0:  # the ranking is no better than none, and is not turned round
        return _starting_point(design.features([]))[0], 0
    return shift, slope


def standard_errors(design: WoeDesign, coefficients: Floats) -> Floats:
    """Sandwich estimates, which hold for sampling weights on any scale."""
    bread, meat = np.diag(_ridge(len(coefficients))), np.zeros((len(coefficients),) * 2)
    for matrix, bad, share in design.chunks():
        risk, _ = _risk_and_loss(coefficients @ matrix, bad)
        bread = bread + gram(matrix, share * risk * (1 - risk))
        meat += gram(matrix, (share * (bad - risk)) ** 2)
    # The ridge counts as a prior, so a feature that these rows say nothing about has a huge error.
    inverse = np.linalg.pinv(bread, hermitian=True)
    prior = np.diag(_ridge(len(coefficients))) / len(design.bad)
    return np.sqrt(np.abs(np.diag(inverse @ (meat + prior) @ inverse)))


def _starting_point(design: WoeDesign) -> Floats:
    if design.codes and len(design.bad) > 3 * _WARM_UP_ROWS:
        sample = design.rows(slice(None, None, len(design.bad) // _WARM_UP_ROWS | 1))
        bads = np.count_nonzero(sample.bad * sample.weight)
        if min(bads, np.count_nonzero(sample.weight) - bads) > 100:
            return fit_logistic(sample).coefficients
    bad_rate = np.average(design.bad, weights=design.weight)
    return np.append(np.log((1 - bad_rate) / bad_rate), np.zeros(len(design.codes)))


def _risk_and_loss(log_odds: Floats, bad: Floats) -> tuple[Floats, Floats]:
    odds = np.exp(log_odds.clip(-700, 700))
    return 1 / (1 + odds), np.log1p(odds) - (1 - bad) * log_odds


def _ridge(size: int) -> Floats:
    return np.append(_RIDGE * 1e-6, np.full(size - 1, _RIDGE))
