"""The factors by which a user adjusts the bins' rates."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from credit_assets.errors import InputError, suggestion
from credit_assets.methods.inputs import Floats, in_range, one_of
from credit_assets.methods.overdue.bin_names import meaning
from credit_assets.methods.overdue.rates import BinRates

Coefficients: TypeAlias = float | str | Mapping[Any, float] | Sequence[float] | None


def check_coefficients(coefficients: Any) -> None:
    """Refuse what is wrong whatever the bins are."""
    if isinstance(coefficients, str):
        one_of(coefficients, ["auto"], "coefficients, unless numbers,")
    elif isinstance(coefficients, Mapping | pd.Series):
        for name, factor in coefficients.items():
            in_range(factor, f"The coefficient of the bin '{name}'", 0)
    elif coefficients is not None:
        for factor in coefficients if pd.api.types.is_list_like(coefficients) else [coefficients]:
            in_range(factor, "A coefficient", 0)


def factors(coefficients: Any, names: Sequence[str], rates: BinRates) -> Floats:
    """A factor for each bin, and then one for rows in no bin."""
    check_coefficients(coefficients)
    if isinstance(coefficients, str):
        # The overall rate is what the factor aims at, so rows that get it need none.
        return np.where(rates.uncovered, 1, _matching_factor(rates))
    if isinstance(coefficients, Mapping | pd.Series):
        by_place = {_find_bin(name, names): factor for name, factor in coefficients.items()}
        if len(by_place) < len(coefficients):
            raise InputError("coefficients names one bin twice, in two spellings. Keep one.")
        return np.array([by_place.get(place, 1) for place in range(len(names) + 1)], np.float64)
    if pd.api.types.is_list_like(coefficients):
        if len(coefficients) != len(names):
            raise InputError(
                f"coefficients lists {len(coefficients)} factors, but there are {len(names)} "
                f"bins: {'; '.join(names)}."
            )
        return np.array([*coefficients, 1], np.float64)
    return np.full(len(names) + 1, 1 if coefficients is None else coefficients, np.float64)


def _find_bin(name: object, names: Sequence[str]) -> int:
    if name in names:
        return names.index(name)
    meanings = [meaning(known) for known in names]
    if meaning(name) not in meanings:
        raise InputError(f"coefficients: there is no bin '{name}'. {suggestion(name, names)}")
    return meanings.index(meaning(name))


def _matching_factor(rates: BinRates) -> float:
    """The f at which Σ share · min(1, f · rate) is the overall rate."""
    share, rate = rates.share[~rates.uncovered], rates.rate[~rates.uncovered]
    overall = rates.rate[-1]
    if np.isnan(share).any() or (len(share) and not share.any()):
        raise InputError(
            "coefficients='auto' needs each bin's share. Add a `share` or `rows` column."
        )
    share = share / share.sum()
    if not len(share) or np.isclose(share @ rate, overall, rtol=1e-12, atol=0):
        return 1.0
    # The sum is linear in f between the points at which one more bin reaches 1.
    kinks = np.append(0, np.unique(1 / rate[rate * share > 0]))
    reached = np.minimum(1, np.outer(kinks, rate)) @ share
    if overall > reached[-1] + 1e-12:
        raise InputError(
            f"coefficients='auto': no factor lifts these bins to the overall rate of {overall:g}."
        )
    return float(np.interp(overall, reached, kinks))
