"""The strategy and the limits that bins must keep."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from credit_assets.methods.binning.sums import TOLERANCE, Outcomes
from credit_assets.methods.inputs import Floats, in_range, one_of

STRATEGIES = ("quantile", "uniform", "tree", "mdlp", "chi", "optimal")
_TRENDS = ("false", "true", "increasing", "decreasing", "auto", "peak", "valley")
_MOST = 10_000
_MOST_SEARCHED = 100  # the memory of the exact search grows with the cube of the bins


@dataclass(frozen=True)
class Rules:
    """How to find bins. The limits count intervals and groups, not missing or special values."""

    strategy: str = "optimal"
    max_bins: int = 5
    min_bin_size: float | None = None
    monotonic: bool | str | None = False
    min_exposure: float | None = None
    min_claims: float | None = None

    def __post_init__(self) -> None:
        strategy = one_of(self.strategy, STRATEGIES, "strategy", {"chimerge": "chi"})
        object.__setattr__(self, "strategy", strategy)
        for name, most in (("min_bin_size", 1), ("min_exposure", np.inf), ("min_claims", np.inf)):
            if getattr(self, name) is not None:
                in_range(getattr(self, name), name, 0, most)
        aliases = {"none": "false", "ascending": "increasing", "descending": "decreasing"}
        trend = one_of(self.monotonic, _TRENDS, "monotonic", aliases)
        trend_or_false = {"false": False, "true": "increasing"}.get(trend, trend)
        object.__setattr__(self, "monotonic", trend_or_false)
        searched = strategy == "optimal" or trend_or_false
        in_range(self.max_bins, "max_bins", 1, _MOST_SEARCHED if searched else _MOST, whole=True)

    @property
    def needs_target(self) -> bool:
        return bool(self.monotonic) or self.strategy not in ("quantile", "uniform")

    def big_enough(self, weight: Floats, claims: Floats, outcomes: Outcomes) -> NDArray[np.bool_]:
        """Which bins with these sums meet every floor."""
        floor = max((self.min_bin_size or 0) * outcomes.total_weight, self.min_exposure or 0)
        enough = (weight > 0) & (weight >= floor - TOLERANCE * outcomes.total_weight)
        if self.min_claims:
            enough &= claims >= self.min_claims * (1 - TOLERANCE)
        return enough
