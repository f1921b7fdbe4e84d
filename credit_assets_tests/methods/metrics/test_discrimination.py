import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from credit_assets.errors import InputError
from credit_assets.methods.metrics import (
    auc,
    auc_difference,
    auc_interval,
    gains_table,
    gini_interval,
    ks,
)


def loans(seed, rows=60, whole=False):
    random = np.random.default_rng(seed)
    y = np.append([0, 0, 1, 1], random.integers(0, 2, rows - 4))
    risk = np.round(3 * (y + random.normal(size=rows)), 0 if whole else 1)
    return y, risk, random.uniform(0.1, 3, rows)


def pair_wins(y, risk):
    return (np.sign(risk[y == 1, None] - risk[None, y == 0]) + 1) / 2


def delong_margin(wins):
    bads, goods = wins.shape
    return 1.959964 * np.sqrt(wins.mean(1).var(ddof=1) / bads + wins.mean(0).var(ddof=1) / goods)


@given(st.integers(0, 999), st.booleans())
def test_auc_and_ks_equal_scikit_learn_and_scipy(seed, whole):
    y, risk, weight = loans(seed, whole=whole)
    assert auc(y, risk, weight) == pytest.approx(roc_auc_score(y, risk, sample_weight=weight))
    assert ks(y, risk) == pytest.approx(ks_2samp(risk[y == 1], risk[y == 0]).statistic)


@given(st.integers(0, 999))
def test_weight_two_is_a_repeated_row_and_scale_means_nothing(seed):
    y, risk, weight = loans(seed)
    times = np.ceil(weight).astype(int)
    repeated = np.repeat(y, times), np.repeat(risk, times)
    assert ks(y, risk, times) == pytest.approx(ks(*repeated))
    columns = ["min_risk", "bad_rate", "bads_caught"]
    pd.testing.assert_frame_equal(
        gains_table(y, risk, times * 0.1)[columns], gains_table(*repeated)[columns]
    )
    assert auc_interval(y, risk, weight * 1000) == pytest.approx(auc_interval(y, risk, weight))


def test_intervals_equal_delong_over_all_pairs():
    y, risk, _ = loans(1, 200)
    other = risk + np.random.default_rng(2).normal(0, 3, 200)
    wins = pair_wins(y, risk)
    expected = wins.mean() + delong_margin(wins) * np.array([0, -1, 1])
    assert auc_interval(y, risk) == pytest.approx(expected)
    assert gini_interval(y, risk) == pytest.approx(2 * expected - 1)
    gaps = wins - pair_wins(y, other)
    expected = gaps.mean() + delong_margin(gaps) * np.array([0, -1, 1])
    assert auc_difference(y, risk, other) == pytest.approx(expected)


def test_weighted_interval_covers_the_true_auc():
    random = np.random.default_rng(0)
    y = np.arange(600) % 4 == 0
    true_auc = 0.760250  # Φ(1 / √2)
    covered = 0
    for _ in range(400):
        _, lower, upper = auc_interval(
            y, y + random.normal(size=600), random.lognormal(0, 0.7, 600)
        )
        covered += lower <= true_auc <= upper
    assert 0.91 <= covered / 400 <= 0.98


@pytest.mark.parametrize(("y", "weight"), [([], None), ([1, 1], None), ([0, 1], [1, 0])])
def test_no_loans_or_one_class_gives_nan(y, weight):
    risk = np.arange(len(y))
    assert np.isnan(
        [auc(y, risk, weight), ks(y, risk, weight), *auc_interval(y, risk, weight)]
    ).all()
    assert gains_table(y, risk, weight)["rows"].sum() == len(y)


def test_one_bad_proves_nothing():
    assert auc_interval([0, 0, 0, 1], [1, 2, 3, 4]) == (1, 0, 1)


def test_infinite_scores_rank_at_the_ends():
    assert auc([0, 1, 0, 1], [-np.inf, 1, 2, np.inf]) == 0.75


def test_gains_never_split_a_tie():
    table = gains_table([1, 1, 0, 1, 0, 0], [9, 5, 5, 5, 5, 1], bands=3)
    assert table["rows"].tolist() == [1, 4, 1]
    assert table["lift"].tolist() == [2, 1, 0]
    assert table["bads_caught"].tolist() == pytest.approx([1 / 3, 1, 1])


@pytest.mark.parametrize(
    ("y", "risk", "message"),
    [
        ([0, 1], [0.1, np.nan], "'risk' is missing in 1 rows"),
        ([0, 1], [[0.9, 0.1], [0.2, 0.8]], r"\[:, 1\]"),
        ([0, None], [0.1, 0.2], "'y' is missing"),
    ],
)
def test_bad_input_is_named(y, risk, message):
    with pytest.raises(InputError, match=message):
        auc(y, risk)
