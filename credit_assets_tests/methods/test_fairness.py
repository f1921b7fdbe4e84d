from functools import partial

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as peer
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from credit_assets import fairness_table, proxy_table


@pytest.fixture(scope="module")
def people():
    """`postcode` follows the group and says little of risk; `income` is the other way about."""
    random, rows = np.random.default_rng(0), 6000
    group = random.choice(["x", "y", "z"], rows, p=[0.5, 0.3, 0.2])
    parts = pd.DataFrame(
        {
            "income": 250 + 15 * random.integers(0, 6, rows),
            "postcode": 270 - 12 * (random.random(rows) < np.where(group == "z", 0.85, 0.15)),
            "tenure": 5 * random.integers(0, 4, rows),
        }
    )
    points = parts.sum(axis=1).to_numpy()
    risk = expit((510 - points) / 25)
    return group, parts, points, risk, (random.random(rows) < risk) * 1, random.uniform(1, 3, rows)


def test_the_figures_equal_fairlearns(people):
    group, _, points, risk, bad, weight = people
    ours = fairness_table(group, points, 555, bad, risk, weight).set_index("group")
    good, approved = 1 - bad, (points >= 555) * 1
    for column, measure, truth, said in (
        ("approval_rate", peer.selection_rate, good, approved),
        ("good_approval_rate", peer.true_positive_rate, good, approved),
        ("bad_approval_rate", peer.false_positive_rate, good, approved),
        ("predicted_rate", peer.mean_prediction, bad, risk),
        ("observed_rate", peer.mean_prediction, bad, bad),
        ("auc", roc_auc_score, good, points),
    ):
        frame = partial(peer.MetricFrame, sample_params={"sample_weight": weight})
        theirs = frame(metrics=measure, y_true=truth, y_pred=said, sensitive_features=group)
        assert ours[column].to_dict() == pytest.approx(theirs.by_group.to_dict())
    assert ours["approval_ratio"].min() == pytest.approx(
        peer.demographic_parity_ratio(
            good, approved, sensitive_features=group, sample_weight=weight
        )
    )


def test_the_ratios_interval_holds_the_true_ratio():
    random, group = np.random.default_rng(1), np.repeat(["a", "b"], [300, 80])
    drawn = (random.random(380) < np.where(group == "a", 0.8, 0.4) for _ in range(200))
    rows = pd.DataFrame(fairness_table(group, passes, 1).iloc[1] for passes in drawn)
    held = (rows["approval_ratio_lower"] <= 0.5) & (rows["approval_ratio_upper"] >= 0.5)
    assert 0.91 < held.mean() < 0.99


def test_a_planted_proxy_is_found_and_no_other(people):
    group, parts, points, _, bad, _ = people
    table = proxy_table(group, parts, 555, bad)
    found = table[table["stands_in"]]
    assert found[["feature", "group"]].to_numpy().tolist() == [["postcode", "z"]]
    # The features are independent, so dropping one comes to leaving its points out.
    cost = roc_auc_score(bad, -points) - roc_auc_score(bad, parts["postcode"] - points)
    assert found["auc_cost"].item() == pytest.approx(cost, abs=0.002)
    assert found["ratio_without"].item() > 0.93 and found["parity_gain"].item() > 0.1


def test_no_small_group_shows_even_by_subtraction():
    group = ["large"] * 100 + ["middle"] * 40 + ["lone"] + [None] * 35
    table = fairness_table(group, np.arange(176), 50).set_index("group")
    assert table["applications"].to_dict() == {
        "large": 100,
        "middle": 40,
        "Small groups, pooled": 36,
    }

    group, bad = np.repeat(["a", "b", "c"], 100), np.tile([0.0, 1], 150)
    bad[150:299] = np.nan
    table = fairness_table(group, np.arange(300), 50, bad)
    assert table["observed_rate"].notna().tolist() == [True, False, False]


def test_ages_fall_into_fifths_though_stored_as_text():
    ages = [str(age) for age in range(1, 101)] * 2
    table = fairness_table(ages, np.arange(200), 50)
    assert table["group"].tolist()[::2] == ["Up to 20", "Over 40 to 60", "Over 80"]
    assert set(table["applications"]) == {40}


def test_equal_groups_are_not_said_to_differ():
    """Of twenty equal groups, one is highest and one lowest by luck alone."""
    random, group = np.random.default_rng(2), np.repeat(np.arange(20), 60).astype(str)
    tables = [fairness_table(np.char.add("g", group), random.random(1200), 0.4) for _ in range(40)]
    assert np.mean([table["approval_ratio"].min() for table in tables]) < 0.75
    assert np.mean([(table["approval_ratio_upper"] == 1).all() for table in tables]) >= 0.9


def test_a_group_is_one_however_it_is_spelled():
    group = ["Female"] * 40 + [" female"] * 5 + ["1.0", "1"] * 20 + ["", None] * 20
    table = fairness_table(group, np.arange(125), 50).set_index("group")
    assert table["applications"].to_dict() == {"Female": 45, "1": 40, "Not stated": 40}


@pytest.mark.parametrize("layout", ["{}-03-14", "14/03/{}", "14-Mar-{}", "{}"])
def test_birth_dates_fall_into_fifths_beside_a_word(layout):
    born = [layout.format(year) for year in range(1951, 2001)] * 4 + ["refused"] * 30
    table = fairness_table(born, np.arange(230), 50).set_index("group")["applications"]
    assert table.index[[0, 4, 5]].tolist() == ["Up to 1960", "Over 1990", "refused"]
    assert table.tolist() == [40] * 5 + [30]


def test_a_row_without_weight_counts_as_a_loan_alone():
    group, applied = np.tile(["a", "b"], 100), np.arange(200) < 100
    bad = np.where(applied, np.nan, np.arange(200) % 4 == 0)
    table = fairness_table(group, applied * 600, 550, bad, None, applied, loan_weight=np.ones(200))
    shown = table[["applications", "approval_rate", "loans", "observed_rate"]]
    assert shown.to_numpy().tolist() == [[50, 1, 50, 0.5], [50, 1, 50, 0]]


def test_of_two_groups_the_smaller_is_named(people):
    group, parts, *_ = people
    assert proxy_table(np.where(group == "z", "z", "a"), parts, 555)["group"][0] == "z"
