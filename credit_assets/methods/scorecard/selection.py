"""Which features stay in the scorecard, and why the others go."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, expit, logit

from credit_assets.methods.binning.bins import NumberBins
from credit_assets.methods.binning.sums import first_best
from credit_assets.methods.inputs import Floats
from credit_assets.methods.scorecard.card import Characteristic
from credit_assets.methods.scorecard.regression import WoeDesign, correlations, fit_logistic

WRONG_SIGN = "wrong sign: beside the other features, riskier bins would score higher"
ONLY_INFERRED = "only inferred: the observed loans don't show what the inferred labels do"
# Losing a real feature costs more than keeping noise, whose points are shrunk to almost nothing.
_LEAST_BELIEF = 0.3


class Criteria(NamedTuple):
    keep: Collection[str]
    min_iv: float
    max_correlation: float
    max_p_value: float


class WaldTest(NamedTuple):
    rows: float  # how many rows' worth of evidence the design holds
    freedom: Floats  # by feature
    max_p_value: float


class Eliminated(NamedTuple):
    kept: list[int]
    coefficients: Floats
    p_values: Floats
    dropped: dict[int, str]


def adds_little(p_value: float) -> str:
    return f"adds too little: p = {p_value:.2g} beside the other features"


def screen(
    features: Sequence[Characteristic], design: WoeDesign, criteria: Criteria
) -> dict[str, str]:
    """The features under the IV floor or too like a stronger one. One always stays."""
    names, iv = [f.name for f in features], np.array([f.observed_iv for f in features])
    strongest_first = np.argsort(-iv.round(10), kind="stable").tolist()
    # A feature that varies among the rejects alone has no observed IV.
    varies = [np.count_nonzero(f.weight) > 1 for f in features]
    protected = [i for i in strongest_first if names[i] in criteria.keep]
    strong = [
        i
        for i in strongest_first
        if names[i] not in criteria.keep and varies[i] and iv[i] >= criteria.min_iv - 1e-10
    ]
    ranked = protected + strong or strongest_first[:1]
    dropped = {
        names[i]: f"low IV: {iv[i]:.4f}, against a floor of {criteria.min_iv:g}"
        if iv[i] < criteria.min_iv
        else "adds too little: it has one bin only"
        for i in sorted(set(strongest_first) - set(ranked))
    }

    correlation = np.abs(correlations(design.features(ranked))).round(10)
    unlike: list[int] = []
    for place, i in enumerate(ranked):
        highest = correlation[place, unlike].max(initial=0)
        if names[i] in criteria.keep or highest <= criteria.max_correlation:
            unlike.append(place)
        else:
            twin = names[ranked[unlike[first_best(correlation[place, unlike])]]]
            dropped[names[i]] = f"high correlation: {highest:.2f} with '{twin}'"
    return dropped


def likely_real(support: Floats, alone: Floats) -> NDArray[np.bool_]:
    """Which features may well add something, from twice their log Bayes factors.

    The share of real features is estimated from them all, so the more were tried in vain, the
    higher the bar. What each says `alone` counts towards that share too, as features that overlap
    would otherwise all pass for noise together.

    >>> real, noise = np.array([1, *[50] * 30]), np.array([1, *[-4] * 30])
    >>> [bool(likely_real(*pair)[0]) for pair in ((real, real), (noise, noise), (noise, real))]
    [True, False, True]
    """
    share, best = 0.5, np.maximum(support, alone)
    for _ in range(20):
        share = (expit(best / 2 + logit(share)).sum() + 1) / (len(best) + 2)
    return expit(support / 2 + logit(share)) > _LEAST_BELIEF


def slope_on_woe(feature: Characteristic, bins: slice = slice(None)) -> float:
    """The weighted slope of these bins' log-odds on their WoE."""
    weight, woe = feature.weight[bins], feature.woe[:-1][bins]
    woe = woe - weight @ woe / (weight.sum() or 1)
    spread = weight @ woe**2
    if spread <= 1e-14 * weight.sum():
        return 0.0
    return round(float(weight @ (woe * feature.log_odds[:-1][bins]) / spread), 7)


def ordinary_bins(feature: Characteristic) -> slice:
    """The intervals or groups, without the missing and special values."""
    bins = feature.bins
    return slice(len(bins.cuts) + 1 if isinstance(bins, NumberBins) else len(bins.groups))


def is_turned_within(feature: Characteristic) -> bool:
    """A telling missing bin can make the coefficient positive while the others run backwards."""
    return slope_on_woe(feature, ordinary_bins(feature)) < 0


def turned_round(features: Sequence[Characteristic], keep: Collection[str]) -> dict[str, str]:
    """The worse half of the features whose points run against their own WoE.

    The others may come right without them.
    """
    turned = sorted((f.coefficient, f.name) for f in features if f.name not in keep)
    turned = [(slope, name) for slope, name in turned if slope < 0]
    return {name: WRONG_SIGN for _, name in turned[: max(1, len(turned) // 2)]}


def trend_of(feature: Characteristic) -> str | bool:
    """The `monotonic` setting that a number's points follow, or False if there is none."""
    if not isinstance(feature.bins, NumberBins):
        return False
    return trend_in(-feature.log_odds[: len(feature.bins.cuts) + 1])


def trend_in(risk: Floats) -> str | bool:
    """
    >>> [trend_in(np.array(risk)) for risk in ([1, 2, 2], [3, 1, 1, 2], [1, 2, 1, 2])]
    ['increasing', 'valley', False]
    """
    steps = np.sign(np.diff(risk).round(9))
    steps = steps[steps != 0]
    turns = tuple(steps[np.diff(steps, prepend=0) != 0].tolist())
    names = {
        (): "auto",
        (1,): "increasing",
        (-1,): "decreasing",
        (1, -1): "peak",
        (-1, 1): "valley",
    }
    return names.get(turns, False)


def eliminate(
    design: WoeDesign, features: Sequence[int], free: Collection[int], test: WaldTest | None = None
) -> Eliminated:
    """Fit, leaving out the worst feature outside `free` until all have the right sign and pass."""
    kept, start, dropped = list(features), None, {}
    while True:
        fit = fit_logistic(design.features(kept), start)
        coefficients, covariance, fitted = fit.coefficients, fit.covariance, len(kept)
        while True:
            z = coefficients[1:] / np.sqrt(np.diag(covariance)[1:])
            p_values = chdtrc(test.freedom[kept], test.rows * z**2) if test else np.zeros(len(kept))
            may_go = ~np.isin(kept, list(free)) & (len(kept) > 1)
            worst = first_best(np.where(may_go, -z, 0))
            reason = WRONG_SIGN
            if not may_go[worst] or z[worst] > -1e-9:
                worst = first_best(p_values * may_go, 0)
                bar = _bar(test.max_p_value, len(kept), len(test.freedom)) if test else 1
                if not may_go[worst] or p_values[worst] <= bar:
                    break
                reason = adds_little(p_values[worst])
            dropped[kept.pop(worst)] = reason
            # The quadratic approximation of a refit without it, which spares a pass over the rows.
            effect = covariance[:, worst + 1] / covariance[worst + 1, worst + 1]
            rest = np.arange(len(coefficients)) != worst + 1
            coefficients = (coefficients - effect * coefficients[worst + 1])[rest]
            covariance = (covariance - np.outer(effect, covariance[worst + 1]))[np.ix_(rest, rest)]
        if len(kept) == fitted:
            return Eliminated(kept, coefficients, p_values, dropped)
        start = coefficients if np.abs(coefficients[1:]).max() < 5 else None


def _bar(max_p_value: float, kept: int, tried: int) -> float:
    """Benjamini and Hochberg's rule: the more features were tried in vain, the higher the bar."""
    return 1 if max_p_value >= 1 else max_p_value * kept / tried
