from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.isotonic import isotonic_regression
from sklearn.tree import DecisionTreeRegressor

from credit_assets import InputError
from credit_assets.methods.binning.bins import CategoryBins, NumberBins, bins_from_dict
from credit_assets.methods.binning.engine import fit_bins, shortest_cut
from credit_assets.methods.binning.rules import STRATEGIES, Rules
from credit_assets.methods.binning.sums import Outcomes

TRENDS = [False, "increasing", "decreasing", "auto", "peak", "valley"]
seeds = st.integers(0, 2**32 - 1)


def fit(x, y, rules, weight=None, **options):
    weight = np.ones(len(x)) if weight is None else weight * 1.0
    return fit_bins(x, Outcomes.of(np.asarray(y, float), weight), rules, **options)


def sample(seed, rows, values):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, values, rows).astype(float)
    y = rng.random(rows) < 0.35 + 0.3 * np.sin(x / values * rng.uniform(1, 9) + rng.uniform(0, 6))
    x[rng.random(rows) < 0.05] = np.nan
    y[:2] = True, False
    return x, y * 1.0, rng


def has_trend(rates, trend):
    turns = "".join("+" if step > 0 else "-" if step < 0 else "0" for step in np.diff(rates))
    shapes = {"increasing": ["+ "], "decreasing": ["- "], "auto": ["+ ", "- "]}
    shapes |= {"peak": ["+-"], "valley": ["-+"]}
    return not trend or any(not turns.lstrip(a).lstrip(b) for a, b in shapes[trend])


def judge(cuts, x, y, weight, rules):
    """The IV of the intervals, or None if they break a limit."""
    known = ~np.isnan(x)
    codes = np.digitize(x[known], cuts)
    size, bads = (np.bincount(codes, w[known], len(cuts) + 1) for w in (weight, weight * y))
    too_small = len(cuts) and size.min() < rules.min_bin_size * weight.sum() - 1e-9
    if len(size) > rules.max_bins or too_small or not has_trend(bads / size, rules.monotonic):
        return None
    g, b = (size - bads) / (weight @ (1 - y)), bads / (weight @ y)
    return (g - b) @ np.log(np.maximum(g, 0.0005) / np.maximum(b, 0.0005))


@settings(max_examples=150)
@given(seeds, st.sampled_from(TRENDS), st.integers(2, 5), st.sampled_from([0, 0.05, 0.2]))
def test_optimal_equals_exhaustive_search(seed, trend, max_bins, floor):
    x, y, rng = sample(seed, 80, 9)
    weight = rng.uniform(0.01, 3, 80) if seed % 2 else np.ones(80)
    rules = Rules("optimal", max_bins, floor, trend)
    places = np.unique(x[~np.isnan(x)])[1:]
    tried = (cuts for count in range(max_bins) for cuts in combinations(places, count))
    best = max(iv for cuts in tried if (iv := judge(cuts, x, y, weight, rules)) is not None)
    assert judge(fit(x, y, rules, weight).cuts, x, y, weight, rules) == pytest.approx(
        best, abs=1e-8
    )


def test_the_refined_grid_finds_nearly_all_of_the_exhaustive_iv(monkeypatch):
    x, y, _ = sample(5, 20_000, 600)
    rules, ones = Rules("optimal", 5, 0.05, "peak"), np.ones(len(x))
    refined = judge(fit(x, y, rules).cuts, x, y, ones, rules)
    monkeypatch.setattr("credit_assets.methods.binning.optimal._EXACT_UP_TO", 600)
    assert refined > 0.995 * judge(fit(x, y, rules).cuts, x, y, ones, rules)


@settings(max_examples=120)
@given(seeds, st.sampled_from(STRATEGIES), st.sampled_from(TRENDS), st.sampled_from([3, 40, 900]))
def test_every_strategy_obeys_every_limit(seed, strategy, trend, values):
    x, y, rng = sample(seed, 900, values)
    weight = rng.uniform(0.01, 3, 900)
    rules = Rules(strategy, int(rng.integers(1, 9)), rng.uniform(0, 0.3), trend)
    assert judge(fit(x, y, rules, weight).cuts, x, y, weight, rules) is not None


@settings(max_examples=70)
@given(seeds, st.sampled_from(STRATEGIES), st.sampled_from([6, 30, 2000]), st.booleans())
def test_cuts_depend_on_the_shares_of_weight_alone(seed, strategy, values, categorical):
    x, y, rng = sample(seed, 400, values)
    counts = rng.integers(0, 4, 400)
    rules = Rules(strategy, 5, 0.05, TRENDS[seed % 6])
    bins = fit(x, y, rules, counts, categorical=categorical)
    order = rng.permutation(400)
    for scale in (1e-7, 0.1, 3e6):
        assert (
            fit(x[order], y[order], rules, counts[order] * scale, categorical=categorical) == bins
        )
    if strategy not in ("mdlp", "chi"):
        assert fit(x.repeat(counts), y.repeat(counts), rules, categorical=categorical) == bins


@pytest.mark.parametrize("weight", [1, 0.3])
def test_awkward_numbers_are_sorted_exactly(weight):
    close = 1 + np.arange(40) * 2.0**-52
    x = np.concatenate([[-np.inf, -5e-324, -0.0, 0.0], close[::-1], [1.7e308, np.inf, -np.nan]])
    bins = fit(x, x >= close[17], Rules("optimal", 2), np.full(len(x), weight))
    assert bins.cuts == (close[17],)
    assert bins.codes([-np.inf, np.inf]).tolist() == [0, 1]


@given(st.floats(allow_nan=False, allow_infinity=False), st.floats(0, 1))
def test_a_cut_lies_between_its_neighbours(below, gap):
    above = max(np.nextafter(below, 1.8e308), below + gap * abs(below) / 7)
    if np.isfinite(above):
        assert below < shortest_cut(below, above) <= above


@pytest.mark.parametrize(
    ("below", "above", "cut"),
    [(0.1, 0.1 + 0.2, 0.2), (0.29, 0.3, 0.3), (999, 1203, 1000), (-1.26, -1.2, -1.2), (0, 1, 1)],
)
def test_a_cut_is_the_shortest_decimal(below, above, cut):
    assert shortest_cut(below, above) == cut


def test_quantiles_hold_equal_weight():
    weight = np.array([3, 1, 1, 1, 2, 1])
    assert fit(np.arange(6.0), np.zeros(6), Rules("quantile", 3), weight).cuts == (1, 4)


def test_uniform_bins_have_equal_width():
    assert fit(np.arange(101) / 10, np.zeros(101), Rules("uniform", 4)).cuts == (2.5, 5, 7.5)


def test_tree_splits_as_scikit_learn_does():
    x, y, rng = sample(3, 500, 200)
    x, weight = np.nan_to_num(x), rng.uniform(0.1, 2, 500)
    tree = DecisionTreeRegressor(max_leaf_nodes=5).fit(x[:, None], y, weight).tree_
    thresholds = np.sort(tree.threshold[tree.feature == 0])
    assert (fit(x, y, Rules("tree", 5), weight).codes(x) == np.digitize(x, thresholds)).all()


@pytest.mark.parametrize(
    ("strategy", "bads", "cuts"),
    [
        ("chi", 21, ()),  # chi-square 100·(21² − 29²)²/50⁴ = 2.56
        ("chi", 20, (1,)),  # 4.0
        ("mdlp", 16, ()),  # saves 100·(1 − H(0.32)) = 9.56 bits; costs log₂(99·7) − 2 + 4H = 11.05
        ("mdlp", 15, (1,)),  # saves 11.87; costs 10.96
    ],
)
def test_significance_decides_at_the_textbook_threshold(strategy, bads, cuts):
    y = np.repeat([1, 0, 1, 0], [bads, 50 - bads, 50 - bads, bads])
    assert fit(np.repeat([0.0, 1.0], 50), y, Rules(strategy)).cuts == cuts


@given(seeds)
def test_greedy_bins_are_smoothed_isotonically(seed):
    x, y, _ = sample(seed, 300, 8)
    x = np.nan_to_num(x).astype(int)
    size = np.bincount(x)
    smooth = isotonic_regression(np.bincount(x, y) / size, sample_weight=size)
    expected = tuple(np.flatnonzero(np.diff(smooth) > 1e-12) + 1)
    assert fit(x, y, Rules("quantile", 8, monotonic=True)).cuts == expected


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("mass", [0, 50])
def test_a_point_mass_gets_a_bin_and_the_rest_is_still_binned(strategy, mass):
    rest = np.linspace(1, 99, 2000)
    x = np.concatenate([np.full(18_000, mass), rest])
    y = np.concatenate([np.arange(18_000) % 50 == 0, np.arange(2000) % 10 < 3 + 6 * (rest > 75)])
    codes = fit(x, y, Rules(strategy, 6)).codes(x)
    assert np.mean(codes[18_000:] == codes[0]) < 0.01
    assert len(set(codes[18_000:]) - {codes[0]}) >= 2


@given(seeds, st.sampled_from(["quantile", "uniform"]))
def test_a_floor_does_not_feed_the_rest_to_the_point_mass(seed, strategy):
    x = np.concatenate([np.zeros(900), np.arange(1, 101)])
    y = np.random.default_rng(seed).random(1000) < 0.2
    assert fit(x, y, Rules(strategy, 8, 0.05)).cuts


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("value", [7, np.nan, -1, np.inf])
def test_a_column_with_nothing_to_cut_is_ordinary(strategy, value):
    bins = fit(np.full(20, value), np.arange(20) % 2, Rules(strategy), special_values=[-1])
    assert bins.labels == ["[-inf, inf)", "Special -1", "Missing"]


@pytest.mark.parametrize("weight", [1, 0.5])
def test_special_values_move_no_cut(weight):
    x, y = [1, 2, 5, 5, 5, 5, 8, 9], [0, 0, 1, 1, 1, 1, 1, 1]
    bins = fit(x, y, Rules(), np.full(8, weight), special_values=[5])
    assert bins.cuts == (5,)
    assert bins.codes([4, 5, 6]).tolist() == [0, 2, 1]


def test_unlisted_levels_are_grouped_beside_manual_groups_and_special_levels():
    x = np.repeat(list("abcde?"), 10)
    y = np.tile(np.arange(10), 6) < np.repeat([1, 9, 2, 2, 7, 7], 10)
    bins = fit(x, y, Rules(max_bins=3), groups={"mine": ["a", "b"]}, special_values=["?"])
    assert bins.labels == ["mine", "?", "c, d", "e", "Missing"]


@pytest.mark.parametrize(("spread", "groups"), [(0, 1), (0.25, 5)])
def test_many_small_levels_are_told_apart_only_if_they_truly_differ(spread, groups):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dealer": rng.integers(0, 300, 15_000), "income": rng.random(15_000)})
    y = rng.random(15_000) < 0.3 + spread * np.sin(table["dealer"])
    bins = fit(table["dealer"], y, Rules(min_bin_size=0.05), categorical=True, table=table)
    assert len(bins.groups) == groups
    table, y = pd.concat([table] * 4), pd.concat([y] * 4)
    assert fit(table["dealer"], y, Rules(min_bin_size=0.05), categorical=True, table=table) == bins


@pytest.mark.parametrize("dtype", ["int64", "float64", "Int64", "str", "object", "category"])
def test_a_level_matches_in_any_dtype(dtype):
    bins = CategoryBins.of([[1], ["2.0"], ["03"]])
    assert bins.codes(pd.Series([2, 1, 3]).astype(dtype)).tolist() == [1, 0, -1]


def test_labels_are_distinct_whatever_the_levels():
    labels = CategoryBins.of([["a", "b"], ["a, b"], ["Missing"], ['"Missing"'], [""]]).labels
    assert len(set(labels)) == 6


@pytest.mark.parametrize("bins", [NumberBins.of([0.1, 7], [-1]), CategoryBins.of({"A": [1, "x"]})])
def test_bins_survive_their_dict(bins):
    assert bins_from_dict(bins.to_dict()) == bins


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: NumberBins.of([2, 2], name="age"), "cuts of 'age' must increase"),
        (lambda: NumberBins.of([1, np.inf]), "must be finite"),
        (lambda: NumberBins.of(["low"]), "list of numbers"),
        (lambda: CategoryBins.of([[1], ["1.0"]]), "'1' of 'x' is in two groups"),
        (lambda: CategoryBins.of([[]]), "needs a level"),
        (lambda: Rules("best"), "Allowed: quantile, uniform"),
        (lambda: Rules(monotonic="up"), "increasing, decreasing"),
        (lambda: Rules(min_bin_size=5), r"min_bin_size must be a number in \[0, 1\]"),
        (lambda: Rules(max_bins=2.5), "whole number"),
    ],
)
def test_wrong_options_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
