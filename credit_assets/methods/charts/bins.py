"""Charts of bins: the report's, and those of `plot()`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from credit_assets.errors import InputError, suggestion
from credit_assets.methods.charts.drawings import Drawing, Series, bar_chart, plot, shades
from credit_assets.methods.formats import DECIMAL, PERCENT, Format
from credit_assets.methods.inputs import in_range

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AS_IT_IS = Format("", "General")


def features_to_plot(named: Any, n_features: int, ranked: Iterable[Any]) -> list[Any]:
    """Those named, or else the first `n_features` of the ranked."""
    in_range(n_features, "n_features", 1, whole=True)
    known = list(ranked)
    chosen = [] if named is None else list(named) if pd.api.types.is_list_like(named) else [named]
    for name in chosen:
        if name not in known:
            raise InputError(f"'{name}' is not a feature. {suggestion(name, known)}")
    return chosen or known[:n_features]


def rate_bars(bins: pd.DataFrame) -> Drawing:
    """One feature's bins that hold anything, each beside its points or else its share and WoE."""
    shown, (rate, form, unit) = bins[bins["share"] > 0], _measure(bins)
    captions = [
        f"{form.text(row[rate])} {unit} · "
        + (
            f"{row['points']} pts"
            if "points" in row
            else f"{row['share']:.0%} of all · WoE {row['woe']:+z.2f}"
        )
        for row in shown.to_dict("records")
    ]
    return bar_chart(shown["bin"], [Series("", shown[rate], "bars")], captions=captions)


def plot_bins(bins: pd.DataFrame, features: Any, n_features: int, by: Any = None) -> "Figure":
    """A panel for each feature and label in a table without totals, the most informative first."""
    from credit_assets.methods.charts.panels import figure_of

    ranked = bins.groupby("feature", sort=False)["iv"].sum().sort_values(ascending=False)
    drawings = {}
    for name in features_to_plot(features, n_features, ranked.index):
        own = bins[bins["feature"] == name]
        for label, rows in own.groupby("label", sort=False) if "label" in own else [(None, own)]:
            title = str(name) if label is None else f"{name}, {label}"
            if by is None:
                drawings[f"{title} (IV {rows['iv'].sum():.3f})"] = rate_bars(rows)
            else:
                drawings[f"{title}: rate by {by}"] = _rate_lines(rows, by)
    return figure_of(drawings)


def _rate_lines(bins: pd.DataFrame, by: Any) -> Drawing:
    rate, form, _ = _measure(bins)
    held = [(name, own[rate]) for name, own in bins.groupby("bin", sort=False) if own["rows"].any()]
    lines = [
        Series(*line, colour=shade) for line, shade in zip(held, shades(len(held)), strict=True)
    ]
    return plot([_AS_IT_IS.text(period) for period in bins[by].drop_duplicates()], lines, form)


def _measure(bins: pd.DataFrame) -> tuple[str, Format, str]:
    return ("bad_rate", PERCENT, "bad") if "bad_rate" in bins else ("rate", DECIMAL, "a year")
