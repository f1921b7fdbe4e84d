"""Reads a ready bin table: this library's, a hand-typed one, or hscredit's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from credit_assets.errors import InputError, suggestion
from credit_assets.methods.binning.bins import MISSING, group_label
from credit_assets.methods.binning.levels import level_text
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats
from credit_assets.methods.overdue.bin_names import read_layout
from credit_assets.methods.overdue.layout import NO_BIN_NAME
from credit_assets.methods.overdue.rates import BinRates, wilson_interval
from credit_assets.methods.overdue.table import RateTable

_HEADERS = {
    "bin": ("分箱标签", "bin", "bin_label"),
    "rate": ("坏样本率", "base_rate", "bad_rate", "overdue_rate", "rate"),
    "rows": ("样本总数", "rows", "count"),
    "weight": ("weight", "amount"),
    "share": ("样本占比", "share"),
    "label": ("label", "target"),
    "feature": ("指标名称", "feature"),
}
_RATE_ENDINGS = ("坏样本率", "bad_rate")
_TOTAL_NAMES = {"total", "totals", "合计", "总计"}


@dataclass(frozen=True)
class TableReader:
    """`bin_label_col` and `bad_rate_col` replace the usual headers.

    Several labels may stand side by side, under a second header row or in columns such as
    `mob3_bad_rate`, or one below the other, with a `label` column.
    """

    bin_label_col: str | None = None
    bad_rate_col: str | None = None

    def recognises(self, frame: pd.DataFrame) -> bool:
        return self._find(_innermost(frame), "bin") is not None

    def read(
        self, frame: pd.DataFrame, feature: object, label: str, special_values: Sequence[float]
    ) -> RateTable:
        """`label` names the label of a table that names none itself."""
        parts = self._by_label(frame.dropna(how="all"), label)
        read = {name: self._read_label(part, feature) for name, part in parts.items()}
        orders = {tuple(names) for names, _ in read.values()}
        if len(orders) != 1:
            raise InputError("The table needs the same bins, in one order, for each of its labels.")
        layout = read_layout(orders.pop(), special_values, feature)
        return RateTable.of(layout, {"count": {name: rates for name, (_, rates) in read.items()}})

    def _headers(self, role: str) -> Sequence[str]:
        given = {"bin": self.bin_label_col, "rate": self.bad_rate_col}.get(role)
        return _HEADERS[role] if given is None else [given]

    def _find(self, frame: pd.DataFrame, role: str) -> pd.Series | None:
        spelled = [_key(name) for name in frame.columns]
        for header in map(_key, self._headers(role)):
            if header in spelled:
                return frame.iloc[:, spelled.index(header)]
        if role == "bin" and _key(frame.index.name) in map(_key, self._headers(role)):
            return frame.index.to_series()
        return None

    def _by_label(self, frame: pd.DataFrame, default: str) -> dict[str, pd.DataFrame]:
        """One table with a single header row for each label."""
        if isinstance(frame.columns, pd.MultiIndex):
            outer, flat = frame.columns.get_level_values(0), _innermost(frame)
            groups = {name: flat.loc[:, outer == name] for name in outer.unique()}
            rated = [name for name, own in groups.items() if self._find(own, "rate") is not None]
            shared = flat.loc[:, ~outer.isin(rated)]
            # A label's own columns come first, so they win over the shared ones.
            parts = {str(name): pd.concat([groups[name], shared], axis=1) for name in rated}
        elif self._find(frame, "rate") is None:
            parts = {
                str(name)[: -len(header)].rstrip("_ "): frame.rename(columns={name: header})
                for header in ([self.bad_rate_col] if self.bad_rate_col else _RATE_ENDINGS)
                for name in frame.columns
                if str(name).endswith(header)
            }
        elif (labels := self._find(frame, "label")) is None or labels.name == self.bin_label_col:
            parts = {default: frame}
        else:
            by_label = frame.groupby(labels.ffill().to_numpy(), sort=False)
            parts = {str(name): part for name, part in by_label}
        if not parts:
            wanted = self.bad_rate_col or "bad_rate"
            raise InputError(
                f"The bin table has no rates in a column '{wanted}'. Name their column with "
                f"bad_rate_col=. {suggestion(wanted, _innermost(frame))}"
            )
        return parts

    def _read_label(self, part: pd.DataFrame, feature: object) -> tuple[list[str], BinRates]:
        part = self._rows_of(part, feature)
        if (cells := self._find(part, "bin")) is None:
            raise InputError("The bin table names its bins under one label only. Share them.")
        names = [_bin_name(cell) for cell in cells]
        totals = [place for place, name in enumerate(names) if _key(name) in _TOTAL_NAMES]
        total = totals[-1] if totals else None
        bins = [place for place, name in enumerate(names) if place != total and name != NO_BIN_NAME]
        columns = {role: self._find(part, role) for role in ("rate", "rows", "weight", "share")}
        # In any table but our own report, `lower` and `upper` may well be the ends of the bins.
        columns |= {
            end: part.get(end) if "base_rate" in part else None for end in ("lower", "upper")
        }
        given = {role: _numbers(column, names, role) for role, column in columns.items()}
        rates = _complete(
            **{
                role: np.append(cells[bins], np.nan if total is None else cells[total])
                for role, cells in given.items()
            }
        )
        return [names[place] for place in bins], rates

    def _rows_of(self, part: pd.DataFrame, feature: object) -> pd.DataFrame:
        """In a table of several features, the rows of ours."""
        features = self._find(part, "feature")
        if features is None or features.nunique() < 2:
            return part
        ours = (features.ffill().astype(str) == str(feature)).to_numpy()
        if not ours.any():
            known = suggestion(feature, features.dropna())
            raise InputError(f"The bin table has no rows for the feature '{feature}'. {known}")
        return part[ours]


def _complete(
    rate: Floats, rows: Floats, weight: Floats, share: Floats, lower: Floats, upper: Floats
) -> BinRates:
    """Work out what the table leaves out. Without a total row, the overall rate is the mean."""
    weight = rows.copy() if np.isnan(weight).all() else weight
    for sums in (rows, weight, share):
        if np.isnan(sums[-1]):
            sums[-1] = sums[:-1].sum()
    if np.isnan(share).all():
        share = ratio(weight, weight[-1])
    elif share[-1] > 1.5:  # percentages, or counts
        share = share / share[-1]
    # Other tools print a rate of 0 for a bin that held no loan.
    rate = np.where((rows == 0) | (weight == 0), np.nan, rate)
    known = np.flatnonzero(~np.isnan(rate[:-1]))
    if len(known) and np.isnan(rate[-1]):
        rate[-1] = np.average(rate[known], weights=share[known] if share[known].sum() > 0 else None)
    if np.isnan(lower).all() or np.isnan(upper).all():
        lower, upper = wilson_interval(rate, rows)
    return BinRates(rows, weight, share, rate, lower, upper)


def _numbers(column: pd.Series | None, names: list[str], role: str) -> Floats:
    """A column as floats, NaN where it is empty or absent. `12%` is 0.12."""
    numbers = np.full(len(names), np.nan)
    if column is None:
        return numbers
    for place, cell in enumerate(column):
        text = "" if pd.isna(cell) else str(cell).strip()
        try:
            number = float(text.removesuffix("%") or "nan") / (100 if text.endswith("%") else 1)
        except ValueError:
            number = -np.inf
        if number < 0 or (role == "rate" and number > 1):
            allowed = "in [0, 1], or such as 12%" if role == "rate" else "that is not negative"
            raise InputError(
                f"The bin '{names[place]}' has {text} under '{column.name}'. It must be a number "
                f"{allowed}."
            )
        numbers[place] = number
    return numbers


def _bin_name(cell: object) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return group_label(tuple(map(level_text, cell)), set())
    return MISSING if pd.isna(cell) else level_text(cell)


def _innermost(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(frame.columns.get_level_values(-1), axis=1)


def _key(name: object) -> str:
    return "_".join(str(name).casefold().split())
