import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from credit_assets import AutoBinner, AutoGrouper, InputError, OverduePredictor

NAN = np.nan
LOANS = pd.DataFrame(
    {
        "score": [100, 200, 300, 399, 400, 500, 600, 700, NAN, NAN],
        "MOB1": [40, 30, 5, 0, 8, 0, 0, NAN, 31, 0],
        "target": [1, 1, 0, 0, 1, 0, 0, 0, 1, 0],
        "amount": [500, 100, 200, 200, 100, 300, 300, 300, 100, NAN],
    }
)
NEW = pd.DataFrame({"score": [399.9, 400, NAN]}, index=[7, 7, 3])


def fitted(**parameters):
    return OverduePredictor("score", **{"target": "target", "rules": [400]} | parameters).fit(LOANS)


def book(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    score = random.normal(500, 100, rows).round()
    late = random.random(rows) < 1 / (1 + np.exp((score - 400) / 60))
    loans = pd.DataFrame({"score": score, "MOB1": late * random.integers(1, 60, rows)})
    loans.loc[: rows // 40, "score"] = NAN
    return loans.assign(target=(loans["MOB1"] > 7) * 1, grade=pd.cut(score, 6, labels=[*"abcdef"]))


def test_a_row_gets_its_bin_s_rate_under_its_own_index():
    expected = pd.Series([2 / 4, 1 / 4, 1 / 2], index=NEW.index, name="target")
    assert_series_equal(fitted().predict(NEW), expected)
    added = fitted(coefficients=3).transform(NEW)
    assert added.drop(columns="score").to_dict("list") == {
        "score_bin": ["[-inf, 400)", "[400, inf)", "Missing"],
        "score_base_rate": [0.5, 0.25, 0.5],
        "score_predicted_rate": [1, 0.75, 1],
        "score_uncovered": [False] * 3,
    }


@pytest.mark.parametrize(
    ("operator", "grey", "at_7", "at_30"),
    [
        (">", False, [2 / 4, 1 / 3], [1 / 4, 0]),
        (">", True, [2 / 3, 1 / 3], [1 / 2, 0]),
        (">=", True, [2 / 3, 1 / 3], [2 / 3, 0]),
        ("<", True, [2 / 4, 2 / 3], [2 / 4, 1]),
        ("<=", False, [2 / 4, 2 / 3], [3 / 4, 1]),
    ],
)
def test_labels_from_days_past_due_leave_a_missing_dpd_out(operator, grey, at_7, at_30):
    predictor = fitted(
        target=None, overdue="MOB1", dpds=[7, 30], overdue_operator=operator, del_grey=grey
    )
    assert predictor.predict(NEW[:2]).to_dict("list") == {"MOB1_dpd7": at_7, "MOB1_dpd30": at_30}
    assert predictor.transform(NEW[:2])["score_MOB1_dpd30_base_rate"].tolist() == at_30


def test_rows_without_a_rate_of_their_own_get_the_overall_rate_and_a_flag():
    predictor = OverduePredictor("score", "target", rules=[0, 400]).fit(LOANS[:8])
    added = predictor.transform(pd.DataFrame({"score": [-5, NAN, 100]}))
    assert added["score_bin"].tolist() == ["[-inf, 0)", "(no bin)", "[0, 400)"]
    assert added["score_predicted_rate"].tolist() == [3 / 8, 3 / 8, 1 / 2]
    assert added["score_uncovered"].tolist() == [True, True, False]


def test_missing_values_can_join_the_bin_nearest_in_risk():
    predictor = fitted(missing_separate=False, rules=[150, 400], coefficients={"[150, 400)": 2})
    assert predictor.bins_ == ["[-inf, 150)", "[150, 400) or Missing", "[400, inf)"]
    assert predictor.predict(NEW).tolist() == [4 / 5, 1 / 4, 4 / 5]


def test_special_values_get_a_bin_each():
    assert fitted(special_values=[100]).predict([100, 101]).tolist() == [1, 1 / 3]


def test_the_amount_report_weighs_by_amount():
    predictor = fitted(amount="amount")
    report = predictor.get_report("amount")
    assert report["amount"].tolist() == [1000, 1000, 100, 2100]
    assert report["base_rate"].tolist() == [0.6, 0.1, 1, 800 / 2100]
    assert predictor.predict(NEW, "amount").tolist() == [0.6, 0.1, 1]
    assert predictor.get_report()["base_rate"].tolist() == [0.5, 0.25, 0.5, 0.4]
    with pytest.raises(InputError, match="amount="):
        fitted().get_report("amount")


def test_the_report_has_wilson_intervals_and_a_total_over_the_table_s_mix():
    report = fitted(coefficients={"missing": 4}).get_report()
    for row in report.itertuples():
        interval = binomtest(int(row.bads), row.rows).proportion_ci(method="wilson")
        assert (row.lower, row.upper) == pytest.approx(interval)
    assert report["predicted_rate"].tolist() == pytest.approx([0.5, 0.25, 1, 0.5])
    assert report["coefficient"].tolist() == pytest.approx([1, 1, 4, 1.25])


@pytest.mark.parametrize(
    ("coefficients", "rates"),
    [
        (0, [0, 0, 0]),
        ([1.5, 2, 1], [0.75, 0.5, 0.5]),
        ({"[400.0, +inf)": 2}, [0.5, 0.5, 0.5]),
        ("auto", [0.5, 0.25, 0.5]),
        (None, [0.5, 0.25, 0.5]),
    ],
)
def test_coefficients_can_be_set_after_the_fit(coefficients, rates):
    assert fitted(coefficients=9).set_coefficients(coefficients).predict(NEW).tolist() == rates


@pytest.mark.parametrize("wrong", [-1, NAN, "often", [1], {"[0, 1)": 2}, {"Missing": -2}])
def test_wrong_coefficients_raise_and_change_nothing(wrong):
    predictor = fitted(coefficients=2)
    with pytest.raises(InputError, match="oefficient"):
        predictor.set_coefficients(wrong)
    assert predictor.coefficients == 2
    with pytest.raises(InputError):
        predictor.set_params(coefficients=wrong).fit(LOANS[:4])
    assert predictor.predict(NEW).tolist() == [1, 0.5, 1]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"method": "magic"}, "method can't be 'magic'. Allowed: quantile"),
        ({"overdue_operator": "=="}, "overdue_operator"),
        ({"rules": [5, 4]}, "must increase"),
        ({"target": "MOB1"}, "1 for bad"),
        ({"target": "targt"}, "Did you mean 'target'"),
        ({"target": None, "overdue": "MOB1"}, "together with dpds"),
        ({"rules": None, "binner": AutoBinner()}, "fitted on 'score'"),
    ],
)
def test_mistakes_are_named(parameters, message):
    with pytest.raises(InputError, match=message):
        fitted(**parameters)


def test_data_without_any_label_is_refused():
    with pytest.raises(InputError, match="No row has a label"):
        OverduePredictor("score", "target").fit(LOANS.assign(target=NAN))


def test_rates_equal_hscredit_s():
    # Recorded from hscredit 0.1.2, on the same rows and cuts.
    recorded = {
        "MOB1_dpd7": [0.63871, 0.26935, 0.08189, 0.016779, 0.142857],
        "MOB1_dpd30": [0.495495, 0.174825, 0.056634, 0.016779, 0.086957],
    }
    predictor = OverduePredictor("score", overdue="MOB1", dpds=[7, 30], rules=[400, 500, 600])
    predicted = predictor.set_params(del_grey=True).fit(book()).predict([0, 400, 500, 600, NAN])
    assert predicted.round(6).to_dict("list") == recorded


def test_automatic_bins_find_a_step_from_the_first_label_that_has_bads():
    score = np.arange(1000)
    loans = pd.DataFrame({"score": score, "MOB0": 0, "MOB3": (score < 300) * 40})
    predictor = OverduePredictor("score", overdue=["MOB0", "MOB3"], dpds=30).fit(loans)
    assert predictor.bins_ == ["[-inf, 300)", "[300, inf)"]


def test_a_category_is_grouped_and_an_unseen_level_flagged():
    loans = pd.DataFrame({"home": [*"aabbcc"] * 50, "target": [1, 0, 0, 0, 0, 1] * 50})
    new = pd.DataFrame({"home": ["c", "b", "z"]})
    added = OverduePredictor("home").fit(loans).transform(new)
    assert added["home_bin"].tolist() == ["a, c", "b", "(no bin)"]
    assert added["home_base_rate"].tolist() == [0.5, 0, 1 / 3]
    by_hand = OverduePredictor("home", rules=[["a", "b"], ["c"]]).fit(loans)
    assert by_hand.predict(new).tolist() == [0.5, 0.25, 1 / 3]


@pytest.mark.parametrize(
    ("feature", "binner"),
    [("score", AutoBinner(["score"], max_bins=3)), ("grade", AutoGrouper(["grade"]))],
)
def test_a_fitted_binner_lends_its_bins_and_survives_cloning(feature, binner):
    loans = book()
    binned = binner.fit(loans, loans["target"]).transform(loans)[feature]
    predictor = clone(OverduePredictor(feature, "target", binner=binner)).fit(loans)
    expected = loans["target"].groupby(binned).transform("mean")
    assert predictor.predict(loans).tolist() == pytest.approx(expected.tolist())


def test_it_works_in_a_pipeline():
    pipeline = make_pipeline(OverduePredictor("score", rules=[400]))
    assert pipeline.fit(LOANS[["score"]], LOANS["target"]).predict(NEW).tolist() == [0.5, 0.25, 0.5]
    assert pipeline.fit_transform(LOANS).shape == (10, 8)


@given(st.integers(0, 1000), st.sampled_from(["score", "grade"]))
def test_a_weight_is_a_repeated_row_in_any_order(seed, feature):
    loans = book(200, seed)
    weight = np.random.default_rng(seed).integers(0, 4, len(loans))
    predictor = OverduePredictor(feature, "target", method="tree")
    weighted = predictor.fit(loans, sample_weight=weight).predict(loans)
    repeated = loans.loc[loans.index.repeat(weight)].sample(frac=1, random_state=seed)
    assert_series_equal(predictor.fit(repeated).predict(loans), weighted)


@pytest.mark.parametrize("missing_separate", [True, False])
@pytest.mark.parametrize("feature", ["score", "grade"])
def test_its_own_report_loads_and_predicts_the_same(feature, missing_separate, tmp_path):
    loans = book()
    levels = ["a, b", 'say "c"', "Total", "missing", "Missing", None]
    loans["grade"] = np.array(levels, dtype=object)[loans["grade"].cat.codes]
    predictor = OverduePredictor(
        feature,
        overdue="MOB1",
        dpds=[7, 30],
        rules=levels[:-1] if feature == "grade" else None,
        special_values=[500],
        missing_separate=missing_separate,
    ).fit(loans)
    predictor.get_report().to_csv(tmp_path / "bins.csv", index=False)
    loaded = OverduePredictor(feature).fit(pd.read_csv(tmp_path / "bins.csv"))
    assert_frame_equal(loaded.transform(loans), predictor.transform(loans))
    assert_frame_equal(loaded.get_report(), predictor.get_report())
