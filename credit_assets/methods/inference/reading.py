"""Finds, checks and converts the columns that an inferrer is told about."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.inference.applicants import Flags
from credit_assets.methods.inputs import Floats, as_floats, as_weights

_NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_ID_NAME = re.compile(r"(.*[_ ])?id", re.IGNORECASE)


def shared_features(
    approved: pd.DataFrame, rejected: pd.DataFrame, taken: Collection[object]
) -> list[str]:
    """The columns of both tables that have no other role, and are neither dates nor ids."""
    return [
        name
        for name, column in approved.items()
        if name in rejected.columns
        and name not in taken
        and not _ID_NAME.fullmatch(str(name))
        and not pd.api.types.infer_dtype(column).startswith("date")
    ]


def holds_numbers(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in _NUMBER_TYPES


def numbers(frame: pd.DataFrame, name: str | None) -> Floats:
    if name is None or name not in frame.columns:
        return np.full(len(frame), np.nan)
    return as_floats(frame[name], name)


def flags(frame: pd.DataFrame, name: str | None) -> Flags:
    """A column of true and false, or 1 and 0. Empty cells and an absent column are false."""
    values = numbers(frame, name)
    if ((values != 0) & (values != 1) & ~np.isnan(values)).any():
        raise InputError(f"'{name}' must hold only true and false, or 1 and 0.")
    return values == 1


def weights(frame: pd.DataFrame, name: str) -> Floats:
    """Ones for a table that has no weights at all."""
    if name not in frame.columns or frame[name].isna().all():
        return np.ones(len(frame))
    return as_weights(frame[name], len(frame), name)


def refuse_features_of_approved_only(missing_shares: Iterable[tuple[str, float, float]]) -> None:
    """Takes each feature with the share of the approved, and of the rejects, that lack it."""
    problems = [
        f"'{name}' is missing for {rejected:.0%} of the rejects but {approved:.0%} of the approved"
        for name, approved, rejected in missing_shares
        if is_for_approved_only(approved, rejected)
    ]
    if problems:
        raise InputError(
            f"{'; '.join(problems)}. A model would learn the decision from that, not the risk. "
            "Remove such a feature from `features`, fill it in for the rejects, or choose the "
            "reject inference method `none`."
        )


def is_for_approved_only(missing_for_approved: float, missing_for_rejects: float) -> bool:
    return missing_for_rejects > 0.9 and missing_for_approved < 0.5
