"""How many rejects to approve at random, and which, to measure what is now assumed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.inputs import Floats, in_range
from credit_assets.methods.metrics.tally import band_ends, band_starts
from credit_assets.methods.strategy.curve import REJECT_LEVEL, Z_95
from credit_assets.methods.strategy.outlook import CutoffOutlook


@dataclass(frozen=True)
class ApprovalPlan:
    """`table` has a row for each score band. A width is the band's high end over its low end."""

    table: pd.DataFrame
    width_now: float
    width_after: float


def random_approval_plan(
    outlook: CutoffOutlook, profits: Floats | None = None, narrowing: float = 0.5, bands: int = 5
) -> ApprovalPlan:
    """The fewest bad loans that leave `narrowing` of the rejects' band, measured in log-odds.

    With W a band's share of the rejects and p its bad rate, n approvals in each fix the rejects'
    rate to a variance of Σ W²p(1 − p)/n. For a given number of bads that is least where n goes as
    W√(1 − p). Knock-outs are never approved. `profits` adds `expected_cost`, net of interest.
    """
    in_range(narrowing, "narrowing", 0, 1, brackets="()")
    cells, band = outlook.cells, outlook.band
    eligible = (cells["rejected"] & ~cells["knock_out"] & (cells["weight"] > 0)).to_numpy()
    if band is None or not eligible.any():
        raise InputError("A plan needs rejected applicants who are not knock-outs.")
    points, weight = (cells[name].to_numpy()[eligible] for name in ("points", "weight"))
    starts = band_starts(weight, bands)
    rejects = np.add.reduceat(weight, starts)
    rate = np.add.reduceat(weight * outlook.rates[eligible], starts) / rejects

    share = rejects / rejects.sum()
    allotted = share * np.sqrt(1 - rate) / (share @ np.sqrt(1 - rate))
    whole = share @ rate
    each_tells = (whole * (1 - whole)) ** 2 / (share**2 * rate * (1 - rate) / allotted).sum()
    width = band.high / band.low
    known = (2 * Z_95 / np.log(width)) ** 2
    measured = band.basis == "random approvals"
    kept = known if measured else REJECT_LEVEL**-2 + band.random_approvals * each_tells
    approve = np.ceil(allotted * max(known / narrowing**2 - kept, 0) / each_tells)
    table = pd.DataFrame(
        {
            "min_points": points[starts],
            "max_points": points[band_ends(starts, len(points))],
            "rejects": rejects,
            "approve": approve.astype(np.int64),
            "share": approve / rejects,
            "bad_rate": rate,
            "expected_bads": approve * rate,
        }
    )
    if profits is not None:
        table["expected_cost"] = -np.add.reduceat(profits[0, eligible], starts) * table["share"]
    return ApprovalPlan(table[::-1].reset_index(drop=True), width, width**narrowing)
