"""What approving by the new score would do, with observed and inferred bads kept apart."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from credit_assets.errors import InputError
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats, as_floats, in_range
from credit_assets.methods.metrics.tally import Tally, as_flags, band_starts

# How far the rejects' true odds of bad are assumed to lie from the inferred odds, at most.
ODDS_BAND = (0.67, 3.0)


def cutoff_table(
    y: ArrayLike,
    points: ArrayLike,
    weight: ArrayLike | None = None,
    inferred: ArrayLike | None = None,
    *,
    knock_out: ArrayLike | None = None,
    cutoffs: int | ArrayLike = 20,
    odds_band: tuple[float, float] = ODDS_BAND,
) -> pd.DataFrame:
    """The book that approving at or above each cut-off would give, strictest first.

    `cutoffs` is a list of points, or how many to space evenly by approval rate. `knock_out` rows
    are refused at any score. `bad_rate_low` and `bad_rate_high` multiply the odds of the inferred
    part by the ends of `odds_band`; the observed part stays as it is.

    >>> table = cutoff_table([1, 0, 1, 0], [500, 550, 600, 650], cutoffs=[550, 650])
    >>> table[["cutoff", "approval_rate", "bad_rate"]].round(2)
       cutoff  approval_rate  bad_rate
    0   650.0           0.25      0.00
    1   550.0           0.75      0.33
    """
    tally = Tally.of(y, points, weight, "points")
    is_inferred = as_flags(inferred, len(tally.bad), "inferred")
    open_weight = tally.weight * ~as_flags(knock_out, len(tally.bad), "knock_out")
    if np.ndim(cutoffs) == 0:
        in_range(cutoffs, "cutoffs", 1, whole=True)
        chosen = tally.values[band_starts(tally.total(open_weight), cutoffs)]  # type: ignore[arg-type]
    else:
        chosen = np.unique(as_floats(cutoffs, "cutoffs"))
    chosen = chosen[::-1]

    def approved(amounts: Floats) -> Floats:
        from_each_value = np.append(np.cumsum(tally.total(amounts)[::-1])[::-1], 0.0)
        return from_each_value[np.searchsorted(tally.values, chosen)]

    seen, unseen = open_weight * ~is_inferred, open_weight * is_inferred
    book = _book(map(approved, (seen, seen * tally.bad, unseen, unseen * tally.bad)), odds_band)
    book.insert(0, "cutoff", chosen)
    book.insert(1, "approval_rate", ratio(book["weight"], tally.weight.sum()))
    return book


@dataclass(frozen=True)
class SwapSet:
    """The past decisions against the new score's, at the same approval rate.

    `table` has a row for each `group`: kept, swapped out, swapped in and still rejected.
    `break_even_factor` is how many times their inferred odds of bad the swap-ins would need for
    the new book to be no better than the old. Under 1, there is no gain to lose.
    """

    table: pd.DataFrame
    cutoff: float
    approval_rate: float
    bad_rate_before: float
    bad_rate_after: float
    bad_rate_after_low: float
    bad_rate_after_high: float
    break_even_factor: float


def swap_set(
    y: ArrayLike,
    points: ArrayLike,
    weight: ArrayLike | None = None,
    inferred: ArrayLike | None = None,
    *,
    knock_out: ArrayLike | None = None,
    odds_band: tuple[float, float] = ODDS_BAND,
) -> SwapSet:
    """Approve as much weight as before, by `points`. The `inferred` rows are the past rejects.

    Applications exactly on the cut-off are approved in the share that fills the book. A rejected
    `knock_out` is never swapped in.

    >>> swap = swap_set(
    ...     y=[0, 0, 1, 0, 1],
    ...     points=[700, 500, 500, 600, 600],
    ...     weight=[10, 6, 4, 8, 2],
    ...     inferred=[False, False, False, True, True],
    ... )
    >>> swap.bad_rate_before, swap.bad_rate_after, round(swap.break_even_factor, 2)
    (0.2, 0.1, 2.67)
    """
    tally = Tally.of(y, points, weight, "points")
    rejected = as_flags(inferred, len(tally.bad), "inferred")
    seen, unseen = tally.weight * ~rejected, tally.weight * rejected
    if not (seen.any() and unseen.any()):
        raise InputError("A swap set needs approved rows, and rejected ones marked in 'inferred'.")
    allowed = ~(rejected & as_flags(knock_out, len(tally.bad), "knock_out"))

    applying = tally.total(tally.weight * allowed)
    room = seen.sum() - (np.cumsum(applying[::-1])[::-1] - applying)
    share_taken = np.nan_to_num(ratio(room, applying)).clip(0, 1).round(12)
    taken = share_taken[tally.codes] * allowed
    groups = {
        "kept": seen * taken,
        "swapped out": seen * (1 - taken),
        "swapped in": unseen * taken,
        "still rejected": unseen * (1 - taken),
    }
    weights = np.array([part.sum() for part in groups.values()])
    bads = np.array([(part * tally.bad).sum() for part in groups.values()])
    was_rejected = np.array([False, False, True, True])
    sums = [amounts * side for side in (~was_rejected, was_rejected) for amounts in (weights, bads)]
    table = _book(sums, odds_band)
    table.insert(0, "group", list(groups))
    table.insert(1, "share", weights / weights.sum())
    after = _book((weights[:1], bads[:1], weights[2:3], bads[2:3]), odds_band).iloc[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        odds = bads / (weights - bads)
        break_even = odds[1] / odds[2]
    return SwapSet(
        table,
        cutoff=float(tally.values[share_taken > 0][0]),
        approval_rate=float(seen.sum() / weights.sum()),
        bad_rate_before=float(bads[:2].sum() / seen.sum()),
        bad_rate_after=float(after["bad_rate"]),
        bad_rate_after_low=float(after["bad_rate_low"]),
        bad_rate_after_high=float(after["bad_rate_high"]),
        break_even_factor=float(break_even),
    )


def _book(sums: Iterable[Floats], odds_band: tuple[float, float]) -> pd.DataFrame:
    observed, observed_bads, inferred, inferred_bads = sums
    weight = observed + inferred

    def bad_rate_at(factor: float) -> Floats:
        in_range(factor, "odds_band", 0, brackets="()")
        rate = ratio(factor * inferred_bads, inferred + (factor - 1) * inferred_bads)
        return ratio(observed_bads + inferred * np.nan_to_num(rate), weight)

    return pd.DataFrame(
        {
            "weight": weight,
            "observed_weight": observed,
            "observed_bads": observed_bads,
            "observed_bad_rate": ratio(observed_bads, observed),
            "inferred_weight": inferred,
            "inferred_bads": inferred_bads,
            "inferred_bad_rate": ratio(inferred_bads, inferred),
            "bad_rate": ratio(observed_bads + inferred_bads, weight),
            "bad_rate_low": bad_rate_at(odds_band[0]),
            "bad_rate_high": bad_rate_at(odds_band[1]),
        }
    )
