"""One label's overdue rate in each bin, with its interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats
from credit_assets.methods.metrics.calibration import rate_and_loans
from credit_assets.methods.metrics.discrimination import Z_95


@dataclass(frozen=True)
class BinRates:
    """Each array holds a value per bin and then the total, which the code -1 therefore picks.

    `rate` is NaN in a bin without an observed loan. Whatever a ready table does not give is NaN.
    """

    rows: Floats
    weight: Floats
    share: Floats
    rate: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def count(cls, codes: NDArray[np.intp], bins: int, bad: Floats, weight: Floats | None) -> Self:
        """Sum up the rows by bin. Those whose label is NaN, or whose weight is 0, don't count."""
        known = ~np.isnan(bad) if weight is None else ~np.isnan(bad) & (weight > 0)
        # Three cells a bin: left out, good and bad. Rows in no bin come first.
        cells = codes * 3
        cells += known.view(np.int8) * (1 + (bad == 1).view(np.int8)) + 3

        def goods_and_bads(amounts: Floats | None) -> Floats:
            sums = np.bincount(cells, amounts, 3 * (bins + 1)).reshape(-1, 3)[:, 1:]
            return np.vstack([sums[1:], sums.sum(axis=0)], dtype=np.float64).T

        rows = goods_and_bads(None)
        goods, bads = rows if weight is None else goods_and_bads(weight)
        squares = rows if weight is None else goods_and_bads(weight**2)
        total, (rate, loans) = goods + bads, rate_and_loans(goods, bads, *squares)
        share = ratio(total, total[-1])
        return cls(rows.sum(axis=0), total, share, rate, *wilson_interval(rate, loans))

    @property
    def uncovered(self) -> NDArray[np.bool_]:
        """By code: whether a row gets the overall rate, for want of one of its own."""
        return np.append(np.isnan(self.rate[:-1]), True)

    @property
    def base_rate(self) -> Floats:
        return self.or_overall(self.rate)

    def or_overall(self, per_bin: Floats) -> Floats:
        return np.where(self.uncovered, per_bin[-1], per_bin)


def wilson_interval(rate: Floats, loans: Floats) -> tuple[Floats, Floats]:
    """Wilson's 95% interval for a share of `loans`."""
    pull = ratio(Z_95**2, loans)
    centre = (rate + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * (rate * (1 - rate) + pull / 4)) / (1 + pull)
    return np.clip(centre - margin, 0, rate), np.clip(centre + margin, rate, 1)
