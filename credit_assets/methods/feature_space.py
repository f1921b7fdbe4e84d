"""Any table of features as points in a space where distances don't depend on the units."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.errors import InputError
from credit_assets.methods.binning.levels import holds_numbers, sorted_levels
from credit_assets.methods.inputs import Floats, as_floats, as_pandas, require_columns

SpecialValues: TypeAlias = Mapping[Any, Sequence[float]] | None

MAX_LEVELS = 50


def as_table(X: Any, name: str = "X") -> pd.DataFrame:
    """A frame as it is; an array as a frame with the columns x0, x1…"""
    X = as_pandas(X)
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if not isinstance(X, pd.DataFrame):
        cells = np.asarray(X, dtype=object if isinstance(X, list) else None)
        if cells.ndim not in (1, 2):
            raise InputError(f"{name} must be a frame, or an array of rows and columns.")
        X = pd.DataFrame(cells, copy=False).add_prefix("x")
    if X.empty:
        raise InputError(f"{name} is empty: it has {len(X)} rows and {X.shape[1]} columns.")
    if X.columns.has_duplicates:
        raise InputError(f"{name} has two columns named '{X.columns[X.columns.duplicated()][0]}'.")
    return X


def typed_features(*frames: pd.DataFrame) -> list[pd.DataFrame]:
    """Each column as float64, or as a categorical whose sorted levels all the frames share.

    The first frame with any value in a column says which it is. Infinity counts as missing.
    """
    typed = {}
    for name in frames[0]:
        columns = [frame[name] for frame in frames]
        telling = next(
            (column for column in columns if not pd.isna(column.array).all()), columns[0]
        )
        typed[name] = [*map(_numbers, columns)] if _is_measured(telling) else _categories(columns)
    return [
        pd.DataFrame({name: columns[at] for name, columns in typed.items()}, copy=False)
        for at in range(len(frames))
    ]


def special_codes(special_values: SpecialValues, frame: pd.DataFrame) -> dict[Any, Floats]:
    """The special values of every column, checked against the frame."""
    given = special_values or {}
    if not isinstance(given, Mapping):
        raise InputError("special_values must list them by column, as in {'dti': [-1]}.")
    require_columns(frame, given, "special_values: the data")
    return dict.fromkeys(frame, np.empty(0)) | {
        name: as_floats(np.atleast_1d(codes), f"special_values of {name}")
        for name, codes in given.items()
    }


def is_plain(values: Floats, special: Iterable[float]) -> NDArray[np.bool_]:
    """Which values are measurements: neither missing nor a special code."""
    plain = ~np.isnan(values)
    for code in special:
        plain &= values != code
    return plain


def _is_measured(column: pd.Series) -> bool:
    is_flag = pd.api.types.infer_dtype(column) == "boolean"
    return holds_numbers(column) or is_flag or column.dtype.kind == "M"


def _numbers(column: pd.Series) -> Floats:
    if column.dtype.kind == "M":
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    values = as_floats(column, str(column.name))
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def _categories(columns: list[pd.Series]) -> list[pd.Categorical]:
    coded = [sorted_levels(column) for column in columns]
    levels = pd.Index(sorted({level for _, own in coded for level in own}), dtype="str")
    return [
        pd.Categorical.from_codes(np.append(levels.get_indexer(own), -1)[codes], levels)
        for codes, own in coded
    ]


@dataclass(frozen=True)
class _Scale:
    low: float
    high: float
    mean: float
    deviation: float


class FeatureSpace:
    """Numbers standardised, then a 0/1 axis for each special code, common level and for missing.

    A missing or special number stands at the mean. With `tame_outliers`, numbers are first clipped
    to twice the width of their middle 98%, which leaves a normal distribution as it is.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        special: Mapping[Any, Floats],
        weights: Floats | None = None,
        tame_outliers: bool = False,
    ) -> None:
        self.special = special
        self.scales: dict[Any, _Scale] = {}
        self.flags: dict[Any, Floats] = {}
        weights = np.ones(len(frame)) if weights is None else weights
        for name, column in frame.items():
            values = _values(column)
            if isinstance(column.dtype, pd.CategoricalDtype):
                totals = np.bincount(values + 1, weights)
                commonest = np.argsort(-totals, kind="stable")[:MAX_LEVELS]
                self.flags[name] = (commonest[totals[commonest] > 0] - 1).astype(float)
                continue
            codes = [np.nan, *special[name]]
            self.flags[name] = np.array([code for code in codes if _equals(values, code).any()])
            plain = is_plain(values, special[name])
            if plain.any() and np.ptp(values[plain]) > 0:
                self.scales[name] = _fit_scale(values[plain], weights[plain], tame_outliers)

    def encode(self, frame: pd.DataFrame) -> Floats:
        """A row per point. The first axes are the numbers in `scales`, in that order."""
        width = len(self.scales) + sum(map(len, self.flags.values()))
        points = np.zeros((max(width, 1), len(frame)))
        axes = iter(points)
        for name, scale in self.scales.items():
            values, axis = _values(frame[name]), next(axes)
            np.clip(values, scale.low, scale.high, out=axis)
            axis -= scale.mean
            axis /= scale.deviation
            axis[np.flatnonzero(~is_plain(values, self.special[name]))] = 0
        for name, codes in self.flags.items():
            values = _values(frame[name])
            for code in codes:
                next(axes)[:] = _equals(values, code)
        return points.T


def _values(column: pd.Series) -> NDArray[Any]:
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    return column.array.codes.astype(np.int32) if is_category else column.to_numpy()


def _equals(values: NDArray[Any], code: float) -> NDArray[np.bool_]:
    return np.isnan(values) if np.isnan(code) else values == code


def _fit_scale(values: Floats, weights: Floats, tame_outliers: bool) -> _Scale:
    low, high = -np.inf, np.inf
    if tame_outliers:
        lower, upper = np.sort(values)[[len(values) // 100, -1 - len(values) // 100]]
        if upper > lower:
            low, high = lower - (upper - lower) / 2, upper + (upper - lower) / 2
            values = np.clip(values, low, high)
    mean = np.average(values, weights=weights)
    return _Scale(low, high, mean, np.sqrt(np.average((values - mean) ** 2, weights=weights)))
