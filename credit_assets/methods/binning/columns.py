"""A table's columns by name, and the options that users give column by column."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import as_list
from credit_assets.methods.inputs import Floats, as_floats, as_pandas, require_columns


def as_frame(X: Any, names: Iterable[Any] | None = None, owner: str = "it") -> pd.DataFrame:
    """A frame as it is. An array gets `names`, or else x0, x1…, and a type for each column."""
    X = as_pandas(X)
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if isinstance(X, pd.DataFrame):
        require_columns(X, X.columns.tolist())
        return X
    from sklearn.utils import check_array

    # Left to itself, numpy would turn a list of mixed rows into text.
    array = np.array(X, dtype=object) if isinstance(X, list) else X
    try:
        array = check_array(array, dtype=None, ensure_all_finite=False)
    except ValueError as error:
        raise InputError(f"The data must be a table of rows and columns. {error}") from None
    names = [f"x{i}" for i in range(array.shape[1])] if names is None else list(names)
    if array.shape[1] != len(names):
        raise InputError(
            f"X has {array.shape[1]} features, but {owner} is expecting {len(names)} features "
            "as input."
        )
    return pd.DataFrame(array, columns=names, copy=False).infer_objects()


def per_row(values: Any, frame: pd.DataFrame, name: str) -> Any:
    """A value for each row, given as such or as the name of a column."""
    if isinstance(values, str):
        check_names([values], frame.columns, name)
        return frame[values]
    if values is None:
        return None
    if not isinstance(values, pd.Series):
        values = np.asarray(values)
        values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (len(frame),):
        raise InputError(f"'{name}' must hold one value for each of the {len(frame):,} rows.")
    return values


def check_names(given: Any, known: Iterable[Any], parameter: str) -> list[Any]:
    """The column names in a parameter. A misspelt one would otherwise be ignored in silence."""
    require_columns(known, names := as_list(given), f"{parameter}: the data")
    return names


def by_column(option: Any, columns: Iterable[Any], parameter: str) -> dict[Any, Any]:
    """An option as {column: value}, given so or as one value for all the columns."""
    if isinstance(option, Mapping):
        check_names(option, columns, parameter)
        return dict(option)
    return {} if option is None else dict.fromkeys(columns, option)


def finite_numbers(values: Any, name: object, least: float = -np.inf) -> Floats:
    """A column in which a gap is an error, never a zero."""
    numbers = as_floats(values, str(name))
    if gaps := np.count_nonzero(~np.isfinite(numbers)):
        raise InputError(f"'{name}' is missing or infinite in {gaps:,} rows. Drop or mend them.")
    if low := np.count_nonzero(numbers < least):
        raise InputError(
            f"'{name}' must be at least {least:.2g}, but is as low as {numbers.min():g}. "
            f"Drop or mend those {low:,} rows."
        )
    return numbers


def exposure_years(values: Any, name: object) -> Floats:
    """At least one day of a leap year, which a file may have rounded to 0.0027."""
    return finite_numbers(values, name, least=0.98 / 366)
