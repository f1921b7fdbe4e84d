"""Fitted bins: which bin a value falls in, what each is called, and their form in JSON."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from math import isfinite
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from credit_assets.errors import InputError
from credit_assets.methods.binning.levels import factorize, level_text, with_other_spellings
from credit_assets.methods.inputs import as_floats
from credit_assets.methods.metrics.tally import interval_codes

MISSING = "Missing"
UNSEEN = -1
_LEVELS_IN_A_LABEL = 60

Codes = NDArray[np.signedinteger]
Groups = Mapping[Any, Iterable[Any]] | Iterable[Iterable[Any]]


def number_text(number: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(number)).removesuffix(".0")


def as_list(values: Any) -> list[Any]:
    """A list of what was given, be it nothing, one value or many."""
    if values is None:
        return []
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _finite_numbers(values: object, what: str) -> list[float]:
    try:
        numbers = [float(value) + 0.0 for value in as_list(values)]
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a list of numbers, not {values!r}.") from None
    if not all(map(isfinite, numbers)):
        raise InputError(f"{what} must be finite numbers, not {values!r}.")
    return numbers


@dataclass(frozen=True)
class NumberBins:
    """Intervals `[lower, upper)`, then a bin for each special value, then `Missing`.

    >>> bins = NumberBins.of([0, 2.5], special_values=[-1])
    >>> bins.labels
    ['[-inf, 0)', '[0, 2.5)', '[2.5, inf)', 'Special -1', 'Missing']
    >>> bins.codes([2.5, -1, None, -7]).tolist()
    [2, 3, 4, 0]
    """

    cuts: tuple[float, ...]
    special_values: tuple[float, ...] = ()

    @classmethod
    def of(cls, cuts: object, special_values: object = None, name: object = "x") -> Self:
        """Bins from a user's cuts and special values, checked."""
        numbers = _finite_numbers(cuts, f"The cuts of '{name}'")
        if any(lower >= upper for lower, upper in pairwise(numbers)):
            raise InputError(f"The cuts of '{name}' must increase, but are {numbers}.")
        special = _finite_numbers(special_values, f"The special values of '{name}'")
        return cls(tuple(numbers), tuple(sorted(set(special))))

    def __len__(self) -> int:
        return len(self.cuts) + len(self.special_values) + 2

    @property
    def labels(self) -> list[str]:
        edges = ["-inf", *map(number_text, self.cuts), "inf"]
        return [
            *(f"[{lower}, {upper})" for lower, upper in pairwise(edges)),
            *(f"Special {number_text(value)}" for value in self.special_values),
            MISSING,
        ]

    def codes(self, values: ArrayLike, name: object = "x") -> Codes:
        """Each value's position in `labels`."""
        numbers = as_floats(values, str(name))
        codes = interval_codes(numbers, self.cuts).astype(_code_type(self), copy=False)
        for code, value in enumerate(self.special_values, start=len(self.cuts) + 1):
            codes[numbers == value] = code
        codes[np.isnan(numbers)] = len(self) - 1
        return codes

    def to_dict(self) -> dict[str, Any]:
        return {"type": "number", "cuts": list(self.cuts), "special": list(self.special_values)}


@dataclass(frozen=True)
class CategoryBins:
    """Groups of levels, then `Missing`. A level in no group has the code -1.

    >>> bins = CategoryBins.of([["car", "boat"], [1, "a, b"]])
    >>> bins.labels
    ['car, boat', '1, "a, b"', 'Missing']
    >>> bins.codes([1.0, "boat", None, "yacht"]).tolist()
    [1, 0, 2, -1]
    """

    groups: tuple[tuple[str, ...], ...]
    names: tuple[str, ...] = ()  # of the first groups; the others are named by their levels

    @classmethod
    def of(cls, groups: Groups, name: object = "x") -> Self:
        """Bins from a user's lists of levels, or from {group name: levels}, checked."""
        names = tuple(map(str, groups)) if isinstance(groups, Mapping) else ()
        lists = groups.values() if isinstance(groups, Mapping) else as_list(groups)
        levels = tuple(tuple(dict.fromkeys(map(level_text, as_list(group)))) for group in lists)
        if not all(levels) or MISSING in names:
            raise InputError(f"Each group of '{name}' needs a level, and a name but '{MISSING}'.")
        for level, times in Counter(chain(*levels)).items():
            if times > 1:
                raise InputError(f"The level '{level}' of '{name}' is in two groups. Keep one.")
        return cls(levels, names)

    def __len__(self) -> int:
        return len(self.groups) + 1

    @property
    def labels(self) -> list[str]:
        taken = {MISSING, *self.names}
        unnamed = self.groups[len(self.names) :]
        return [*self.names, *(group_label(group, taken) for group in unnamed), MISSING]

    @cached_property
    def code_of(self) -> dict[str, int]:
        """The code of every text that is known. A float NaN, cast to text, is still missing."""
        return dict.fromkeys(("nan", "-nan"), len(self) - 1) | with_other_spellings(self.groups)

    def codes(self, values: ArrayLike, name: object = "x") -> Codes:
        """Each value's position in `labels`."""
        positions, levels = factorize(as_column(values))
        codes = [self.code_of.get(str(level), UNSEEN) for level in levels]
        return np.array([*codes, len(self) - 1], _code_type(self)).take(positions)

    def to_dict(self) -> dict[str, Any]:
        groups = [list(group) for group in self.groups]
        return {"type": "category", "groups": groups, "names": list(self.names)}


Bins = NumberBins | CategoryBins


def bins_from_dict(content: Mapping[str, Any], name: object = "x") -> Bins:
    """The inverse of `to_dict`."""
    if content["type"] == "number":
        return NumberBins.of(content["cuts"], content["special"], name)
    if content["type"] != "category" or len(content["names"]) > len(content["groups"]):
        raise InputError(f"The bins of '{name}' are neither intervals nor groups.")
    return CategoryBins(CategoryBins.of(content["groups"], name).groups, tuple(content["names"]))


def _code_type(bins: Bins) -> np.dtype[Any]:
    """The smallest signed type, with room for a code beyond the last bin."""
    return np.min_scalar_type(-len(bins) - 1)


def as_column(values: ArrayLike) -> pd.Series:
    return values if isinstance(values, pd.Series) else pd.Series(values)


def group_label(levels: tuple[str, ...], taken: set[str]) -> str:
    """The levels, in quotes where they could pass for several or for another bin."""
    shown = levels[:_LEVELS_IN_A_LABEL]
    in_use = ", ".join(shown) in taken
    label = ", ".join(
        json.dumps(level, ensure_ascii=False)
        if in_use or not level or "," in level or '"' in level
        else level
        for level in shown
    )
    return label if shown == levels else f"{label}, and {len(levels) - len(shown):,} more"
