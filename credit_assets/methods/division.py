"""Division that expects empty bins and samples."""

import numpy as np
from numpy.typing import ArrayLike

from credit_assets.methods.inputs import Floats


def ratio(part: ArrayLike, whole: ArrayLike, empty: float = np.nan) -> Floats:
    """`part / whole`, and `empty` where there is no whole."""
    part, whole = np.asarray(part), np.asarray(whole)
    result = np.full(np.broadcast_shapes(part.shape, whole.shape), empty, dtype=np.float64)
    np.divide(part, whole, out=result, where=whole != 0)
    return result[()]  # a scalar for scalars
