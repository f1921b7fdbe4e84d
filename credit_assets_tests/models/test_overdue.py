import json

import numpy as np
import pandas as pd
import pytest

from credit_assets import InputError
from credit_assets.models.overdue import OverdueTable, check_settings
from credit_assets_tests.sql_models.given import settings_with

NAN = np.nan
EARLY, TARGET = "mob1_dpd30", "mob2_dpd30"
# Ten loans in each of three bins. The target's rates are 50%, 20% and 0%.
POINTS = np.repeat([450.0, 550.0, 650.0], 10)
LABELS = pd.DataFrame(
    {
        EARLY: np.isin(np.arange(30), [0, 1, 10]) * 1.0,
        TARGET: np.isin(np.arange(30), [0, 1, 2, 3, 4, 10, 11]) * 1.0,
    }
)


def settings(features=None, **overdue):
    sections = {"overdue": overdue} | ({"features": features} if features else {})
    return settings_with({"mob": [1, 2], "dpd": [30]}, **sections)


def fuzzy(rate_at):
    """A bad row and a good row for one reject at each value."""
    rates = np.array(list(rate_at.values()))
    bad = np.repeat([1, 0], len(rates))
    return pd.Series([*rate_at] * 2, dtype=float), bad, np.append(rates, 1 - rates)


def fit(rate_at, labels=LABELS, amount=None, **overdue):
    options = settings(**{"rules": [400, 500, 600]} | overdue)
    return OverdueTable.fit(POINTS, labels, np.ones(30), amount, fuzzy(rate_at), options)


def assumed(table, points):
    rows = table.predict(pd.Series(points), np.ones(len(points), bool)).to_pandas()
    return {label: part.tolist() for label, part in rows.groupby("label")["predicted_rate"]}


def test_a_reject_gets_its_bin_s_odds_times_the_target_s_odds_ratio():
    table = fit({450: 0.8})
    rows = table.predict(pd.Series([450, 450, NAN]), np.array([False, True, False]))
    assert rows.to_pydict() == {
        "label": [EARLY] * 3 + [TARGET] * 3,
        "bin": ["[400, 500)", "[400, 500)", "(no bin)"] * 2,
        "base_rate": pytest.approx([0.2, 0.2, 0.1, 0.5, 0.5, 7 / 30]),
        "predicted_rate": pytest.approx([0.2, 0.5, 0.1, 0.5, 0.8, 7 / 30]),
        "assumed": [False, True, False] * 2,
        "uncovered": [False, False, True] * 2,
    }


def test_a_bin_without_inferred_rows_borrows_the_ratio_of_the_others():
    assert assumed(fit({450: 0.8}), [550])[TARGET] == pytest.approx([0.5])


def test_bins_with_no_bad_or_no_observed_loan_still_meet_the_inferred_rate():
    rates = assumed(fit({350: 0.7, 650: 0.1}), [350, 650])
    assert rates[TARGET] == pytest.approx([0.7, 0.1])
    odds = (1 / 9) * (7 / 3) / (7 / 23)
    assert rates[EARLY][0] == pytest.approx(odds / (1 + odds))


def test_rejects_all_inferred_bad_get_a_rate_under_one():
    rates = assumed(fit({450: 1.0}), [450])
    assert rates == {EARLY: pytest.approx([3 / 7]), TARGET: pytest.approx([0.75])}


def test_without_inference_rejects_get_the_observed_rates():
    assert assumed(fit({}), [450, 650]) == {EARLY: [0.2, 0], TARGET: [0.5, 0]}


def test_a_label_that_cannot_go_bad_stays_zero_and_one_never_observed_is_null():
    assert assumed(fit({450: 0.8}, LABELS.assign(**{EARLY: 0.0})), [450])[EARLY] == [0]
    rows = fit({450: 0.8}, LABELS.assign(**{EARLY: NAN})).predict(pd.Series([450]), [True])
    assert rows["predicted_rate"].to_pylist() == [None, pytest.approx(0.8)]
    assert rows["uncovered"].to_pylist() == [True, False]


def test_coefficients_and_amounts_reach_the_rates_and_survive_json():
    amount = np.where(LABELS[TARGET] == 1, 300.0, 100.0)
    fitted = fit({450: 0.6}, amount=amount, coefficients={"[400, 500)": 1.2})
    table = OverdueTable.from_dict(json.loads(json.dumps(fitted.to_dict(), allow_nan=False)))
    assert table.to_dict() == fitted.to_dict()
    assert table.rates([450, 550], TARGET) == pytest.approx([0.6, 0.2])
    assert table.rates([450], TARGET, "amount") == pytest.approx([0.9])
    row = table.table().set_index(["label", "bin"]).loc[(TARGET, "[400, 500)")]
    shown = ["rows", "bads", "base_rate", "predicted_rate", "assumed_rate", "amount_rate"]
    assert row[shown].tolist() == pytest.approx([10, 5, 0.5, 0.6, 0.72, 0.75])
    assert fit({}).rates([450], TARGET, "amount") == [0.5]


def test_a_weak_score_gets_falling_rates_whatever_the_row_order():
    random = np.random.default_rng(0)
    points, weight = random.normal(600, 20, 1500).round(), random.uniform(0.5, 2, 1500)
    bad = (random.random(1500) < 0.2 - (points - 600) / 600) * 1.0
    labels = pd.DataFrame({EARLY: bad, TARGET: bad})
    tables = [
        OverdueTable.fit(points[rows], labels.take(rows), weight[rows], None, None, settings())
        for rows in (np.arange(1500), random.permutation(1500))
    ]
    assert tables[0].to_dict() == tables[1].to_dict()
    rates = tables[0].table().query("label == @TARGET")["base_rate"]
    assert len(rates) > 2
    assert rates.is_monotonic_decreasing


def test_any_feature_serves_with_its_special_codes_or_levels():
    coded = settings({"dti": {"type": "number", "special": [450]}}, feature="DTI")
    table = OverdueTable.fit(POINTS, LABELS, None, None, None, coded)
    assert table.feature == "dti"
    assert table.predict([450], [False])["bin"].to_pylist() == ["Special 450"] * 2
    levels = pd.Series(np.repeat(["rent", "own", None], 10), dtype="category")
    table = OverdueTable.fit(
        levels, LABELS, None, None, None, settings({"home": "category"}, feature="home")
    )
    assert table.rates(["own", None, "boat"], TARGET) == pytest.approx([0.2, 0, 7 / 30])


def test_a_level_of_under_ten_loans_is_not_stored_and_gets_the_overall_rate():
    levels = pd.Series(np.repeat(["Big", "Ten Ltd", "Nine Ltd"], [11, 10, 9]), dtype="category")
    options = settings({"employer": "category"}, feature="employer")
    table = OverdueTable.fit(levels, LABELS, np.full(30, 50.0), None, None, options)
    stored = str(table.to_dict()) + table.table().to_csv()
    assert "Ten Ltd" in stored and "Nine" not in stored
    assert table.rates(["Nine Ltd"], TARGET) == pytest.approx([7 / 30])


def test_listed_groups_and_coefficients_match_levels_in_any_letter_case():
    levels = pd.Series(np.repeat(["RENT", "OWN", "BOAT"], 10), dtype="category")
    home = {"home": {"type": "category", "groups": [["rent", "boat"]]}}
    options = settings(home, feature="home", coefficients={"own": 2})
    table = OverdueTable.fit(levels, LABELS, None, None, None, options)
    assert table.rates(["RENT", "BOAT", "OWN"], TARGET) == pytest.approx([0.25, 0.25, 0.4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mdpl"}, "overdue.method: .*Allowed: .*mdlp"),
        ({"rules": [2, 1]}, "overdue.rules: .*must increase"),
        ({"coefficients": -1}, "overdue.coefficients"),
        ({"features": {"home": "category"}, "feature": "home", "rules": [1]}, "overdue.rules"),
    ],
)
def test_wrong_settings_are_refused_by_key(options, message):
    with pytest.raises(InputError, match=f"credit.yaml, {message}"):
        check_settings(settings(**options))
