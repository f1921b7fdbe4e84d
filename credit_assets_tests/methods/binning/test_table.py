import numpy as np
import pandas as pd
import pytest

from credit_assets import AutoBinner, InputError, Scorecard, bin_table


@pytest.fixture
def loans():
    return pd.DataFrame(
        {
            "age": [20, 20, 40, 40, -1, -1, None, None],
            "job": ["a", "a", "b", "b", "c", "c", None, None],
            "bad": [1, 0, 1, 0, 1, 0, 1, 0],
            "late": [1, 1, 0, 0, None, None, 0, 0],
            "w": [2, 1, 0.5, 4, 1, 2.5, 0.5, 0.5],
            "month": ["02", "01"] * 4,
        }
    )


def test_every_column_by_hand(loans):
    table = bin_table(loans, "age", "bad", bins=[30], special_values=[-1], sample_weight="w")
    woe = np.log([1 / 4, 4, 1.25, 0.5])  # of 8 goods and 4 bads
    iv = woe * [1 / 8 - 2 / 4, 4 / 8 - 0.5 / 4, 2.5 / 8 - 1 / 4, 0.5 / 8 - 0.5 / 4]
    rates = np.array([2 / 3, 1 / 9, 2 / 7, 1 / 2, 1 / 3])
    expected = {
        "feature": "age",
        "bin": ["[-inf, 30)", "[30, inf)", "Special -1", "Missing", "Total"],
        "rows": [2, 2, 2, 2, 8],
        "weight": [3, 4.5, 3.5, 1, 12],
        "share": np.array([3, 4.5, 3.5, 1, 12]) / 12,
        "goods": [1, 4, 2.5, 0.5, 8],
        "bads": [2, 0.5, 1, 0.5, 4],
        "bad_rate": rates,
        "woe": [*woe, 0],
        "iv": [*iv, iv.sum()],
        "lift": rates * 3,
        "ks": [3 / 8, 0, 1 / 16, 0, 3 / 8],
    }
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected))


def test_amounts_weigh_everything_but_the_rows(loans):
    by_amount = bin_table(loans, "job", "bad", amount="w")
    assert by_amount["rows"].tolist() == [2, 2, 2, 2, 8]
    assert by_amount["bads"].tolist() == [2, 0.5, 1, 0.5, 4]


def test_several_labels_share_bins_and_a_missing_label_is_no_good(loans):
    table = bin_table(loans, "job", ["bad", "late"]).set_index(["label", "bin"])
    assert table.loc["late", "rows"].tolist() == [2, 2, 0, 2, 6]
    assert table.loc["late", "unlabelled"].tolist() == [0, 0, 2, 0, 2]
    assert table.loc["late", "bad_rate"].fillna(-1).tolist() == [1, 0, -1, 0, 1 / 3]
    assert np.isfinite(table[["woe", "iv"]]).all(axis=None)


def test_frozen_bins_month_by_month(loans):
    table = bin_table(loans, "job", "bad", bins=[["a", "b"]], by="month")
    assert table["month"].tolist() == ["01"] * 4 + ["02"] * 4
    assert table["bin"].tolist() == ["a, b", "Missing", "Unseen", "Total"] * 2
    assert table["bads"].tolist() == [0, 0, 0, 0, 2, 1, 1, 4]
    assert (table["woe"] == 0).all()
    clashing = bin_table(loans.rename(columns={"month": "lift"}), "job", "bad", by="lift")
    assert clashing["by"].unique().tolist() == ["01", "02"]


def test_a_scorecards_bins_give_its_own_table(loans):
    loans = pd.concat([loans] * 10, ignore_index=True)  # so that no level is too rare to store
    card = Scorecard(keep=["age", "job"]).fit(loans[["age", "job"]], loans["bad"], loans["w"])
    table = bin_table(loans, target="bad", bins=card, sample_weight="w").query("bin != 'Total'")
    shared = [name for name in table if name in card.table_]
    pd.testing.assert_frame_equal(table[shared].reset_index(drop=True), card.table_[shared])


def test_a_binned_column_and_a_bare_pair_are_understood(loans):
    binned = AutoBinner(cols=["age"], cuts=[0, 30]).fit_transform(loans)
    pd.testing.assert_frame_equal(
        bin_table(binned, "age", "bad"), bin_table(loans["age"], loans["bad"], bins=[0, 30])
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"feature": "agee"}, "Did you mean 'age'"),
        ({"target": "w"}, "must be 1 for bad"),
        ({"target": None}, "needs rows and a target"),
        ({"bins": 5}, "Did you mean max_bins"),
        ({"bins": AutoBinner()}, "not fitted"),
        ({"bins": {"job": [["a"]]}}, "none for 'age'"),
        ({"amount": "late"}, "missing or infinite in 2 rows"),
    ],
)
def test_bad_input_is_refused(loans, arguments, message):
    with pytest.raises(InputError, match=message):
        bin_table(loans, **{"feature": "age", "target": "bad"} | arguments)
