"""What approving by the new score would do, with observed and inferred bads kept apart."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from credit_assets.errors import InputError
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats, as_floats, in_range
from credit_assets.methods.metrics.calibration import jeffreys_interval
from credit_assets.methods.metrics.tally import Tally, as_flags, band_starts

# How far the rejects' true odds of bad are assumed to lie from the inferred odds, at most.
ODDS_BAND = (0.67, 3.0)
MIN_RANDOM_APPROVALS = 10  # from so many, the band is measured instead


def cutoff_table(
    y: ArrayLike,
    points: ArrayLike,
    weight: ArrayLike | None = None,
    inferred: ArrayLike | None = None,
    *,
    knock_out: ArrayLike | None = None,
    cutoffs: int | ArrayLike = 20,
    odds_band: tuple[float, float] = ODDS_BAND,
    sampling_error: bool = True,
) -> pd.DataFrame:
    """The book that approving at or above each cut-off would give, strictest first.

    `cutoffs` is a list of points, or how many to space evenly by approval rate. `knock_out` rows
    are refused at any score. `bad_rate_low` and `bad_rate_high` multiply the odds of the inferred
    part by the ends of `odds_band`. With `sampling_error`, they also take the observed part at the
    ends of its 95% Jeffreys interval.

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
    sums = map(approved, (seen, seen * tally.bad, unseen, unseen * tally.bad))
    book = _book(sums, odds_band, approved(seen**2) if sampling_error else None)
    book.insert(0, "cutoff", chosen)
    book.insert(1, "approval_rate", ratio(book["weight"], tally.weight.sum()))
    return book


@dataclass(frozen=True)
class SwapSet:
    """The past decisions against the new score's.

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
    cutoff: float | None = None,
    odds_band: tuple[float, float] = ODDS_BAND,
    sampling_error: bool = True,
) -> SwapSet:
    """Approve by `points`, from `cutoff` up. The `inferred` rows are the past rejects.

    Without a `cutoff`, as much weight is approved as before, and applications exactly on the
    cut-off in the share that fills the book. A rejected `knock_out` is never swapped in. The ranges
    are those of `cutoff_table`.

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

    share_taken = filling(tally.total(tally.weight * allowed), seen.sum())
    if cutoff is not None:
        in_range(cutoff, "cutoff")
        share_taken = (tally.values >= cutoff).astype(float)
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
    squares = np.array([(part * seen).sum() for part in groups.values()])
    table = _book(sums, odds_band, squares if sampling_error else None)
    table.insert(0, "group", list(groups))
    table.insert(1, "share", weights / weights.sum())
    new_book = weights[:1], bads[:1], weights[2:3], bads[2:3]
    after = _book(new_book, odds_band, squares[:1] if sampling_error else None).iloc[0]
    before = bads[:2].sum() / seen.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        affordable = np.clip(before * after["weight"] - bads[0], 0, weights[2])
        break_even = affordable / (weights[2] - affordable) * (weights[2] - bads[2]) / bads[2]
    return SwapSet(
        table,
        cutoff=float(tally.values[share_taken > 0][0] if cutoff is None else cutoff),
        approval_rate=float(after["weight"] / weights.sum()),
        bad_rate_before=float(before),
        bad_rate_after=float(after["bad_rate"]),
        bad_rate_after_low=float(after["bad_rate_low"]),
        bad_rate_after_high=float(after["bad_rate_high"]),
        break_even_factor=float(break_even),
    )


def filling(applying: Floats, room: float) -> Floats:
    """Of the weight at each rising score, the share approved when the best fill `room`.

    >>> filling(np.array([5.0, 4, 2]), 3).tolist()
    [0.0, 0.25, 1.0]
    """
    left = room - (np.cumsum(applying[::-1])[::-1] - applying)
    return np.nan_to_num(ratio(left, applying)).clip(0, 1).round(12)


def odds_factors(rate: float, lower: float, upper: float) -> tuple[float, float]:
    """The ends of a rate's interval as an `odds_band`: multiples of the rate's own odds.

    >>> [round(end, 2) for end in odds_factors(0.2, 0.1, 0.5)]
    [0.44, 4.0]
    """
    rates = np.clip([rate, lower, upper], 1e-4, 1 - 1e-4)
    own, low, high = (rates / (1 - rates)).tolist()
    return low / own, high / own


def _book(
    sums: Iterable[Floats], odds_band: tuple[float, float], squares: Floats | None
) -> pd.DataFrame:
    """`squares` sums the observed loans' squared weights, and so says how many they count for."""
    observed, observed_bads, inferred, inferred_bads = sums
    weight = observed + inferred

    def bad_rate_at(factor: float) -> Floats:
        in_range(factor, "odds_band", 0, brackets="()")
        rate = ratio(factor * inferred_bads, inferred + (factor - 1) * inferred_bads)
        return ratio(observed_bads + inferred * np.nan_to_num(rate), weight)

    seen_rate, rate = ratio(observed_bads, observed), ratio(observed_bads + inferred_bads, weight)
    low, high = map(bad_rate_at, odds_band)
    if squares is not None:
        lower, upper = jeffreys_interval(seen_rate.clip(0, 1), ratio(observed**2, squares))
        low = np.minimum(low, rate) - np.nan_to_num(seen_rate - lower) * ratio(observed, weight)
        high = np.maximum(high, rate) + np.nan_to_num(upper - seen_rate) * ratio(observed, weight)
    return pd.DataFrame(
        {
            "weight": weight,
            "observed_weight": observed,
            "observed_bads": observed_bads,
            "observed_bad_rate": seen_rate,
            "inferred_weight": inferred,
            "inferred_bads": inferred_bads,
            "inferred_bad_rate": ratio(inferred_bads, inferred),
            "bad_rate": rate,
            "bad_rate_low": low,
            "bad_rate_high": high,
        }
    )
