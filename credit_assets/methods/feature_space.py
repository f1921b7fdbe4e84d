"""Any table of features as points in a space where distances don't depend on the units."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.binning.columns import as_frame
from credit_assets.methods.binning.levels import holds_numbers, sorted_levels
from credit_assets.methods.inputs import (
    Flags,
    Floats,
    Positions,
    as_floats,
    as_pandas,
    is_plain,
    require_columns,
)

SpecialValues: TypeAlias = Mapping[Any, Sequence[float]] | None
# Each as floats or as a categorical. A frame would spend longer finding a column than using it.
Features: TypeAlias = dict[Any, Any]

MAX_LEVELS = 50


def as_table(X: Any, name: str = "X") -> pd.DataFrame:
    """A frame as it is; an array, even of one dimension, as a frame with the columns x0, x1…"""
    X = as_pandas(X)
    frame = as_frame(X if isinstance(X, pd.Series) or np.ndim(X) != 1 else pd.Series(X, name="x0"))
    if frame.empty:
        raise InputError(f"{name} is empty: it has {len(frame)} rows and {frame.shape[1]} columns.")
    return frame


def typed_features(*frames: pd.DataFrame) -> list[Features]:
    """Each column as float64, or as a categorical whose sorted levels all the frames share.

    The first frame with any value in a column says which it is. Infinity counts as missing.
    """
    typed, by_name = {}, [dict(frame.items()) for frame in frames]
    for name in by_name[0]:
        columns = [frame[name] for frame in by_name]
        telling = next((column for column in columns[:-1] if column.count()), columns[-1])
        typed[name] = [*map(_numbers, columns)] if _is_measured(telling) else _categories(columns)
    return [{name: sides[at] for name, sides in typed.items()} for at in range(len(frames))]


def rows_of(features: Features, rows: Positions | slice) -> Features:
    return {name: values[rows] for name, values in features.items()}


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


def _is_measured(column: pd.Series) -> bool:
    return (
        holds_numbers(column)
        or column.dtype.kind == "M"
        or pd.api.types.infer_dtype(column) == "boolean"
    )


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


class FeatureSpace:
    """Numbers standardised, then a 0/1 axis for each special code, common level and for missing.

    A missing or special number stands at the mean. With `tame_outliers`, numbers are first clipped
    to twice the width of their middle 98%, which leaves a normal distribution as it is.
    """

    def __init__(
        self,
        features: Features,
        special: Mapping[Any, Floats],
        weights: Floats | None = None,
        tame_outliers: bool = False,
    ) -> None:
        self.special = special
        self.scales: dict[Any, tuple[float, float, float, float]] = {}
        self.flags: dict[Any, list[float]] = {}
        for name, values in features.items():
            if isinstance(values, pd.Categorical):
                totals = np.bincount(values.codes.astype(np.intp) + 1, weights)
                commonest = np.argsort(-totals, kind="stable")[:MAX_LEVELS]
                self.flags[name] = (commonest[totals[commonest] > 0] - 1).tolist()
                continue
            self.flags[name] = [c for c in (np.nan, *special[name]) if _equals(values, c).any()]
            plain = is_plain(values, special[name]) if self.flags[name] else slice(None)
            if len(values := values[plain]) and values.min() < values.max():
                own_weights = None if weights is None else weights[plain]
                self.scales[name] = _scale(values, own_weights, tame_outliers)

    def encode(self, features: Features) -> Floats:
        """A row per point. The first axes are the numbers in `scales`, in that order."""
        width = len(self.scales) + sum(map(len, self.flags.values()))
        points = np.zeros((max(width, 1), len(next(iter(features.values())))))
        axes = iter(points)
        for (name, (low, high, mean, deviation)), axis in zip(
            self.scales.items(), axes, strict=False
        ):
            features[name].clip(low, high, out=axis)
            axis -= mean
            axis /= deviation
            axis[np.flatnonzero(~is_plain(features[name], self.special[name]))] = 0
        for name, codes in self.flags.items():
            values = features[name]
            for code in codes:
                next(axes)[:] = _equals(values.codes if hasattr(values, "codes") else values, code)
        return points.T


def _equals(values: Floats, code: float) -> Flags:
    return np.isnan(values) if np.isnan(code) else values == code


def _scale(
    values: Floats, weights: Floats | None, tame_outliers: bool
) -> tuple[float, float, float, float]:
    """The limits to clip to, then the mean and the standard deviation."""
    low, high = -np.inf, np.inf
    if tame_outliers:
        lower, upper = np.sort(values)[[len(values) // 100, -1 - len(values) // 100]]
        if upper > lower:
            low, high = lower - (upper - lower) / 2, upper + (upper - lower) / 2
            values = np.clip(values, low, high)
    mean = np.average(values, weights=weights)
    return low, high, mean, np.sqrt(np.average((values - mean) ** 2, weights=weights))
