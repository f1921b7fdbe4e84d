"""How a score treats groups that it was never told of. These are measurements, not a verdict."""

from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc

from credit_assets.errors import InputError
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import (
    Floats,
    as_bad_flags,
    as_floats,
    as_weights,
    in_range,
    table_with,
)
from credit_assets.methods.metrics.calibration import calibration_table, jeffreys_interval
from credit_assets.methods.metrics.cutoffs import filling
from credit_assets.methods.metrics.discrimination import auc_difference, auc_interval
from credit_assets.methods.metrics.tally import Codes, as_flags, as_scores, distinct

MIN_GROUP = 30
POOLED, NOT_STATED = "Small groups, pooled", "Not stated"
_MOST_NUMBERS, _NUMBER_BANDS = 12, 5
_YEAR_OF_DATE = r"^(\d{4})[-/.]\d\d?[-/.]\d\d?\b|^\d\d?[-/. ]\w{1,9}[-/. ](\d{4})\b"
_STANDS_IN, _LUCK = 0.2, 0.001
_RANGE = ("", "_lower", "_upper")
_ON_LOANS = [
    *("loans", "predicted_rate", "observed_rate", "observed_rate_lower", "observed_rate_upper"),
    *("auc", "auc_lower", "auc_upper", "good_approval_rate", "bad_approval_rate"),
]


def fairness_table(
    group: ArrayLike,
    points: ArrayLike,
    cutoff: float,
    y: ArrayLike | None = None,
    predicted: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    *,
    knock_out: ArrayLike | None = None,
    loan_weight: ArrayLike | None = None,
    min_size: int = MIN_GROUP,
) -> pd.DataFrame:
    """A row for each group: approvals at the cut-off, calibration and AUC, with 95% intervals.

    `approval_ratio` is a group's approval rate over the highest. `y` is missing for whoever has no
    outcome, and `loan_weight` takes the place of `weight` for those who have; so a row of no
    `weight` counts as a loan alone. Groups of under `min_size` applicants are pooled, and so few
    loans show no outcomes.

    >>> table = fairness_table(["a"] * 40 + ["b"] * 40, [600] * 50 + [500] * 30, cutoff=550)
    >>> table[["group", "approval_rate", "approval_ratio"]]
      group  approval_rate  approval_ratio
    0     a           1.00            1.00
    1     b           0.25            0.25
    """
    names, codes, weights = _applicants(group, weight, min_size)
    rows = len(codes)
    score = as_scores(points, rows, "points")
    approved = (score >= cutoff) & ~as_flags(knock_out, rows, "knock_out")
    total, squares = (np.bincount(codes, each, len(names)) for each in (weights, weights**2))
    rate, size = _rates(codes, approved, weights), ratio(total**2, squares)
    columns: dict[str, ArrayLike] = {
        "group": names,
        "applications": np.bincount(codes[weights > 0], minlength=len(names)),
        "share": total / total.sum(),
    }
    rates = rate, *jeffreys_interval(rate, size)
    columns |= zip((f"approval_rate{end}" for end in _RANGE), rates, strict=True)
    columns |= zip((f"approval_ratio{end}" for end in _RANGE), _ratios(rate, size), strict=True)
    table = pd.DataFrame(columns)
    if y is None:
        return table

    bad, weights = _outcomes(y, weights, loan_weight)
    risk = np.zeros(rows) if predicted is None else as_floats(predicted, "predicted")
    known = np.flatnonzero(~np.isnan(bad))
    hidden = _too_small(np.bincount(codes[known], minlength=len(names)), min_size)
    measured = np.full((len(names), len(_ON_LOANS)), np.nan)
    for code in np.flatnonzero(~hidden):
        own = known[codes[known] == code]
        if len(own):
            loans = bad[own], risk[own], weights[own]
            tested = calibration_table(*loans, bands=np.zeros(len(own), int)).iloc[0]
            measured[code] = [
                *tested[["rows", "predicted_rate", "observed_rate", "lower", "upper"]],
                *auc_interval(bad[own], -score[own], weights[own]),
                *_rates(bad[own].astype(np.intp), approved[own], weights[own], 2),
            ]
    table[_ON_LOANS] = measured
    return table if predicted is not None else table.drop(columns="predicted_rate")


def proxy_table(
    group: ArrayLike,
    feature_points: pd.DataFrame,
    cutoff: float,
    y: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    *,
    knock_out: ArrayLike | None = None,
    loan_weight: ArrayLike | None = None,
    min_size: int = MIN_GROUP,
) -> pd.DataFrame:
    """A row for each feature, the one that tells most about the groups first.

    `feature_points` has a column for each feature, and its rows add up to the scores. `association`
    is Cramér's V between a feature's points and the group that they tell best, less what chance
    gives. From 0.2 the feature `stands_in`. To drop one, the others' points are reweighted by least
    squares to come as near to the old scores as they can, and as many are approved as before.
    `auc_cost` is what that loses, and `parity_gain` what it adds to the lowest approval ratio.
    """
    names, codes, weights = _applicants(group, weight, min_size)
    rows = len(codes)
    feature_points = table_with(feature_points, [], "feature_points")
    parts = np.array([as_scores(feature_points[name], rows, name) for name in feature_points])
    allowed = ~as_flags(knock_out, rows, "knock_out")
    bad, of_loans = _outcomes(np.full(rows, np.nan) if y is None else y, weights, loan_weight)
    loans, score = np.flatnonzero(~np.isnan(bad)), parts.sum(axis=0)
    covariance = np.atleast_2d(np.cov(parts, aweights=weights, ddof=0))
    approved = (score >= cutoff) & allowed

    def parity(chances: np.ndarray) -> float:
        rates = _rates(codes, chances, weights)
        return float(ratio(np.nanmin(rates), np.nanmax(rates)))

    records, before = [], parity(approved)
    for place, feature in enumerate(feature_points):
        others = np.arange(len(parts)) != place
        slopes = np.zeros(len(parts))
        shared = covariance[np.ix_(others, others)]
        slopes[others] = 1 + np.linalg.pinv(shared) @ covariance[others, place]
        without = np.rint(slopes @ parts)
        _, ranks = distinct(without)
        taken = filling(np.bincount(ranks, weights * allowed).astype(float), weights @ approved)
        after = parity(taken[ranks] * allowed)
        told, strength, luck = _association(parts[place], codes, weights)
        cost = auc_difference(bad[loans], -score[loans], -without[loans], of_loans[loans])
        stands_in = bool(strength >= _STANDS_IN and luck < _LUCK)
        records.append((feature, names[told], strength, stands_in, *cost, after, after - before))
    columns = ["feature", "group", "association", "stands_in"]
    columns += [*(f"auc_cost{end}" for end in _RANGE), "ratio_without", "parity_gain"]
    table = pd.DataFrame(records, columns=columns)
    return table.sort_values("association", ascending=False, kind="stable", ignore_index=True)


def _applicants(
    group: ArrayLike, weight: ArrayLike | None, min_size: int
) -> tuple[list[str], Codes, Floats]:
    """The groups' names, each row's place among them, and its weight."""
    in_range(min_size, "min_size", 1, whole=True)
    if np.ndim(group) != 1 or not np.size(group):
        raise InputError("'group' must hold one value for each applicant.")
    weights = as_weights(weight, np.size(group), "weight")
    applied = weights > 0
    codes, values = pd.factorize(pd.Series(group), sort=True, use_na_sentinel=False)
    named = _names(pd.Series(values), np.bincount(codes, applied))
    codes, names = named.cat.codes.to_numpy(np.intp)[codes], list(named.cat.categories)
    counts = np.bincount(codes, applied, len(names))
    present = np.bincount(codes, minlength=len(names)) > 0
    pooled = _too_small(np.where(present, counts.clip(1), 0), min_size)
    kept = np.flatnonzero(present & ~pooled)
    renumbered = np.full(len(names), len(kept))
    renumbered[kept] = np.arange(len(kept))
    shown = [*(names[code] for code in kept), *[POOLED] * bool(pooled.any())]
    return shown, renumbered[codes], weights


def _names(values: pd.Series, counts: np.ndarray) -> pd.Series:
    """Each value's group, as a category. Spellings of one word take the commonest's name.

    A date counts as its year. Many numbers, such as ages, fall into fifths.
    """
    text = values.astype("str").str.strip().replace("", None)
    text = text.str.extract(_YEAR_OF_DATE).bfill(axis=1)[0].fillna(text)
    numbers = pd.to_numeric(text, errors="coerce").replace([-np.inf, np.inf], np.nan)
    known = numbers.dropna()
    if known.nunique() > _MOST_NUMBERS and counts[known.index].any():
        shares = np.arange(1, _NUMBER_BANDS) / _NUMBER_BANDS
        cuts = np.quantile(known, shares, weights=counts[known.index], method="inverted_cdf")
        ends = [f"{cut:.15g}" for cut in np.unique(cuts)]
        inner = (f"Over {low} to {high}" for low, high in pairwise(ends))
        order = [f"Up to {ends[0]}", *inner, f"Over {ends[-1]}"]
        text[known.index] = np.array(order)[np.searchsorted(np.unique(cuts), known)]
    else:
        text, order = text.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True), []
    by_count = text.iloc[np.argsort(-counts, kind="stable")]
    text = by_count.groupby(by_count.str.casefold()).transform("first").sort_index()
    order = list(dict.fromkeys([*order, *text.dropna(), NOT_STATED]))
    return text.fillna(NOT_STATED).astype(pd.CategoricalDtype(order))


def _too_small(counts: np.ndarray, min_size: int) -> NDArray[np.bool_]:
    """If those are still too few together, the next smallest joins them, or a total would tell."""
    small = (counts > 0) & (counts < min_size)
    if 0 < counts[small].sum() < min_size and (large := counts >= min_size).any():
        small[np.where(large, counts, np.inf).argmin()] = True
    return small


def _outcomes(y: ArrayLike, weights: Floats, own: ArrayLike | None) -> tuple[Floats, Floats]:
    weights = weights if own is None else as_weights(own, len(weights), "loan_weight")
    bad = as_floats(y, "y")
    if len(bad) != len(weights):
        raise InputError(f"'y' must hold a value for each of the {len(weights):,} rows.")
    as_bad_flags(bad[~np.isnan(bad)])
    return np.where(weights > 0, bad, np.nan), weights


def _rates(codes: Codes, chances: np.ndarray, weights: Floats, count: int = 0) -> Floats:
    return ratio(np.bincount(codes, weights * chances, count), np.bincount(codes, weights, count))


def _ratios(rate: Floats, size: Floats) -> tuple[Floats, Floats, Floats]:
    """Each rate over the highest, with intervals that hold for all the groups at once.

    Any group may truly be the highest, and among many one is by luck. So each is set against every
    other, at Bonferroni's level. Two Jeffreys intervals are combined on the log scale (MOVER).
    """
    pairs = max(len(rate) * (len(rate) - 1) / 2, 1)
    lower, upper = jeffreys_interval(rate, size, 0.025 / pairs)
    low, high = np.ones((2, len(rate)))
    with np.errstate(divide="ignore", invalid="ignore"):
        below, above = np.log(rate / lower), np.log(upper / rate)
        for rival in np.flatnonzero(upper >= np.nanmax(lower)):
            share, both = rate / rate[rival], (rate > 0) & (rate[rival] > 0)
            least = np.where(
                both, share / np.exp(np.hypot(below, above[rival])), lower / upper[rival]
            )
            most = np.where(
                both, share * np.exp(np.hypot(above, below[rival])), upper / lower[rival]
            )
            least[rival] = 1
            low, high = np.fmin(low, least), np.fmin(high, most)
        share = rate / np.nanmax(rate)
    unknown = np.isnan(share)
    return share, np.where(unknown, np.nan, low), np.where(unknown, np.nan, high)


def _association(points: Floats, codes: Codes, weights: Floats) -> tuple[int, float, float]:
    """The group that the points tell best from the rest, its V, and the chance of one so high."""
    values, levels = distinct(points)
    groups, size = codes.max() + 1, weights.sum() ** 2 / (weights**2).sum()
    joint = np.bincount(levels * groups + codes, weights, len(values) * groups) / weights.sum()
    joint = joint.reshape(len(values), groups)
    by_level, by_group = joint.sum(axis=1, keepdims=True), joint.sum(axis=0)
    spread = np.nansum(ratio((joint - by_level * by_group) ** 2, by_level), axis=0)
    squared = np.nan_to_num(ratio(spread, (by_group * (1 - by_group)).round(12)))
    # Two groups are told apart equally well, and the smaller is the one to name.
    best, freedom = int(np.lexsort((by_group, -squared.round(9)))[0]), len(values) - 1
    luck = float(chdtrc(freedom, squared[best] * size)) * groups if freedom else 1.0
    return best, float(np.sqrt(max(squared[best] - freedom / size, 0))), luck
