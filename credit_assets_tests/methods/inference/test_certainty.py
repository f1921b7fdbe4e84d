import numpy as np
import pandas as pd
import pytest

from credit_assets import reject_inferrer
from credit_assets_tests.methods.inference.lenders import FEATURES, small_lender

# A hundred random approvals scored 0.2, of which 30 went bad.
TESTED = pd.DataFrame({"pd": 0.2, "bad": [1] * 30 + [0] * 70, "at_random": True})
ERROR = 1.96 * np.sqrt(0.3 * 0.7 / 99)


def fitted(approved, rejected, **parameters):
    return reject_inferrer("fuzzy", score_col="pd", **parameters).fit(approved, rejected)


def test_without_random_approvals_the_band_is_an_assumption_on_the_odds():
    inferrer = fitted(TESTED, pd.DataFrame({"pd": [0.1, 0.3]}))
    assert inferrer.reject_bad_rate_ == pytest.approx(0.2)
    lower, upper, basis = inferrer.bad_rate_interval_
    assert (lower, upper, basis) == (
        pytest.approx(0.134 / 0.934),
        pytest.approx(3 / 7),
        "assumption",
    )


def test_random_approvals_shift_the_rate_by_their_mean_residual():
    inferrer = fitted(TESTED, pd.DataFrame({"pd": [0.2, 0.3]}), random_approval_col="at_random")
    assert inferrer.bad_rate_interval_[:2] == pytest.approx((0.35 - ERROR, 0.35 + ERROR))
    assert inferrer.bad_rate_interval_.basis == "random approvals"


def test_knock_outs_that_were_never_tried_keep_the_assumed_band():
    rejected = pd.DataFrame({"pd": [0.2, 0.5], "rule": [0, 1]})
    inferrer = fitted(TESTED, rejected, random_approval_col="at_random", knock_out_col="rule")
    expected = ((0.3 - ERROR + 0.67 / 1.67) / 2, (0.3 + ERROR + 0.75) / 2)
    assert inferrer.bad_rate_interval_[:2] == pytest.approx(expected)


def test_the_interval_covers_the_truth_even_when_underwriters_saw_more():
    covered = 0
    for seed in range(20):
        approved, rejected = small_lender(3000, seed, hidden=1, random_approvals=0.1)
        inferrer = reject_inferrer(features=FEATURES, random_approval_col="at_random")
        lower, upper, _ = inferrer.fit(approved, rejected).bad_rate_interval_
        covered += lower <= rejected["truth"].mean() <= upper
        assert upper - lower < 0.2
    assert covered >= 17


def test_shares_outside_the_approved_range_count_levels_codes_and_missing_values():
    approved = pd.DataFrame({"x": [10, 20, -1], "kind": ["a", "a", None], "bad": [0, 1, 0]})
    rejected = pd.DataFrame(
        {
            "x": [5, 15, -1, -2, np.nan],
            "kind": ["a", "b", None, "a", "a"],
            "weight": [1, 2, 3, 4, 10],
        }
    )
    inferrer = reject_inferrer(special_values={"x": [-1, -2]}).fit(approved, rejected)
    assert inferrer.outside_range_ == pytest.approx({"x": 15 / 20, "kind": 2 / 20})
