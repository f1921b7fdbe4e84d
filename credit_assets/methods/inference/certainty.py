"""How far an inferred bad rate can be trusted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from credit_assets.methods.inference.applicants import Applicants, is_category
from credit_assets.methods.inputs import Floats
from credit_assets.methods.metrics.cutoffs import MIN_RANDOM_APPROVALS, ODDS_BAND


class Interval(NamedTuple):
    lower: float
    upper: float
    basis: str  # "random approvals" or "assumption"


def assumed_band(*rates: float) -> Interval:
    ends = zip((min(rates), max(rates)), ODDS_BAND, strict=True)
    lower, upper = (rate * factor / (rate * factor + 1 - rate) for rate, factor in ends)
    return Interval(float(lower), float(upper), "assumption")


def measured_interval(
    rejected: Applicants, p_rejected: Floats, tested: Applicants, p_tested: Floats
) -> Interval:
    """The mean inferred rate plus the mean residual on the random approvals, ± 1.96 errors.

    Knock-outs keep the assumed band if hardly any of them was approved at random.
    """
    shares = tested.weight / tested.weight.sum()
    residuals = tested.bad - p_tested
    bias = shares @ residuals
    # With few bads the residuals' own spread can vanish by chance; the binomial one can't.
    least = 2 / (len(tested) + 4)
    binomial = max(shares**2 @ (p_tested * (1 - p_tested)), shares @ shares * least * (1 - least))
    variance = max(shares**2 @ (residuals - bias) ** 2, binomial)
    error = 1.96 * np.sqrt(variance * len(tested) / (len(tested) - 1))

    untested = rejected.knock_out & (tested.knock_out.sum() < MIN_RANDOM_APPROVALS)
    bads = np.zeros(2)
    for rows, assumed in ((untested, True), (~untested, False)):
        if weight := rejected.weight[rows].sum():
            rate = rejected.weight[rows] @ p_rejected[rows] / weight
            ends = assumed_band(rate)[:2] if assumed else (rate + bias - error, rate + bias + error)
            bads += weight * np.clip(ends, 0, 1)
    lower, upper = (bads / rejected.weight.sum()).tolist()
    return Interval(lower, upper, "assumption" if untested.all() else "random approvals")


def outside_range(
    approved: Applicants, rejected: Applicants, special_values: Mapping[str, Sequence[float]]
) -> dict[str, float]:
    """Per feature, the share of the rejects' weight with a value that no approved loan comes near.

    That is a number beyond the approved's extremes, or a level, special code or missing value that
    none of them has.
    """
    shares = {}
    for name, values in rejected.features.items():
        known = approved.features[name]
        if is_category(values):
            outside = ~np.isin(values, np.unique_values(known))
        else:
            codes = list(special_values.get(name, ()))
            measured = known[~np.isin(known, codes)] if codes else known
            low = np.fmin.reduce(measured, initial=np.inf)
            high = np.fmax.reduce(measured, initial=-np.inf)
            outside = (values < low) | (values > high)
            for code in codes:
                outside[values == code] = code not in known
            if not np.isnan(known).any():
                outside |= np.isnan(values)
        shares[name] = float(rejected.weight[outside].sum() / rejected.weight.sum())
    return shares
