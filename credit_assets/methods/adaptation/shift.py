"""How far each feature of the training rows lies from the target, before and after weighting."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.methods import charts
from credit_assets.methods.adaptation.sides import Populations
from credit_assets.methods.binning.bins import NumberBins
from credit_assets.methods.inputs import Floats, Positions, is_plain
from credit_assets.methods.metrics.stability import psi_of_bins

_BINS = 10
_LEVELS = 15


@dataclass(frozen=True)
class Profile:
    """One feature's shares of weight by bin."""

    bins: list[str]
    train: Floats
    weighted: Floats
    target: Floats

    def drawing(self) -> charts.Drawing:
        series = [
            charts.Series("train", self.train, "bars", charts.GREY),
            charts.Series("weighted train", self.weighted, "bars", charts.ORANGE),
            charts.Series("target", self.target, "bars", charts.BLUE),
        ]
        return charts.bar_chart(self.bins, series)


def profiles(populations: Populations, factors: Floats) -> dict[Any, Profile]:
    train, target = populations.train, populations.target
    weights = (train.sample_weights, train.sample_weights * factors[train.sampled])
    found = {}
    for name, column in populations.sample.items():
        if isinstance(column, pd.Categorical):
            codes, bins = _level_bins(column)
        else:
            codes, bins = _number_bins(column, populations.space.special[name])
        of_train, of_target = np.split(codes, [len(train.sampled)])
        totals = np.array(
            [np.bincount(of_train, w, len(bins)) for w in weights]
            + [np.bincount(of_target, target.sample_weights, len(bins))]
        )
        used = np.flatnonzero(totals.any(axis=0))
        shares = totals[:, used] / totals.sum(axis=1, keepdims=True)
        found[name] = Profile([bins[at] for at in used], *shares)
    return found


def shift_table(by_feature: dict[Any, Profile]) -> pd.DataFrame:
    rows = [
        (f, psi_of_bins(p.train, p.target), psi_of_bins(p.weighted, p.target))
        for f, p in by_feature.items()
    ]
    table = pd.DataFrame(rows, columns=["feature", "before", "after"])
    return table.sort_values("before", ascending=False, kind="stable", ignore_index=True)


def _level_bins(column: pd.Categorical) -> tuple[Positions, list[str]]:
    codes, levels = column.codes, column.categories
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    commonest = np.argsort(-counts, kind="stable")[:_LEVELS]
    bin_of = np.append(np.full(len(levels), len(commonest)), len(commonest) + 1)
    bin_of[commonest] = np.arange(len(commonest))
    return bin_of[codes], [*map(str, levels[commonest]), "Other", "Missing"]


def _number_bins(values: Floats, special: Floats) -> tuple[Positions, list[str]]:
    ordered = np.sort(values[is_plain(values, special)])
    cuts = ordered
    if ordered.size:
        deciles = ordered[np.arange(1, _BINS) * len(ordered) // _BINS]
        # A point mass at the bottom, such as zero, gets a bin that ends at the next value.
        above_least = ordered[min(ordered.searchsorted(ordered[0], "right"), len(ordered) - 1)]
        cuts = np.unique(np.maximum(deciles, above_least))
    positions = NumberBins(tuple(cuts), tuple(special)).codes(values).astype(np.intp)
    lowest = f"< {cuts[0]:,.6g}" if cuts.size else "Any"
    intervals = [lowest, *(f"≥ {cut:,.6g}" for cut in cuts)]
    return positions, [*intervals, *(f"= {code:g}" for code in special), "Missing"]
