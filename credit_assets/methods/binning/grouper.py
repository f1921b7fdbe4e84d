"""Merges the levels of categorical columns into groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import MISSING, UNSEEN, CategoryBins, Codes, group_label
from credit_assets.methods.binning.engine import comparable, fit_bins
from credit_assets.methods.binning.levels import (
    as_categorical,
    factorize,
    holds_numbers,
    level_text,
    sorted_levels,
)
from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.binning.similarity import similarity_edges
from credit_assets.methods.binning.sums import Outcomes, RunningSums
from credit_assets.methods.binning.transformer import BinTransformer
from credit_assets.methods.dataset import DatasetSpec
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import in_range, one_of

_STRATEGIES = ("rare", "similarity", "optimal")
_USUAL_GROUPS = 10
_USUAL_RARE_SHARE = 0.01

Levels = tuple[str, ...]


@dataclass(eq=False, repr=False)
class AutoGrouper(BinTransformer):
    """Replaces levels by groups. Missing values get `Missing`, and unseen levels `other_label`.

    A group's risk is its total target over its total exposure (or weight).

    Parameters
    ----------
    cols : the columns to group; by default all text, boolean and categorical ones but the special
        columns. Name a column of integer codes here.
    strategy : "rare" pools the levels under a floor into `other_label`. "similarity" lines the
        levels up by risk (an ordered categorical keeps its order), and merges neighbours: first
        those under a floor, then the closest. "optimal" groups as `Scorecard` does.
    max_groups : the most groups. By default 10, and no limit for "rare".
    min_bin_size, min_exposure, min_claims : the floors. With no limit given, "rare" means under 1%.
    exposure_col, target_col, claim_count_col, spec, encode : as for `AutoBinner`.

    Attributes
    ----------
    mapping_, category_dtypes_, bins_ : by column, {level: group}, the vocabulary and the bins.

    Examples
    --------
    >>> X = pd.DataFrame({"region": ["N", "N", "S", "S", "W", "W"], "claims": [0, 1, 3, 4, 1, 1]})
    >>> AutoGrouper(strategy="similarity", max_groups=2, target_col="claims").fit(X).mapping_
    {'region': {'N': 'N, W', 'W': 'N, W', 'S': 'S'}}
    """

    cols: Any = None
    strategy: str = "rare"
    max_groups: int | None = None
    other_label: str = "Other"
    min_bin_size: float | None = None
    exposure_col: Any = None
    target_col: Any = None
    claim_count_col: Any = None
    min_exposure: float | None = None
    min_claims: float | None = None
    spec: DatasetSpec | None = None
    encode: str = "bins"

    @property
    def mapping_(self) -> dict[Any, dict[Any, str]]:
        return {
            name: {
                self.levels_[name].get(level, level): label
                for label, group in zip(bins.names, bins.groups, strict=True)
                for level in group
            }
            for name, bins in self.bins_.items()
        }

    def set_mapping(self, mapping: Mapping[Any, Mapping[Any, Any]]) -> Self:
        """Replace the groups of the columns in {column: {level: group}}, until the next `fit`."""
        bins = {}
        for name, group_of in mapping.items():
            if not isinstance(group_of, Mapping):
                raise InputError(f"set_mapping: give the groups of '{name}' as {{level: group}}.")
            groups: dict[str, list[Any]] = {}
            for level, group in group_of.items():
                groups.setdefault(str(group), []).append(level)
            bins[name] = CategoryBins.of(groups, name)
        self._override(bins)
        spelled = {name: {level_text(v): v for v in mapping[name]} for name in mapping}
        self.levels_: dict[Any, dict[str, Any]] = getattr(self, "levels_", {}) | spelled
        return self

    @property
    def _strategy(self) -> str:
        return one_of(self.strategy, _STRATEGIES, "strategy")

    def _rules(self) -> Rules:
        share, floors = self.min_bin_size, (self.min_exposure, self.min_claims)
        if self._strategy == "rare" and {self.max_groups, share, *floors} == {None}:
            share = _USUAL_RARE_SHARE
        if self.max_groups is not None:
            in_range(self.max_groups, "max_groups", 1, whole=True)
        if not isinstance(self.other_label, str) or self.other_label == MISSING:
            raise InputError(f"other_label must be text other than '{MISSING}'.")
        most = self.max_groups if self._strategy == "optimal" else None
        return Rules("optimal", most or _USUAL_GROUPS, share, False, *floors)

    def _needs_target(self) -> bool:
        return self._strategy != "rare"

    def _usual_columns(self, features: pd.DataFrame, from_array: bool) -> list[Any]:
        found = [
            name
            for name, column in features.items()
            if not holds_numbers(column) and column.dtype.kind not in "mM"
        ]
        return list(features) if from_array and not found else found

    def _fit_columns(
        self, features: pd.DataFrame, columns: list[Any], outcomes: Outcomes
    ) -> dict[Any, Any]:
        rules, bins = self._rules(), {}
        for name in columns:
            features[name] = as_categorical(features[name])
            if self._strategy == "optimal":
                found: Any = fit_bins(
                    features[name], outcomes, rules, categorical=True, table=features
                )
                bins[name] = self._named(list(found.groups), pooled=())
            else:
                bins[name] = self._named(*self._groups(features[name], outcomes, rules))
        self.levels_ = {n: {level_text(v): v for v in factorize(features[n])[1]} for n in columns}
        return bins

    def _groups(
        self, column: pd.Series, outcomes: Outcomes, rules: Rules
    ) -> tuple[list[Levels], Levels]:
        """The groups, and the levels that are pooled under `other_label`."""
        codes, levels = sorted_levels(column)
        weight, events, claims = (sums[:-1] for sums in outcomes.per_bin(codes, len(levels)))
        if getattr(column.dtype, "ordered", False):
            declared = [*map(level_text, column.cat.categories)]
            order = pd.unique(pd.Index(levels).get_indexer(declared))
        elif self._strategy == "rare":
            order = np.arange(len(levels))
        else:
            order = np.argsort(comparable(ratio(events, weight, empty=0)), kind="stable")
        order = order[weight[order] > 0]
        line = np.array(levels, dtype=object)[order]
        weight, events, claims = weight[order], events[order], claims[order]

        if self._strategy == "rare" or not len(line):
            alone = rules.big_enough(weight, claims, outcomes)
            if self.max_groups and alone.sum() + (not alone.all()) > self.max_groups:
                heaviest_first = np.argsort(-comparable(weight * alone), kind="stable")
                alone[heaviest_first[self.max_groups - 1 :]] = False
            return [(level,) for level in line[alone]], tuple(line[~alone])
        edges = similarity_edges(
            RunningSums.of_steps(weight, events, claims, outcomes),
            self.max_groups or _USUAL_GROUPS,
            partial(rules.big_enough, outcomes=outcomes),
        )
        return [tuple(line[start:stop]) for start, stop in pairwise(edges)], ()

    def _named(self, groups: list[Levels], pooled: Levels) -> CategoryBins:
        """A level on its own keeps its name. One named like `other_label` joins the pool."""
        taken = {MISSING, self.other_label, *(group[0] for group in groups if len(group) == 1)}
        named = {}
        for group in groups:
            alone = len(group) == 1 and group[0] != MISSING
            named[group[0] if alone else group_label(group, taken)] = group
        if pooled:
            named[self.other_label] = named.pop(self.other_label, ()) + pooled
        return CategoryBins(tuple(named.values()), tuple(named))

    def _dtype(self, bins: CategoryBins) -> pd.CategoricalDtype:
        labels = list(dict.fromkeys([*bins.labels, self.other_label]))
        return pd.CategoricalDtype(labels, ordered=self._strategy != "rare")

    def _codes(self, bins: CategoryBins, column: pd.Series) -> Codes:
        codes = bins.codes(column)
        other = bins.names.index(self.other_label) if self.other_label in bins.names else len(bins)
        codes[codes == UNSEEN] = other
        return codes
