"""Whether predicted rates come true."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from credit_assets.errors import InputError
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats, as_bad_flags, as_weights
from credit_assets.methods.metrics.tally import as_scores, band_ends, band_starts, distinct


def brier(y: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The weighted mean of (y − predicted)².

    >>> brier([0, 1], [0.5, 1.0])
    0.125
    """
    bad = as_bad_flags(y)
    weights = as_weights(weight, len(bad), "weight")
    errors = bad - _as_probabilities(predicted, len(bad))
    return float(ratio((weights * errors**2).sum(), weights.sum()))


def calibration_table(
    y: ArrayLike,
    predicted: ArrayLike,
    weight: ArrayLike | None = None,
    bands: int | ArrayLike = 10,
) -> pd.DataFrame:
    """Predicted against observed bad rates by band, with the Jeffreys test.

    `bands` is how many bands of about equal weight to make, or else each row's band. With D bads
    among N loans, the true rate follows Beta(D + ½, N − D + ½): `lower` and `upper` hold 95% of it,
    and `p_value` is its mass below the prediction, so a small one says that risk is understated.
    With unequal weights, N is the number of equal loans that would fix the rate as closely.

    >>> table = calibration_table([1] * 9 + [0] * 91, [0.04] * 100)
    >>> table[["predicted_rate", "observed_rate", "p_value"]].round(3)
       predicted_rate  observed_rate  p_value
    0            0.04           0.09    0.012
    """
    from scipy.special import betainc

    bad = as_bad_flags(y)
    weights = as_weights(weight, len(bad), "weight")
    rates = _as_probabilities(predicted, len(bad))
    names, codes = _bands(rates, weights, bands)
    cells = codes + len(names) * bad.astype(np.intp)

    def goods_and_bads(amounts: Floats | None) -> np.ndarray:
        return np.bincount(cells, amounts, 2 * len(names)).reshape(2, -1)

    goods, bads = goods_and_bads(weights)
    observed, loans = rate_and_loans(goods, bads, *goods_and_bads(weights**2))
    lower, upper = jeffreys_interval(observed, loans)
    expected = ratio(np.bincount(codes, weights * rates, len(names)), goods + bads)
    p_value = betainc(observed * loans + 0.5, (1 - observed) * loans + 0.5, expected)
    return pd.DataFrame(
        {
            "band": names,
            "rows": goods_and_bads(None).sum(axis=0),
            "weight": goods + bads,
            "bads": bads,
            "predicted_rate": expected,
            "observed_rate": observed,
            "lower": lower,
            "upper": upper,
            # The prior alone would call a tiny prediction too low, though no loan went bad.
            "p_value": np.where(observed == 0, np.maximum(p_value, 0.5), p_value),
        }
    )


def rate_and_loans(
    goods: Floats, bads: Floats, good_squares: Floats, bad_squares: Floats
) -> tuple[Floats, Floats]:
    """From the sums of weights and of their squares: the bad rate, and the number of equal loans
    that would fix it as closely as these weighted ones do."""
    rate = ratio(bads, goods + bads)
    scatter = good_squares * rate**2 + bad_squares * (1 - rate) ** 2
    one_class = ratio((goods + bads) ** 2, good_squares + bad_squares)
    return rate, np.where(scatter > 0, ratio(goods * bads, scatter), one_class)


def jeffreys_interval(rate: Floats, loans: Floats, tail: float = 0.025) -> tuple[Floats, Floats]:
    """The interval of a rate that was observed among so many equal loans; by default, of 95%."""
    from scipy.special import betaincinv

    shape = rate * loans + 0.5, (1 - rate) * loans + 0.5
    return (
        np.where(rate == 0, 0, betaincinv(*shape, tail)),
        np.where(rate == 1, 1, betaincinv(*shape, 1 - tail)),
    )


def _bands(rates: Floats, weights: Floats, bands: int | ArrayLike) -> tuple[pd.Index, np.ndarray]:
    if np.ndim(bands) == 0:
        values, codes = distinct(rates)
        starts = band_starts(np.bincount(codes, weights), bands)  # type: ignore[arg-type]
        band_of_value = np.searchsorted(band_ends(starts, len(values)), np.arange(len(values)))
        return pd.RangeIndex(1, len(starts) + 1), band_of_value[codes]
    if np.shape(bands) != rates.shape:
        raise InputError("'bands' must be a number of bands, or one band for each row.")
    codes, names = pd.factorize(pd.Series(bands, copy=False), sort=True, use_na_sentinel=False)
    return names, codes


def _as_probabilities(predicted: ArrayLike, rows: int) -> Floats:
    rates = as_scores(predicted, rows, "predicted")
    outside = rates[(rates < 0) | (rates > 1)]
    if outside.size:
        raise InputError(f"'predicted' must be a probability of bad, but holds {outside[0]:g}.")
    return rates
