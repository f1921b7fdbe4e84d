import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from credit_assets.errors import InputError
from credit_assets.methods.metrics import cutoff_table, swap_set

BOOK = {
    "y": [0, 0, 1, 0, 1],
    "points": [700, 500, 500, 600, 600],
    "weight": [10, 6, 4, 8, 2],
    "inferred": [False, False, False, True, True],
}


def applicants(seed):
    random = np.random.default_rng(seed)
    points = random.integers(500, 520, 300)
    y = random.random(300) < (530 - points) / 50
    return y, points, random.uniform(0.5, 2, 300), random.random(300) < 0.4


def test_the_band_moves_only_the_inferred_bads():
    row = cutoff_table(**BOOK, cutoffs=[600], odds_band=(0.5, 4), sampling_error=False).iloc[0]
    assert (row["observed_bads"], row["inferred_bads"], row["bad_rate"]) == (0, 2, 0.1)
    # Odds of 1:4 become 1:8 and 1:1 on half of the book.
    assert (row["bad_rate_low"], row["bad_rate_high"]) == pytest.approx((1 / 18, 1 / 4))


@given(st.integers(0, 999))
def test_each_cutoff_equals_filtering_the_rows(seed):
    y, points, weight, inferred = applicants(seed)
    table = cutoff_table(y, points, weight, inferred, cutoffs=5)
    assert table["approval_rate"].iloc[-1] == pytest.approx(1)
    for row in table.itertuples():
        taken = weight * (points >= row.cutoff)
        assert row.approval_rate == pytest.approx(taken.sum() / weight.sum())
        assert row.bad_rate == pytest.approx(np.average(y, weights=taken))
        assert row.inferred_bads == pytest.approx((taken * y * inferred).sum())


@given(st.integers(0, 999))
def test_swaps_balance_and_the_gain_vanishes_at_the_break_even_factor(seed):
    swap = swap_set(*applicants(seed))
    weight = swap.table.set_index("group")["weight"]
    assert weight["swapped in"] == pytest.approx(weight["swapped out"])
    at_break_even = swap_set(
        *applicants(seed), odds_band=(1, swap.break_even_factor), sampling_error=False
    )
    assert at_break_even.bad_rate_after_high == pytest.approx(swap.bad_rate_before)


def test_knock_outs_stay_out():
    swap = swap_set(**BOOK, knock_out=BOOK["inferred"])
    assert swap.table["weight"].tolist() == [20, 0, 0, 10]
    assert np.isnan(swap.break_even_factor)
    table = cutoff_table(**BOOK, knock_out=BOOK["inferred"], cutoffs=[0, 900])
    assert table["approval_rate"].tolist() == pytest.approx([0, 2 / 3])


def test_no_rejects():
    assert cutoff_table([], []).empty
    with pytest.raises(InputError, match="rejected ones"):
        swap_set([0, 1], [600, 500])


@pytest.mark.parametrize("weight", [1, 7.5])
def test_the_range_holds_sampling_error_without_any_reject(weight):
    row = cutoff_table([1] * 9 + [0] * 387, [600] * 396, [weight] * 396).iloc[0]
    assert (row["bad_rate_low"], row["bad_rate_high"]) == pytest.approx(
        beta.ppf([0.025, 0.975], 9.5, 387.5)
    )


@given(st.integers(0, 999))
def test_the_swap_set_at_a_given_cutoff_is_that_row_of_the_table(seed):
    swap = swap_set(*applicants(seed), cutoff=512)
    row = cutoff_table(*applicants(seed), cutoffs=[512]).iloc[0]
    assert [swap.approval_rate, swap.bad_rate_after_low, swap.bad_rate_after_high] == pytest.approx(
        row[["approval_rate", "bad_rate_low", "bad_rate_high"]].tolist()
    )
