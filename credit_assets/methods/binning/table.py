"""The bin table: what each bin holds, and how well it tells bad from good."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import (
    MISSING,
    Bins,
    CategoryBins,
    Codes,
    NumberBins,
    as_column,
    as_list,
)
from credit_assets.methods.binning.columns import (
    as_frame,
    by_column,
    check_names,
    exposure_years,
    finite_numbers,
    per_row,
)
from credit_assets.methods.binning.engine import fit_bins
from credit_assets.methods.binning.levels import holds_numbers, level_text, sorted_levels
from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.binning.sums import Outcomes
from credit_assets.methods.binning.woe import evidence
from credit_assets.methods.charts.bins import plot_bins
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats, as_bad_flags, as_pandas, as_weights
from credit_assets.methods.metrics.discrimination import ks_gaps

_LEVELS_SHOWN_APART = 50
_FOR_CLAIMS = {"weight": "exposure", "bads": "claims", "bad_rate": "rate"}


class BinTable(pd.DataFrame):
    """A frame that can draw its bins. Whatever is made from it is a plain frame again."""

    @property
    def plot(self) -> "_Plotter":
        return _Plotter(self)


class _Plotter(pd.plotting.PlotAccessor):
    def __init__(self, table: BinTable) -> None:
        super().__init__(table)
        self.table = table

    def __call__(self, features: Any = None, n_features: int = 12, **options: Any) -> Any:
        """A figure of each bin's bad rate, for `features` or else the most informative.

        With any other argument, such as `x=` and `y=`, it is pandas' own `plot`.
        """
        if options:
            return super().__call__(**options)
        keys = list(self.table.columns[: self.table.columns.get_loc("bin")])
        is_total = ~self.table.duplicated(keys, keep="last")
        by = next((key for key in keys if key not in ("feature", "label")), None)
        return plot_bins(self.table[~is_total], features, n_features, by)


def bin_table(
    data: Any,
    feature: Any = None,
    target: Any = None,
    *,
    bins: Any = None,
    sample_weight: Any = None,
    amount: Any = None,
    exposure: Any = None,
    by: Any = None,
    special_values: Any = None,
    strategy: str | None = None,
    max_bins: int = 5,
    min_bin_size: float | None = 0.05,
    monotonic: bool | str = False,
) -> BinTable:
    """Per bin: rows, weight, share, goods, bads, bad rate, WoE, IV, lift and KS; then a total.

    Lift is the bin's bad rate over the total's. KS is the gap between the cumulative shares of
    bads and goods down the table, and the total shows its largest. `plot()` draws the result.

    Parameters
    ----------
    data, feature, target : a frame and column names, or just `bin_table(x, y)`. Several features,
        or `None` for all, are stacked. Several targets share the first one's bins, and add the
        column `label`. Rows whose target is missing are counted as `unlabelled`, and no further.
    bins : frozen bins: cuts, groups, {feature: either}, or a fitted binner, grouper or scorecard.
    sample_weight, amount : weights; with `amount`, everything but `rows` is by amount.
    exposure : makes the target a total, such as claims; gives `exposure`, `claims` and `rate`.
    by : a column such as the month; each of its values gets a table of its own.
    special_values, strategy, max_bins, min_bin_size, monotonic : without `bins`, how to find them.
        By default numbers get optimal bins, and up to 50 levels get a row each.

    Examples
    --------
    >>> loans = pd.DataFrame({"age": [20, 25, 28, 40, 50, 60], "bad": [1, 1, 0, 1, 0, 0]})
    >>> bin_table(loans, "age", "bad", bins=[30])[["bin", "rows", "bads", "woe"]].round(2)
              bin  rows  bads   woe
    0  [-inf, 30)     3   2.0 -0.69
    1   [30, inf)     3   1.0  0.69
    2     Missing     0   0.0  0.00
    3       Total     6   3.0  0.00
    """
    data = as_pandas(data)
    if not isinstance(data, pd.DataFrame) and np.ndim(data) == 1:
        column = as_column(data)
        data = column.to_frame("x" if column.name is None else column.name)
        feature, target = None, feature if target is None else target
    frame = as_frame(data)
    weight = as_weights(per_row(sample_weight, frame, "sample_weight"), len(frame))
    years = None
    if exposure is not None:
        years = exposure_years(per_row(exposure, frame, "exposure"), "exposure")
    size = 1 if amount is None else finite_numbers(per_row(amount, frame, "amount"), "amount", 0)
    labels = _labels(frame, target, years)

    def outcomes(label: Floats, row_weight: Floats) -> Outcomes:
        return Outcomes.of(np.nan_to_num(label), row_weight * ~np.isnan(label), exposure=years)

    roles = [*labels, *(n for n in (sample_weight, amount, exposure, by) if isinstance(n, str))]
    frozen = getattr(bins, "bins_", bins)
    if hasattr(bins, "fit") and frozen is bins:
        raise InputError(f"bins: this {type(bins).__name__} is not fitted yet. Call `fit` first.")
    if feature is None:
        feature = frozen if isinstance(frozen, Mapping) else [n for n in frame if n not in roles]
    names = check_names(feature, frame, "feature")
    special = by_column(special_values, frame, "special_values")
    rules = Rules(strategy or "optimal", max_bins, min_bin_size, monotonic)
    first = outcomes(next(iter(labels.values())), weight)
    slices, periods = _slices(frame, by)
    counted = {name: outcomes(label, weight * size) for name, label in labels.items()}
    unlabelled = {name: np.isnan(label) for name, label in labels.items()}
    find = partial(fit_bins, outcomes=first, rules=rules, table=frame[names])

    tables = []
    for name in names:
        column = frame[name]
        if bins is not None:
            found = _given_bins(frozen, name, special.get(name))
        elif strategy is None and (apart := _a_bin_per_level(column)):
            found, column = apart
        else:
            found = find(column, name=name, special_values=special.get(name))
        codes = found.codes(column, name)
        for label in labels:
            table = _tabulate(found, codes, counted[label], unlabelled[label], slices)
            keys = {"feature": name} | ({"label": label} if len(labels) > 1 else {})
            if by is not None:
                taken = (None, "feature", "label", *table, *_FOR_CLAIMS.values())
                key = "by" if periods.name in taken else periods.name
                keys[key] = periods.repeat(len(table["bin"]) // len(periods))
            tables.append(pd.DataFrame(keys | table))
    result = pd.concat(tables, ignore_index=True)
    if not result["unlabelled"].any():
        del result["unlabelled"]
    if years is not None:
        result = result.drop(columns="goods").rename(columns=_FOR_CLAIMS)
    return BinTable(result)


def _labels(frame: pd.DataFrame, target: Any, years: Floats | None) -> dict[Any, Floats]:
    """Each target's bad flags, or its rates per exposure; NaN where a row has no label."""
    if target is None or not len(frame):
        raise InputError("bin_table needs rows and a target: bin_table(data, feature, target).")
    is_list = isinstance(target, list | tuple) and all(isinstance(name, str) for name in target)
    if isinstance(target, str) or (is_list and target):
        columns = {name: frame[name] for name in check_names(target, frame, "target")}
    else:
        columns = {getattr(target, "name", None) or "y": per_row(target, frame, "target")}
    if years is None:
        return {name: as_bad_flags(c, name, unlabelled=True) for name, c in columns.items()}
    return {name: finite_numbers(c, name, least=0) / years for name, c in columns.items()}


def _slices(frame: pd.DataFrame, by: Any) -> tuple[Codes, pd.Index]:
    """Each row's place among the sorted values of `by`, and those values."""
    if by is None:
        return np.zeros(len(frame), dtype=np.intp), pd.Index([None])
    column = as_column(per_row(by, frame, "by"))
    slices, periods = pd.factorize(column, sort=True, use_na_sentinel=False)
    return slices, periods.rename(column.name)


def _given_bins(frozen: Any, name: Any, special_values: Any) -> Bins:
    if isinstance(frozen, Mapping):
        if name not in frozen:
            raise InputError(
                f"bins has none for '{name}', only for: {', '.join(map(str, frozen))}."
            )
        frozen = frozen[name]
    if isinstance(frozen, NumberBins | CategoryBins):
        return frozen
    if isinstance(frozen, Mapping) or any(map(pd.api.types.is_list_like, as_list(frozen))):
        return CategoryBins.of(frozen, name)
    if not pd.api.types.is_list_like(frozen):
        raise InputError(f"bins must list cuts or groups, not {frozen!r}. Did you mean max_bins?")
    return NumberBins.of(frozen, special_values, name)


def _a_bin_per_level(column: pd.Series) -> tuple[Bins, pd.Series] | None:
    if getattr(column.dtype, "ordered", False):
        # Such as a binner's output, in which `Missing` is a level.
        levels = [level for level in column.cat.categories if level != MISSING]
        column = column.cat.set_categories(levels)
    elif holds_numbers(column):
        return None
    else:
        codes, texts = sorted_levels(column)
        levels = [texts[code] for code in np.unique(codes) if code >= 0]
        if len(levels) > _LEVELS_SHOWN_APART:
            return None
    names = list(dict.fromkeys(map(level_text, levels)))
    groups = tuple((name,) for name in names)
    return CategoryBins(groups, () if MISSING in names else tuple(names)), column


def _tabulate(
    bins: Bins, codes: Codes, outcomes: Outcomes, unlabelled: Any, slices: Codes
) -> dict[str, Any]:
    """The table's columns. On the way, arrays have a row per slice and a column per bin."""
    labels = [*bins.labels, *(["Unseen"] if (codes < 0).any() else [])]
    shape, size = (-1, len(labels)), (int(slices.max()) + 1) * len(labels)
    cells = slices * len(labels) + codes
    cells[codes < 0] += len(labels)
    weight, bads, _ = (sums[:-1].reshape(shape) for sums in outcomes.per_bin(cells, size))
    rows, left_out = (
        np.bincount(of, None, size).reshape(shape) for of in (cells, cells[unlabelled])
    )
    goods = outcomes.non_events(weight, bads)
    woe, iv = np.stack(list(map(evidence, goods, bads)), axis=1)

    def with_total(per_bin: np.ndarray, total: Any = np.sum) -> Floats:
        return np.column_stack([per_bin, total(per_bin, axis=1)])

    def of_last(values: Floats) -> Floats:
        return ratio(values, values[:, -1:])

    ks = ks_gaps(goods, bads)
    bad_rate = ratio(with_total(bads), with_total(weight))
    columns = {
        "rows": with_total(rows - left_out),
        "weight": with_total(weight),
        "share": of_last(with_total(weight)),
        "goods": with_total(goods),
        "bads": with_total(bads),
        "bad_rate": bad_rate,
        "woe": np.pad(woe, ((0, 0), (0, 1))),
        "iv": with_total(iv),
        "lift": of_last(bad_rate),
        "ks": with_total(ks, np.max),
        "unlabelled": with_total(left_out),
    }
    return {"bin": [*labels, "Total"] * len(rows)} | {n: v.ravel() for n, v in columns.items()}
