"""Reads a score, whatever its units and direction, as log-odds of bad."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from credit_assets.errors import InputError
from credit_assets.methods.evidence import unit_weight
from credit_assets.methods.inputs import Floats
from credit_assets.methods.ridge import fit_ridge
from credit_assets.methods.scorecard.card import Scale

DIRECTIONS = ("high_good", "high_bad")
_CLEAR_T = 3
_DECISIVE_LOG_LIKELIHOOD = 5
_LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True)
class ScoreReading:
    """log-odds of bad = intercept + slope · x, where x is the score, or a probability's logit."""

    name: str
    is_probability: bool
    intercept: float
    slope: float

    @property
    def direction(self) -> str:
        return "high_bad" if self.slope > 0 else "high_good"

    def log_odds(self, scores: Floats) -> Floats:
        if np.isinf(scores).any():
            raise InputError(f"'{self.name}' holds an infinite score. Leave unknown scores empty.")
        if self.is_probability:
            if not is_probability(scores):
                raise InputError(f"'{self.name}' was a probability: it must lie in [0, 1].")
            scores = to_log_odds(scores)
        # Rounding makes one score in different units tie in the same places.
        return np.round(self.intercept + self.slope * scores, 10)


def read_score(
    name: str,
    scores: Floats,
    bad: Floats,
    weights: Floats,
    direction: str | None = None,
    scaling: Scale | None = None,
) -> ScoreReading:
    """Learn what `scores` mean from the rows whose `bad` is known."""
    probability = scaling is None and is_probability(scores)
    known = np.isfinite(scores) & ~np.isnan(bad) & (weights > 0)
    scores, bad, weights = scores[known], bad[known], weights[known] / unit_weight(weights[known])

    scale = to_log_odds(scores) if probability else scores
    t = _trend(scale, bad, weights)
    seen = DIRECTIONS[int(t > 0)]
    if abs(t) > _CLEAR_T and direction not in (None, seen):
        raise InputError(
            f"score_direction is '{direction}', but the approved outcomes clearly show that "
            f"'{name}' is '{seen}'. Correct score_direction or leave it out, and check that 1 "
            "means bad."
        )
    if abs(t) > _CLEAR_T:
        direction = seen
    elif direction is None and probability:
        # A weak score's ranking may mislead, but its level tells P(bad) from P(good).
        lead = weights @ ((2 * bad - 1) * scale)
        by_level = abs(lead) > _DECISIVE_LOG_LIKELIHOOD or t == 0
        direction = DIRECTIONS[int(lead >= 0)] if by_level else seen
    sign = 1.0 if direction == "high_bad" else -1.0

    if probability:
        return ScoreReading(name, True, 0.0, sign)
    if scaling:
        slope = sign * np.log(2) / scaling.pdo
        return ScoreReading(name, False, -np.log(scaling.odds) - slope * scaling.points, slope)
    return _calibrate(name, scores, bad, weights, sign if direction else None)


def is_probability(scores: Floats) -> bool:
    return not ((scores < 0) | (scores > 1)).any()


def to_log_odds(probabilities: Floats | float) -> Floats:
    return np.round(logit(np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)), 10)


def _trend(scores: Floats, bad: Floats, weights: Floats) -> float:
    """The t statistic of the scores' correlation with the outcomes, with outliers pulled in."""
    if len(scores) < 2 or np.ptp(scores) == 0 or np.ptp(bad) == 0:
        return 0.0
    low, high = np.sort(scores)[[len(scores) // 10, -1 - len(scores) // 10]]
    moments = np.cov(
        scores.clip(low, high) if low < high else scores, bad, aweights=weights, ddof=0
    )
    r = round(moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1]), 12)
    rows = weights.sum() ** 2 / (weights @ weights)
    return r * np.sqrt(max(rows - 2, 0.1) / max(1 - r**2, 0.1))


def _calibrate(
    name: str, scores: Floats, bad: Floats, weights: Floats, sign: float | None
) -> ScoreReading:
    if not 0 < bad.sum() < len(bad):
        raise InputError(
            f"'{name}' can't be turned into a probability, as the approved rows that have it are "
            "not both good and bad. Give its scaling as `points`, `odds` and `pdo`."
        )
    centre = np.average(scores, weights=weights)
    spread = np.sqrt(np.average((scores - centre) ** 2, weights=weights)) or 1.0
    design = np.stack([np.ones(len(scores)), (scores - centre) / spread])
    penalty = np.array([1e-6, 1e-3])
    fit = fit_ridge(design, bad, weights, penalty)
    level, slope = fit_ridge(design, bad, weights, penalty, start=fit.coefficients).coefficients
    # Where a weak fit opposes the declared direction, the score only ranks.
    if sign and sign * slope <= 0:
        level, slope = logit(np.average(bad, weights=weights)), sign * 1e-4
    return ScoreReading(name, False, level - slope * centre / spread, slope / spread)
