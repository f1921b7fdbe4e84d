"""An interval for a rate or a sum that can't pass its bounds."""

import numpy as np
from scipy.special import betaincinv

from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats


def interval(
    mean: Floats,
    variance: Floats,
    floor: Floats,
    ceiling: Floats,
    one_loan: Floats,
    confidence: float,
) -> tuple[Floats, Floats]:
    """The central interval of a beta distribution on [floor, ceiling] with these moments.

    Loans come whole, so an end within half a loan of its bound is the bound.
    """
    room = ceiling - floor
    share = np.nan_to_num(ratio(mean - floor, room)).clip(1e-9, 1 - 1e-9)
    size = (share * (1 - share) * room**2 / variance.clip(1e-18) - 1).clip(0.01, 1e10)
    lower, upper = (
        floor + room * betaincinv(share * size, (1 - share) * size, (1 + side * confidence) / 2)
        for side in (-1, 1)
    )
    lower = np.where(lower - floor < one_loan / 2, floor, lower)
    upper = np.where(ceiling - upper < one_loan / 2, ceiling, upper)
    return np.minimum(lower, mean), np.maximum(upper, mean)
