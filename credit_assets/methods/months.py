"""Calendar months as whole numbers, counted from January 1970."""

from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


def month_number(day: date) -> int:
    return (day.year - 1970) * 12 + day.month - 1


def month_numbers(dates: ArrayLike) -> NDArray[np.int64]:
    """Of dates, or of ISO text. No date gives 0."""
    # Converting a date is slow, so each distinct one is converted once.
    codes, distinct = pd.factorize(pd.Series(dates))
    if not isinstance(distinct, pd.DatetimeIndex) or distinct.tz:
        distinct = pd.to_datetime(distinct.astype(str).str[:10], format="ISO8601")
    return np.append(distinct.to_numpy().astype("datetime64[M]").astype(np.int64), 0)[codes]


def first_days(months: ArrayLike, unit: str = "ms") -> NDArray[np.datetime64]:
    return np.asarray(months).astype("datetime64[M]").astype(f"datetime64[{unit}]")
