import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from credit_assets import InputError, RejectInferrer, Scorecard, compare_inferrers
from credit_assets.methods.inference.comparison import _table
from credit_assets_tests.methods.inference.lenders import FEATURES, small_lender

LOANS, _ = small_lender(9000, noise=30)
LOANS = LOANS.assign(outcome=LOANS["bad"])


class Cheat(RejectInferrer):
    uses_pre_score = two_rows = False

    def bad_share(self, rejected):
        assert "bad" not in rejected.frame
        return rejected.frame["outcome"].to_numpy(float)


def test_the_truth_recovers_the_whole_gap_and_approved_only_none_of_it():
    methods = ["none", "simple", "auto", Cheat(features=FEATURES)]
    # With no selection, the classic fit makes the same card from true labels, inferred or observed.
    classic = Scorecard(fit="woe", min_iv=0, max_p_value=1)
    table = compare_inferrers(LOANS, "bad", FEATURES, methods, repeats=3, scorecard=classic)
    table = table.set_index("method")
    assert table["gap_recovered"][["none", "Cheat"]].tolist() == pytest.approx([0, 1])
    assert table["gap_recovered"]["simple"] < 0 < table["gap_recovered"]["auto"]
    assert table["bad_rate_error"]["simple"] < -0.1 < table["bad_rate_error"]["Cheat"]
    assert table["auc"]["Cheat"] > table["auc"]["simple"]
    assert (table.filter(like="_se").drop(["none", "Cheat"]) > 0).all(axis=None)


def test_row_order_changes_nothing():
    def compare(loans):
        return compare_inferrers(
            loans, features=FEATURES, methods="parceling", old_score_col="pd", repeats=2
        )

    assert_frame_equal(compare(LOANS), compare(LOANS[::-1]))


def test_too_few_bads_are_refused():
    with pytest.raises(InputError, match="too few good or bad loans"):
        compare_inferrers(LOANS[:300].assign(bad=np.arange(300) < 4), features=FEATURES)


@pytest.mark.parametrize(("gaps", "share"), [([3, -2, 2], np.nan), ([3, 1, 2], 0.5)])
def test_no_share_is_given_of_a_gap_within_its_standard_error(gaps, share):
    briers = np.array([[10 - gap, 10, 9] for gap in gaps], float)
    table = _table(["auto"], np.repeat(briers[..., None], 3, axis=2))
    assert table["gap_recovered"][0] == pytest.approx(share, nan_ok=True)
