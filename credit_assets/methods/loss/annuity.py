"""What is still owed on a loan that is repaid in equal monthly instalments."""

import numpy as np
from numpy.typing import ArrayLike

from credit_assets.methods.inputs import Floats


def balance(paid: ArrayLike, term: ArrayLike, rate: ArrayLike) -> Floats:
    """The share of the amount lent, after `paid` instalments. `rate` is per cent a year.

    >>> balance([0, 1], 2, 1200).round(3).tolist()
    [1.0, 0.667]
    """
    growth = np.log1p(np.maximum(np.asarray(rate, float) / 1200, 1e-12))
    return np.expm1(np.subtract(paid, term) * growth) / np.expm1(-np.asarray(term) * growth)
