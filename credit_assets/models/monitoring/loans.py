"""The booked loans as monitoring sees them: their scores, their segments, and what has happened."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags

Codes = NDArray[np.intp]

SO_FAR = "_so_far"
EMPTY, OTHERS = "(missing)", "(others)"
_FEWEST_TO_NAME, _MOST_VALUES = 10, 50


class Signal(NamedTuple):
    """A way of going bad. Each loan has reached a `stage`, and is bad if its `onset` is no later.

    For a label the only stage is 0, and for arrears so far the stages are months on book. `onset`
    is infinite for a loan that has stayed good, and NaN for one that tells nothing.
    """

    onset: Floats
    stage: Codes
    weight: Floats
    bin_rates: Floats | None = None  # the overdue table's, where it has them

    @property
    def bad(self) -> Flags:
        return self.onset <= self.stage


@dataclass(frozen=True)
class WatchedLoans:
    """`vintage` is a month number, and `bin` a row of the overdue table.

    The `live` loans are of vintages that the model never saw. They are compared with the
    `reference` loans, which set its level, and with those `held_out` of the vintages that it was
    `trained` on.
    """

    vintage: Codes
    points: NDArray[np.integer]
    probability: Floats  # `pd`
    bin: Codes
    live: Flags
    reference: Flags
    trained: Flags
    held_out: Flags
    signals: Mapping[str, Signal]
    segments: Mapping[str, pd.Categorical]


def segment_values(column: pd.Series) -> pd.Categorical:
    """As text. Values so rare that they could name a borrower, or past the fiftieth, are pooled."""
    codes, values = pd.factorize(column, sort=True, use_na_sentinel=False)
    names = [
        EMPTY if pd.isna(value) else f"{value:.15g}" if isinstance(value, float) else str(value)
        for value in values
    ]
    counts = pd.Series(np.bincount(codes, minlength=len(names)), names).groupby(level=0).sum()
    named = counts[counts >= _FEWEST_TO_NAME].nlargest(_MOST_VALUES).index
    return pd.Categorical([name if name in named else OTHERS for name in names]).take(codes)


def whole_book(rows: int) -> pd.Categorical:
    """As a segment with one value."""
    return pd.Categorical.from_codes(np.zeros(rows, np.int8), [""])


def stacked(parts: Iterable[dict], types: Mapping[str, str], count: str) -> pd.DataFrame:
    """A row for each cell of a part whose `count` is not 0. Other columns broadcast to that."""
    columns: dict[str, list] = {name: [] for name in types}
    for part in parts:
        held = part[count] > 0
        for name, pieces in columns.items():
            pieces.append(np.broadcast_to(part[name], held.shape)[held])
    table = {name: np.concatenate(pieces or [np.zeros(0)]) for name, pieces in columns.items()}
    return pd.DataFrame(table).astype(types)


def sums(shape: tuple[int, ...], places: tuple[np.ndarray, ...], values: Floats) -> Floats:
    """An array with the sum of `values` at each of their `places`. Rows of `values` come first."""
    flat = places[0].astype(np.intp)
    for size, place in zip(shape[1:], places[1:], strict=True):
        flat *= size
        flat += place
    totals = [np.bincount(flat, row, math.prod(shape)) for row in np.atleast_2d(values)]
    return np.array(totals, float).reshape(*values.shape[:-1], *shape)
