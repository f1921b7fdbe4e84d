"""The table `segment_forecast`: each vintage's forecast, shared out among a segment's values.

A segment keeps the bads that it has. Those still to come are shared by what its open loans'
scores and arrears expect, times its own risk beside the book's, so the parts add up to the whole.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import nbdtrik

from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags
from credit_assets.methods.months import first_days
from credit_assets.models.monitoring.loans import SO_FAR, Codes, WatchedLoans, stacked, sums

# A segment's own risk counts as much as the book's once it has this many bads to show.
_PRIOR_BADS = 10
_HALF_LIFE_MONTHS = 1.5
_Z_90 = 1.6448536
TYPES = {
    **dict.fromkeys(("segment", "value", "label"), "str"),
    **{"vintage": "datetime64[s]", "loans": "int64", "weight": "float64", "mature": "bool"},
    **dict.fromkeys(("forecast", "lower", "upper", "expected"), "float64"),
}


class Standing(NamedTuple):
    """Where each loan stands on one label: `bad` already, or with a rough `chance` of going so."""

    bad: Flags
    chance: Floats
    expected: Floats
    weight: Floats


def segment_forecast(
    loans: WatchedLoans, standings: Mapping[str, Standing], forecast: pd.DataFrame
) -> pd.DataFrame:
    """`forecast` is the table `vintage_forecast`. The rates are by count."""
    months, vintage = np.unique(loans.vintage, return_inverse=True)
    by_count, parts = forecast[forecast["basis"] == "count"], []
    for segment, groups in loans.segments.items():
        shape, places = (len(groups.categories), len(months)), (groups.codes, vintage)
        risk, evidence = _relative_risk(loans, shape, places, months)
        for label, standing in standings.items():
            book = by_count[by_count["label"] == label].set_index("vintage")
            if book.empty:  # a label past the end of the data
                continue
            book = book.reindex(first_days(months))
            columns: dict = _shared_out(book, standing, shape, places, risk, evidence) | {
                "segment": segment,
                "value": np.array(groups.categories, object)[:, None],
                "label": label,
                "vintage": first_days(months),
                "mature": book["mature"].isin([True]).to_numpy(),
            }
            parts.append(columns)
    return stacked(parts, TYPES, "loans")


def _relative_risk(
    loans: WatchedLoans, shape: tuple[int, int], places: tuple[np.ndarray, Codes], months: Codes
) -> tuple[Floats, Floats]:
    """Bads over those of the book's like loans, by value and vintage, and the bads behind that.

    Nearby vintages are shrunk to the value's long-run ratio, and that to 1.
    """
    signals = [signal for name, signal in loans.signals.items() if name.endswith(SO_FAR)]
    signals = signals or list(loans.signals.values())
    like = places[1] * (loans.bin.max(initial=0) + 1) + loans.bin
    observed, expected = np.zeros((2, *shape))
    for signal in signals:
        weight = np.where(np.isnan(signal.onset), 0, signal.weight)
        bad = weight * signal.bad
        rates = np.nan_to_num(ratio(np.bincount(like, bad), np.bincount(like, weight)))
        # In loans, whatever the weights' scale. The signals overlap, so they count as one.
        unit = np.nan_to_num(ratio(bad.sum(), (bad**2).sum())) / len(signals)
        observed += unit * sums(shape, places, bad)
        expected += unit * sums(shape, places, weight * rates[like])
    usual = (observed.sum(1) + _PRIOR_BADS) / (expected.sum(1) + _PRIOR_BADS)
    nearby = 0.5 ** (np.abs(months[:, None] - months) / _HALF_LIFE_MONTHS)
    evidence = observed @ nearby + _PRIOR_BADS
    return evidence / (expected @ nearby + _PRIOR_BADS / usual[:, None]), evidence


def _shared_out(
    book: pd.DataFrame,
    standing: Standing,
    shape: tuple[int, int],
    places: tuple[np.ndarray, Codes],
    risk: Floats,
    evidence: Floats,
) -> dict:
    weight = standing.weight
    count, held = sums(shape, places, np.ones(len(weight))), sums(shape, places, weight)
    bad, whole = sums(shape, places, weight * standing.bad), held.sum(0)
    room = sums(shape, places, weight * (standing.chance > 0))
    claim = risk * sums(shape, places, weight * standing.chance)
    to_come = book["forecast"].to_numpy(float) * whole - bad.sum(0)
    # What no open loan can account for, such as a grey zone's effect, is spread over all of them.
    coming = np.zeros(shape)
    for _ in range(shape[0]):
        open_to_more = np.where(coming < room, claim, 0)
        share = np.nan_to_num(ratio(open_to_more, open_to_more.sum(0)))
        coming = np.minimum(coming + share * np.maximum(to_come - coming.sum(0), 0), room)
    rest = to_come - coming.sum(0)
    spare = np.where(rest > 0, held - bad - coming, bad)
    coming += rest * np.nan_to_num(ratio(spare, spare.sum(0)))
    rate = ratio(bad + coming, held).clip(0, 1)

    # In loans: luck, doubt about the segment's own risk, and its share of the book's doubt.
    unit = ratio(sums(shape, places, weight**2), held)
    mean, share = ratio(coming, unit), np.nan_to_num(ratio(coming, coming.sum(0)))
    book_error = (book["upper"] - book["lower"]).to_numpy(float) / (2 * _Z_90) * whole
    luck = mean * np.nan_to_num(1 - ratio(coming, room)).clip(0)
    common = np.maximum(book_error**2 - np.nansum(luck * unit**2, 0), 0)
    variance = luck + (mean * (1 - share)) ** 2 / evidence + common * ratio(share, unit) ** 2
    uncertain = (mean > 1e-9) & (book_error > 0)
    mean = np.where(uncertain, mean, 1)
    chance = mean / np.fmax(variance, mean * 1.001)
    ends = (np.ceil(nbdtrik(q, mean * chance / (1 - chance), chance)) for q in (0.05, 0.95))
    lower, upper = (np.where(uncertain, ratio(bad + unit * end, held), rate) for end in ends)
    return {
        "loans": count,
        "weight": held,
        "forecast": rate,
        "lower": np.minimum(lower, rate),
        "upper": upper.clip(rate, 1),
        "expected": ratio(sums(shape, places, weight * standing.expected), held),
    }
