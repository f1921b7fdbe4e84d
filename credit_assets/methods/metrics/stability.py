"""How far a distribution has moved."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from credit_assets.errors import InputError
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import (
    Floats,
    as_floats,
    as_pandas,
    as_weights,
    table_with,
)
from credit_assets.methods.metrics.tally import Codes, band_starts, distinct, interval_codes

SMALLEST_SHARE = 1e-4


def psi(expected_weights: ArrayLike, actual_weights: ArrayLike) -> float:
    """The population stability index Σ (a − e)·ln(a / e), from the weight in each of the same bins.

    Counts and shares both do. A share under 0.0001 counts as 0.0001, so an empty bin is finite.
    For two samples of raw values, use `stability_index`.

    >>> round(psi([50, 50], [25, 75]), 4)
    0.2747
    """
    if np.shape(expected_weights) != np.shape(actual_weights):
        raise InputError(
            "psi takes the weights of the same bins on both sides. For two samples of raw values, "
            "use stability_index."
        )
    if not (np.any(expected_weights) and np.any(actual_weights)):
        return np.nan
    bins = np.size(expected_weights)
    expected = as_weights(expected_weights, bins, "expected_weights")
    return float(psi_of_bins(expected, as_weights(actual_weights, bins, "actual_weights")))


def chance_psi(rows: int, bands: int = 10) -> float:
    """The PSI that one in a thousand samples of `rows` reaches with no shift at all.

    It is simulated, since empty bands put small samples far beyond the χ² approximation.
    """
    even = np.full(bands, 1 / bands)
    samples = np.random.default_rng(0).multinomial(rows, even, 10_000)
    return float(np.quantile(psi_of_bins(even, samples), 0.999))


def stability_index(
    expected: ArrayLike,
    actual: ArrayLike,
    expected_weight: ArrayLike | None = None,
    actual_weight: ArrayLike | None = None,
    bands: int = 10,
) -> float:
    """The PSI between two samples of a score or a feature.

    Numbers are cut into `bands` of about equal weight in `expected`; anything else is compared by
    level. Missing values are a bin of their own.

    >>> round(stability_index([1, 2, 3, 4], [2, 3, 4, 9], bands=2), 4)
    0.2747
    """
    before, after = (pd.Series(as_pandas(side), copy=False) for side in (expected, actual))
    before_weight = as_weights(expected_weight, len(before), "expected_weight")
    after_weight = as_weights(actual_weight, len(after), "actual_weight")
    both = pd.concat([before, after], ignore_index=True).infer_objects()
    if pd.api.types.is_numeric_dtype(both):
        codes = number_bands(as_floats(both, "expected"), before_weight, bands)
    else:
        codes = pd.factorize(both, use_na_sentinel=False)[0]
    bins = codes.max(initial=0) + 1
    return psi(
        np.bincount(codes[: len(before)], before_weight, bins),
        np.bincount(codes[len(before) :], after_weight, bins),
    )


def csi(
    expected: pd.DataFrame,
    actual: pd.DataFrame,
    expected_weight: ArrayLike | None = None,
    actual_weight: ArrayLike | None = None,
    bands: int = 10,
) -> pd.Series:
    """The characteristic stability index: the `stability_index` of each column of `expected`.

    >>> then, now = pd.DataFrame({"home": [*"aabb"]}), pd.DataFrame({"home": [*"abbb"]})
    >>> csi(then, now).round(4).to_dict()
    {'home': 0.2747}
    """
    expected = table_with(expected, [], "'expected'")
    actual = table_with(actual, expected.columns, "'actual'")
    indices = [
        stability_index(expected[name], actual[name], expected_weight, actual_weight, bands)
        for name in expected.columns
    ]
    return pd.Series(indices, index=expected.columns, name="csi", dtype=float)


def psi_of_bins(expected: np.ndarray, actual: np.ndarray) -> Floats:
    """`psi` over the last axis, unchecked. It is NaN where a side has no weight."""
    before, after = (
        np.maximum(ratio(weights, weights.sum(-1, keepdims=True)), SMALLEST_SHARE)
        for weights in (expected, actual)
    )
    return ((after - before) * np.log(after / before)).sum(-1)


def number_bands(numbers: Floats, expected_weight: Floats, bands: int) -> Codes:
    """Each number's band, cut on the leading, expected rows. Band 0 is for the missing."""
    expected = numbers[: len(expected_weight)]
    known = ~np.isnan(expected)
    if (expected_weight != 1).any():
        values, codes = distinct(expected[known])
        weights = np.bincount(codes, expected_weight[known])
    else:  # sorting the values alone is several times faster
        values, weights = np.unique(expected[known], return_counts=True)
    cuts = values[band_starts(weights.astype(float), bands)[1:]]
    if not len(cuts):  # a constant: one band would hide any move away from it
        cuts = np.unique([values[weights > 0], np.nextafter(values[weights > 0], np.inf)])
    return ((interval_codes(numbers, cuts) + 1) * ~np.isnan(numbers)).astype(np.intp)
