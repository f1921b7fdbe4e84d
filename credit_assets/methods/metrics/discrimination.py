"""How well a score ranks bad loans above good ones."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats
from credit_assets.methods.metrics.tally import Tally, band_ends, band_starts

Interval = tuple[float, float, float]
Z_95 = 1.959963984540054


def auc(y: ArrayLike, risk: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The chance that a bad has a higher `risk` than a good, a tie counting half.

    Each pair counts by the product of its weights. For points, pass `-points`.

    >>> auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    return _area(Tally.of(y, risk, weight))


def auc_interval(y: ArrayLike, risk: ArrayLike, weight: ArrayLike | None = None) -> Interval:
    """The AUC and the ends of its 95% DeLong interval.

    A bad's placement V is the share of goods that it outranks, and a good's the share of bads that
    outrank it. With s a row's share of its class's weight, each class adds Σ s²(V − AUC)² / (1 − Σ
    s²) to the variance: DeLong's own for equal weights, and the same at any scale of them.

    >>> [round(end, 3) for end in auc_interval([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])]
    [0.75, 0.057, 1.0]
    """
    tally = Tally.of(y, risk, weight)
    if not tally.has_both_classes:
        return np.nan, np.nan, np.nan
    return _interval(_area(tally), _placements(tally), tally, lowest=0.0)


def auc_difference(
    y: ArrayLike, risk: ArrayLike, other_risk: ArrayLike, weight: ArrayLike | None = None
) -> Interval:
    """The AUC of `risk` less that of `other_risk` on the same rows, with DeLong's paired interval.

    >>> auc_difference([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4])[0]
    0.25
    """
    one, other = Tally.of(y, risk, weight), Tally.of(y, other_risk, weight, "other_risk")
    if not one.has_both_classes:
        return np.nan, np.nan, np.nan
    gain = _area(one) - _area(other)
    return _interval(gain, _placements(one) - _placements(other), one, lowest=-1.0)


def gini(y: ArrayLike, risk: ArrayLike, weight: ArrayLike | None = None) -> float:
    """2·AUC − 1.

    >>> gini([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.5
    """
    return 2 * auc(y, risk, weight) - 1


def gini_interval(y: ArrayLike, risk: ArrayLike, weight: ArrayLike | None = None) -> Interval:
    """The Gini coefficient and the ends of its 95% DeLong interval."""
    area, lower, upper = auc_interval(y, risk, weight)
    return 2 * area - 1, 2 * lower - 1, 2 * upper - 1


def ks(y: ArrayLike, risk: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The widest gap between the weighted distribution functions of the bads and of the goods.

    >>> ks([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.5
    """
    tally = Tally.of(y, risk, weight)
    return float(ks_gaps(tally.goods, tally.bads).max()) if tally.has_both_classes else np.nan


def ks_gaps(goods: Floats, bads: Floats) -> Floats:
    """The gap after each level, from the weights at levels in order, along the last axis."""
    return np.abs(_running_share(bads) - _running_share(goods))


def area_under_curve(goods: Floats, bads: Floats) -> float:
    """The AUC, from the weights at each level of rising risk."""
    return min(float((bads * _share_below(goods)).sum() / bads.sum()), 1.0)


def gains_table(
    y: ArrayLike, risk: ArrayLike, weight: ArrayLike | None = None, bands: int = 10
) -> pd.DataFrame:
    """Bands of about equal weight, riskiest first, with the share of bads caught so far.

    Equal scores share a band, so there may be fewer than `bands`.

    >>> gains_table([0, 0, 1, 1], [1, 2, 3, 4], bands=2)[["bad_rate", "lift", "bads_caught"]]
       bad_rate  lift  bads_caught
    0       1.0   2.0          1.0
    1       0.0   0.0          1.0
    """
    tally = Tally.of(y, risk, weight)
    falling = tally.values[::-1]
    starts = band_starts((tally.bads + tally.goods)[::-1], bands)
    rows, bads, goods = (
        np.add.reduceat(sums[::-1], starts) for sums in (tally.total(), tally.bads, tally.goods)
    )
    weights = bads + goods
    return pd.DataFrame(
        {
            "band": np.arange(1, len(starts) + 1),
            "min_risk": falling[band_ends(starts, len(falling))],
            "max_risk": falling[starts],
            "rows": rows,
            "weight": weights,
            "bads": bads,
            "bad_rate": ratio(bads, weights),
            "lift": ratio(bads * weights.sum(), weights * bads.sum()),
            "cumulative_share": _running_share(weights),
            "bads_caught": _running_share(bads),
            "goods_lost": _running_share(goods),
            "ks": ks_gaps(goods, bads),
        }
    )


def _running_share(weights: Floats) -> Floats:
    return ratio(weights.cumsum(-1), weights.sum(-1, keepdims=True))


def _share_below(weights: Floats) -> Floats:
    return (np.cumsum(weights) - weights / 2) / weights.sum()


def _area(tally: Tally) -> float:
    return area_under_curve(tally.goods, tally.bads) if tally.has_both_classes else np.nan


def _placements(tally: Tally) -> Floats:
    return np.append(1 - _share_below(tally.bads), _share_below(tally.goods)).take(tally.cells)


def _interval(estimate: float, placements: Floats, tally: Tally, lowest: float) -> Interval:
    variance, gaps = 0.0, placements - estimate
    bads = tally.weight * tally.bad
    for weights in (bads, tally.weight - bads):
        shares = weights / weights.sum()
        freedom = 1 - np.einsum("i,i", shares, shares)
        shares *= gaps
        spread = np.einsum("i,i", shares, shares)
        variance += spread / freedom if freedom > 0 else np.inf  # one row says nothing of spread
    margin = Z_95 * float(np.sqrt(variance))
    return estimate, max(estimate - margin, lowest), min(estimate + margin, 1.0)
