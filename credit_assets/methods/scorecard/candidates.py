"""A column that may become a feature, with all that the user asked of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import Bins, CategoryBins, Groups, as_list
from credit_assets.methods.binning.engine import fit_bins
from credit_assets.methods.binning.levels import (
    as_categorical,
    holds_numbers,
    level_text,
    sorted_levels,
    with_other_spellings,
)
from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.inputs import as_floats
from credit_assets.methods.scorecard.training import Training

WORST = "worst"


@dataclass(frozen=True)
class Candidate:
    name: str
    original: pd.Series
    rules: Rules
    categorical: bool = False
    special_values: Any = None
    cuts: Any = None
    groups: Groups | None = None
    missing: Any = None  # WORST, or a value whose bin the missing ones share
    keep: bool = False

    @property
    def is_number(self) -> bool:
        grouped = self.categorical or self.groups is not None or not holds_numbers(self.original)
        return self.cuts is not None or not grouped

    @cached_property
    def column(self) -> pd.Series:
        """What the fit sees: missing values that share a bin take on that bin's value."""
        if self.missing in (None, WORST):
            return self.original
        if self.is_number:
            return pd.Series(as_floats(self.original, self.name)).fillna(float(self.missing))
        return as_categorical(
            self.original.astype(object).where(self.original.notna(), self.missing)
        )

    def checked(self) -> Self:
        """With a `None` among the `groups` read as `missing`."""
        groups, mate = without_none(self.groups)
        if mate is not None and self.missing is not None:
            raise InputError(f"'{self.name}' has `missing`, and a group that lists None. Keep one.")
        if self.missing not in (None, WORST) and not self._holds(self.missing, groups):
            kind = "a number" if self.is_number else "one of its levels"
            raise InputError(
                f"missing: {self.missing!r} is no value of '{self.name}'. Give '{WORST}', or {kind}"
                ", whose bin the missing values then share."
            )
        return replace(self, groups=groups, missing=self.missing if mate is None else mate)

    def classic_bins(self, data: Training) -> Bins:
        """The bins with the most information value, whatever the other features say."""
        return fit_bins(
            self.column,
            data.outcomes,
            self.rules,
            name=self.name,
            categorical=self.categorical,
            special_values=self.special_values,
            cuts=self.cuts,
            groups=self.groups,
            table=data.features,
            applications=None if self.is_number else data.applications,
        )

    def _holds(self, value: Any, groups: Groups | None) -> bool:
        if self.is_number:
            return bool(np.isfinite(pd.to_numeric(str(value), errors="coerce")))
        listed = CategoryBins.of(groups or (), self.name).groups
        levels = [*listed, sorted_levels(self.original)[1]]
        return level_text(value) in with_other_spellings(levels)


def without_none(groups: Groups | None) -> tuple[Groups | None, Any]:
    """The groups without the missing value, and a level of the group that listed it."""
    if groups is None:
        return None, None
    named = groups if isinstance(groups, Mapping) else dict(enumerate(as_list(groups)))
    kept, mate = {}, None
    for name, group in named.items():
        listed = as_list(group)
        levels = [level for level in listed if not pd.isna(level)]
        if levels and len(levels) < len(listed):
            mate = levels[0]
        if levels or not listed:
            kept[name] = levels
    return (kept if isinstance(groups, Mapping) else list(kept.values())), mate
