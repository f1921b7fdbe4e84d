"""Cuts numeric columns into intervals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from credit_assets.methods.binning.bins import NumberBins
from credit_assets.methods.binning.columns import by_column
from credit_assets.methods.binning.engine import fit_bins
from credit_assets.methods.binning.levels import holds_numbers
from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.binning.sums import Outcomes
from credit_assets.methods.binning.transformer import BinTransformer
from credit_assets.methods.dataset import DatasetSpec
from credit_assets.methods.inputs import as_floats


@dataclass(eq=False, repr=False)
class AutoBinner(BinTransformer):
    """Replaces numbers by intervals `[lower, upper)`, with bins for special and missing values.

    Every strategy works on sums of weight (times exposure) and of events (weight × target).

    Parameters
    ----------
    cols : the columns to bin; by default all numeric ones but the special columns.
    strategy : "quantile" (equal weight), "uniform" (equal width), "tree" (best-first splits by
        squared error), "mdlp" (Fayyad and Irani), "chi" (ChiMerge) or "optimal" (the most IV).
    max_bins : the most intervals.
    min_bin_size, min_exposure, min_claims : each interval's least share of the weight, exposure
        and number of claims.
    monotonic : the target's trend: False, True or "increasing", "decreasing", "auto" (the better
        of those two), "peak" or "valley".
    special_values : codes that get a bin each.
    cuts : manual cuts, kept exactly. These three may each be given as {column: value}.
    exposure_col, target_col, claim_count_col : special columns. `target_col` holds totals, which
        are divided by the exposure.
    spec : a `DatasetSpec` that names the special columns instead.
    encode : "bins" (ordered categoricals; codes for an array), "codes" or "woe".

    Attributes
    ----------
    mapping_, category_dtypes_, bins_ : by column, the cuts, the vocabulary and the bins.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [19, 23, 38, 44, -1, None]})
    >>> binner = AutoBinner(max_bins=2, special_values=[-1]).fit(X)
    >>> binner.mapping_
    {'age': [30.0]}
    >>> binner.transform(X)["age"].tolist()
    ['[-inf, 30)', '[-inf, 30)', '[30, inf)', '[30, inf)', 'Special -1', 'Missing']
    """

    cols: Any = None
    strategy: str = "quantile"
    max_bins: int = 8
    min_bin_size: float | None = None
    monotonic: bool | str | Mapping[Any, bool | str] = False
    special_values: Any = None
    cuts: Any = None
    exposure_col: Any = None
    target_col: Any = None
    claim_count_col: Any = None
    min_exposure: float | None = None
    min_claims: float | None = None
    spec: DatasetSpec | None = None
    encode: str = "bins"

    @property
    def mapping_(self) -> dict[Any, list[float]]:
        return {name: list(bins.cuts) for name, bins in self.bins_.items()}

    def set_mapping(self, mapping: Mapping[Any, Any]) -> Self:
        """Replace the cuts of the columns in {column: cuts}, until the next `fit`."""
        special = self.special_values
        if not isinstance(special, Mapping):
            special = dict.fromkeys(mapping, special)
        return self._override(
            {name: NumberBins.of(cuts, special.get(name), name) for name, cuts in mapping.items()}
        )

    def _rules(self) -> Rules:
        limits = (self.max_bins, self.min_bin_size, False, self.min_exposure, self.min_claims)
        return Rules(self.strategy, *limits)

    def _needs_target(self) -> bool:
        rules = self._rules()
        trends = (
            self.monotonic.values() if isinstance(self.monotonic, Mapping) else [self.monotonic]
        )
        needs = [replace(rules, monotonic=trend).needs_target for trend in (False, *trends)]
        return any(needs) and self.cuts is None

    def _usual_columns(self, features: pd.DataFrame, from_array: bool) -> list[Any]:
        manual = self.cuts if isinstance(self.cuts, Mapping) else {}
        return [name for name in features if name in manual or holds_numbers(features[name])]

    def _fit_columns(
        self, features: pd.DataFrame, columns: list[Any], outcomes: Outcomes
    ) -> dict[Any, Any]:
        trends = by_column(self.monotonic, features, "monotonic")
        special = by_column(self.special_values, features, "special_values")
        cuts = by_column(self.cuts, columns, "cuts")
        return {
            name: fit_bins(
                as_floats(features[name], str(name)),
                outcomes,
                replace(self._rules(), monotonic=trends.get(name)),
                name=name,
                special_values=special.get(name),
                cuts=cuts.get(name),
            )
            for name in columns
        }

    def _dtype(self, bins: NumberBins) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(bins.labels, ordered=True)
