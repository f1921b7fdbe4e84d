"""Checks and conversions that every method applies to what it is given."""

from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from credit_assets.errors import InputError, suggestion

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Positions = NDArray[np.intp]


def as_pandas(data: Any) -> Any:
    """A Polars or Arrow table or column as pandas, with its names. Anything else as it is."""
    if isinstance(data, pd.DataFrame | pd.Series | np.ndarray):
        return data
    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    return wrapped.to_pandas() if isinstance(wrapped, nw.DataFrame | nw.Series) else data


def as_floats(values: ArrayLike, name: str) -> Floats:
    """Any numeric column as float64 with NaN for missing. It may share the input's memory."""
    column = values if isinstance(values, pd.Series) else np.asarray(values)
    if column.ndim > 1:
        raise InputError(f"'{name}' must be one column, but its shape is {column.shape}.")
    if column.ndim and isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.asarray(column, np.float64)
    try:
        return pd.Series(column, copy=False).to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"'{name}' must hold numbers: {error}") from None


def as_bad_flags(values: ArrayLike, name: str = "y", unlabelled: bool = False) -> Floats:
    """Outcomes as 1.0 (bad) and 0.0 (good). A missing one is an error, or NaN if `unlabelled`."""
    flags = as_floats(values, name)
    other = flags[(flags != 0) & (flags != 1)]
    if (missing := np.isnan(other)).any() and not unlabelled:
        raise InputError(
            f"'{name}' is missing in {missing.sum():,} rows. Drop the unlabelled rows."
        )
    if (wrong := other[~missing]).size:
        raise InputError(f"'{name}' must be 1 for bad and 0 for good, but holds {wrong[0]:g}.")
    return flags


def as_weights(values: ArrayLike | None, rows: int, name: str = "sample_weight") -> Floats:
    """One finite, non-negative weight per row; all ones when none are given."""
    if values is None:
        return np.ones(rows)
    if np.shape(values) != (rows,):
        raise InputError(f"'{name}' must hold one weight for each of the {rows:,} rows.")
    weights = as_floats(values, name)
    if not (weights.min(initial=0) == 0 and (heaviest := weights.max(initial=0)) < np.inf):
        raise InputError(f"'{name}' must be finite and not negative in every row.")
    if rows and not heaviest:
        raise InputError(f"'{name}' is zero in every row: at least one weight must be above zero.")
    return weights


def is_plain(numbers: Floats, special_values: Iterable[float]) -> Flags:
    """Which numbers are measurements: neither missing nor a special code."""
    plain = ~np.isnan(numbers)
    for code in special_values:
        plain &= numbers != code
    return plain


def require_columns(
    frame: pd.DataFrame | Iterable[object], columns: Iterable[object], what: str = "The data"
) -> None:
    """`frame` may also be just its columns' names."""
    times = Counter(frame.columns.tolist() if isinstance(frame, pd.DataFrame) else iter(frame))
    for column in columns:
        if not times[column]:
            raise InputError(f"{what} has no column '{column}'. {suggestion(column, times)}")
        if times[column] > 1:
            raise InputError(f"{what} has two columns '{column}'. Keep one.")


def table_with(data: Any, columns: Iterable[object], what: str = "The data") -> pd.DataFrame:
    """A pandas, Polars or Arrow table that has these columns, as pandas."""
    if not isinstance(frame := as_pandas(data), pd.DataFrame):
        raise InputError(f"{what} must be a table with named columns, not {type(data).__name__}.")
    require_columns(frame, columns, what)
    return frame


def one_of(
    value: object, allowed: Iterable[str], name: str, aliases: Mapping[str, str] | None = None
) -> str:
    """The allowed name that `value` means, whatever its letter case."""
    options = list(allowed)
    spelled = str(value).strip().lower()
    chosen = (aliases or {}).get(spelled, spelled)
    if chosen not in options:
        raise InputError(f"{name} can't be {value!r}. Allowed: {', '.join(options)}.")
    return chosen


def in_range(
    value: object,
    name: str,
    low: float = -np.inf,
    high: float = np.inf,
    *,
    brackets: str = "[]",
    whole: bool = False,
) -> None:
    """Refuse a parameter outside the interval; `brackets` such as "(]" say which ends count."""
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        number = float(value)
        above = number >= low if brackets[0] == "[" else number > low
        below = number <= high if brackets[1] == "]" else number < high
        if above and below and np.isfinite(number):
            return
    kind = "a whole number" if whole else "a number"
    interval = f"{brackets[0]}{low:g}, {high:g}{brackets[1] if np.isfinite(high) else ')'}"
    raise InputError(f"{name} must be {kind} in {interval}, not {value!r}.")
