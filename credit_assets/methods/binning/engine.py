"""Fits the bins of one column. Every binner, grouper, scorecard and overdue table calls this."""

from dataclasses import replace
from itertools import pairwise
from math import floor, log10

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from credit_assets.errors import InputError
from credit_assets.methods.binning import greedy
from credit_assets.methods.binning.bins import (
    Bins,
    CategoryBins,
    Codes,
    Groups,
    NumberBins,
    as_column,
    as_list,
)
from credit_assets.methods.binning.levels import (
    holds_numbers,
    level_text,
    sorted_levels,
    with_other_spellings,
)
from credit_assets.methods.binning.optimal import optimal_edges
from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.binning.sorting import sums_by_value
from credit_assets.methods.binning.sums import TOLERANCE, Edges, Outcomes, RunningSums, sum_by
from credit_assets.methods.division import ratio
from credit_assets.methods.hashing import hash_rows
from credit_assets.methods.inputs import Floats, as_floats

FEWEST_APPLICATIONS = 10
_RARE_SHARE = 0.01
_FEWEST_CREDIBLE_ROWS = 10
_SEARCHES = {
    "quantile": greedy.quantile_edges,
    "tree": greedy.tree_edges,
    "mdlp": greedy.mdlp_edges,
    "chi": greedy.chi_edges,
    "optimal": optimal_edges,
}


def fit_bins(
    values: ArrayLike,
    outcomes: Outcomes,
    rules: Rules,
    *,
    name: object = "x",
    categorical: bool = False,
    special_values: object = None,
    cuts: object = None,
    groups: Groups | None = None,
    table: pd.DataFrame | None = None,
    applications: Floats | None = None,
) -> Bins:
    """Intervals for a column of numbers; groups for any other, or with `categorical` or `groups`.

    Manual `cuts` and `groups` are kept exactly. Levels that `groups` leaves out are grouped by
    the strategy, and a special level stays alone. Levels under 1% of the weight move as one,
    unless the column's whole `table` shows them to be credible. Rows of weight 0 don't count.
    Given how many `applications` each row counts as, a level with under 10 is in no group.

    >>> age = np.arange(20.0, 60.0)
    >>> outcomes = Outcomes.of((age < 30) * 1.0, weight=np.ones(40))
    >>> fit_bins(age, outcomes, Rules("mdlp")).labels
    ['[-inf, 30)', '[30, inf)', 'Missing']
    """
    column = as_column(values)
    if cuts is not None:
        return NumberBins.of(cuts, special_values, name)
    if rules.needs_target and outcomes.events is None:
        needs = "monotonic" if rules.monotonic else f"The strategy '{rules.strategy}'"
        raise InputError(f"{needs} requires y to be passed, but the target y is None.")
    if categorical or groups is not None or not holds_numbers(column):
        codes, levels = sorted_levels(column)
        given = fixed_groups(groups, special_values, levels, name)
        manual = 0 if groups is None else len(as_list(groups))
        rules = replace(rules, monotonic=False, max_bins=max(1, rules.max_bins - manual))
        if applications is not None:
            stored = np.append(stored_levels(codes, levels, applications), False)
            codes = np.where(stored[codes], codes, -1)
        return _fit_groups(codes, levels, given, outcomes, rules, table)

    special = NumberBins.of((), special_values, name).special_values
    distinct, sums = sums_by_value(as_floats(column, str(name)), special, outcomes)
    inner = _find_edges(sums, rules, distinct)[1:-1]
    return NumberBins(tuple(shortest_cut(*distinct[e - 1 : e + 1]) for e in inner), special)


def fixed_groups(
    groups: Groups | None, special_values: object, levels: list[str], name: object
) -> CategoryBins:
    """The groups that the user lists, then one for each special level."""
    given = CategoryBins.of(() if groups is None else groups, name)
    listed = with_other_spellings(given.groups)
    apart = set(map(level_text, as_list(special_values))).intersection(levels)
    specials = tuple((level,) for level in sorted(apart) if level not in listed)
    return replace(given, groups=given.groups + specials)


def stored_levels(codes: Codes, levels: list[str], applications: Floats) -> NDArray[np.bool_]:
    """Which levels a model may hold. A rarer one, such as an employer, could name an applicant."""
    counts = sum_by(np.add(codes, 1, dtype=np.intp), applications, len(levels) + 1)[1:]
    return counts.round(6) >= FEWEST_APPLICATIONS


def shortest_cut(below: float, above: float) -> float:
    """The decimal with the fewest digits in (below, above], and of those the most central.

    >>> shortest_cut(0.1234, 0.1391), shortest_cut(3, 4), shortest_cut(-5, 7), shortest_cut(11, 48)
    (0.13, 4.0, 0.0, 30.0)
    """
    below, above = float(below), float(above)
    if below < 0 <= above:
        return 0.0
    magnitude = floor(log10(max(abs(below), abs(above))))
    for digits in range(-magnitude, 17 - magnitude):
        for near in (below / 2 + above / 2, above):
            if abs(near) < 1e308 and below < (cut := round(near, digits)) <= above:
                return cut
    return above


def _find_edges(sums: RunningSums, rules: Rules, values: Floats) -> Edges:
    outcomes = sums.outcomes
    one_class = not outcomes.total_events or (
        outcomes.binary and outcomes.total_events >= outcomes.total_weight * (1 - TOLERANCE)
    )
    if sums.steps < 2 or (one_class and rules.needs_target):
        return np.unique([0, sums.steps])
    if rules.strategy == "uniform":
        edges = greedy.uniform_edges(sums, rules, values)
    else:
        edges = _SEARCHES[rules.strategy](sums, rules)
    if rules.strategy == "optimal":
        return edges
    if rules.monotonic:
        edges = greedy.make_monotonic(sums, edges, rules)
    return greedy.merge_small_bins(sums, edges, rules)


def _fit_groups(
    codes: Codes,
    levels: list[str],
    given: CategoryBins,
    outcomes: Outcomes,
    rules: Rules,
    table: pd.DataFrame | None,
) -> CategoryBins:
    """Line the levels up by risk, with the rare ones as one, and cut that line like a number."""
    weight, events, claims = (sums[:-1] for sums in outcomes.per_bin(codes, len(levels)))
    listed = with_other_spellings(given.groups)
    free = (weight > 0) & np.array([level not in listed for level in levels], dtype=bool)
    pooled = free & (weight < (_RARE_SHARE - TOLERANCE) * outcomes.total_weight)
    if table is not None and outcomes.binary and pooled.sum() > 1:
        pooled[pooled] = ~_credible(codes, pooled, weight, events, outcomes, table)

    members = np.flatnonzero(free)
    _, unit = np.unique(np.where(pooled[free], len(levels), members), return_inverse=True)
    weight, events, claims = (sum_by(unit, of[free]) for of in (weight, events, claims))
    risk = comparable(ratio(events, weight, empty=0))
    order = np.argsort(risk, kind="stable")
    sums = RunningSums.of_steps(weight[order], events[order], claims[order], outcomes)
    edges = _find_edges(sums, rules, risk[order])
    place = np.argsort(order)[unit]
    found = (members[(place >= start) & (place < stop)] for start, stop in pairwise(edges))
    groups = tuple(tuple(levels[member] for member in group.tolist()) for group in found)
    return CategoryBins(given.groups + groups, given.names)


def comparable(rates: Floats) -> Floats:
    """Rates as shares of the highest, rounded so that equal rates compare as equal."""
    return (rates / float(rates.max(initial=0) or 1)).round(11)


def _credible(
    codes: Codes,
    rare: NDArray[np.bool_],
    weight: Floats,
    events: Floats,
    outcomes: Outcomes,
    table: pd.DataFrame,
) -> NDArray[np.bool_]:
    """Which rare levels have a rate that is more signal than noise (Bühlmann's Z of at least ½).

    Sorting thousands of small levels by their own rates would fit their noise. A level's evidence
    is its number of distinct rows, which neither repeated rows nor rescaled weights change.
    """
    rows = np.flatnonzero(np.append(rare, False)[codes] & outcomes.weighs)
    if np.bincount(codes[rows]).max() < _FEWEST_CREDIBLE_ROWS:
        return np.zeros(rare.sum(), dtype=bool)
    distinct = _distinct(table, rows)
    size = np.bincount(codes[distinct], minlength=len(rare))[rare]
    rates = events[rare] / weight[rare]
    mean = np.average(rates, weights=size)
    noise, freedom = mean * (1 - mean), len(size) - 1
    # The variance between levels, less what chance gives and two of its standard errors.
    excess = size @ (rates - mean) ** 2 - noise * (freedom + 2 * np.sqrt(2 * freedom))
    return (size >= _FEWEST_CREDIBLE_ROWS) & (size * excess / size.sum() > noise)


def _distinct(table: pd.DataFrame, rows: Edges) -> Edges:
    """One of each set of equal rows. Two columns mostly tell rows apart, and spare the others."""
    alike = pd.Series(hash_rows(table.iloc[:, :2].take(rows))).duplicated(keep=False).to_numpy()
    repeated = pd.Series(hash_rows(table.take(rows[alike]))).duplicated().to_numpy()
    return np.concatenate([rows[~alike], rows[alike][~repeated]])
