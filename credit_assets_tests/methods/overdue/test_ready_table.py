import io

import numpy as np
import pandas as pd
import pytest

from credit_assets import InputError, OverduePredictor, Scorecard, bin_table
from credit_assets_tests.methods.overdue.test_predictor import book

NAN = np.nan

# The leading columns of tables that hscredit 0.1.2 wrote.
ONE_HEADER = """\
指标名称,指标含义,分箱,分箱标签,样本总数,好样本数,坏样本数,样本占比,坏样本率
score,score,0,"[-inf, 400)",333,127,206,0.1665,0.618619
score,score,1,"[400, 500)",674,519,155,0.337,0.22997
score,score,2,"[500, 600)",642,585,57,0.321,0.088785
score,score,3,"[600, +inf)",300,295,5,0.15,0.016667
score,score,-1,missing,51,44,7,0.0255,0.137255
score,score,0,合计,2000,1570,430,1.0,0.215
"""


def typed(bins, rates, **columns):
    return pd.DataFrame({"bin": bins, "bad_rate": rates} | columns)


def predict(table, values, **parameters):
    return OverduePredictor("score", **parameters).fit(table).predict(values).to_numpy().tolist()


def test_each_bracket_is_honoured_and_a_gap_gets_the_overall_rate():
    table = typed(
        ["(-inf, 400]", "(400, 500)", "[600，+∞）", "missing", "-1"],
        [0.4, "20%", 0.1, 0.3, 0.5],
        rows=[1, 1, 6, 1, 1],
    )
    predictor = OverduePredictor("score").fit(table)
    added = predictor.transform([400, np.nextafter(400, 500), 500, 600, NAN, -1, np.inf])
    assert added["score_base_rate"].tolist() == pytest.approx([0.4, 0.2, 0.2, 0.1, 0.3, 0.5, 0.1])
    assert added["score_uncovered"].tolist() == [False, False, True, False, False, False, False]


def test_headers_can_be_named_and_intervals_be_pandas_own():
    table = pd.DataFrame({"score": pd.interval_range(0, 2), "p": [0.2, 0.1]})
    assert predict(table, [1, 2], bin_label_col="score", bad_rate_col="p") == [0.2, 0.1]
    table = table.rename(columns={"score": "label"})
    assert predict(table, [1, 2], bin_label_col="label", bad_rate_col="p") == [0.2, 0.1]


def test_levels_may_be_listed_with_commas():
    table = typed(["a,b", "c, d", "1", NAN], [0.1, 0.2, 0.3, 0.4])
    assert predict(table, ["b", "c, d", "d", 1, None, "z"]) == [0.1, 0.2, 0.2, 0.3, 0.4, 0.25]


def test_a_bin_that_held_no_loan_does_not_predict_zero():
    table = typed(["[0, 1)", "[1, 2)", "[2, 3)"], [0.2, 0, NAN], rows=[10, 0, 0])
    assert predict(table, [0, 1, 2]) == [0.2, 0.2, 0.2]


def test_a_bin_named_special_needs_its_values():
    table = typed(["[-inf, inf)", "special"], [0.1, 0.3])
    assert predict(table, [-1, -2, 0], special_values=[-1, -2]) == [0.3, 0.3, 0.1]
    with pytest.raises(InputError, match="special_values="):
        predict(table, [0])


def test_hscredit_s_table_with_one_header_row():
    table = pd.read_csv(io.StringIO(ONE_HEADER))
    assert predict(table, [399, 400, 600, NAN]) == [0.618619, 0.22997, 0.016667, 0.137255]
    assert predict(table.drop(index=4), [NAN]) == [0.215]


def test_hscredit_s_table_with_two_header_rows():
    table = pd.DataFrame(
        {
            ("分箱详情", "分箱标签"): ["[-inf, 400)", "[400, +inf)", "合计"],
            ("分箱详情", "样本占比"): [0.25, 0.75, 1],
            ("MOB1_7+", "样本总数"): [10, 30, 40],
            ("MOB1_7+", "坏样本率"): [0.5, 0.1, 0.2],
            ("MOB1_30+", "样本总数"): [10, 0, 10],
            ("MOB1_30+", "坏样本率"): [0.3, 0, 0.3],
        }
    )
    saved = pd.read_csv(io.StringIO(table.to_csv()), header=[0, 1])
    for given in (table, saved):
        predicted = OverduePredictor("score").fit(given).predict([0, 400])
        assert predicted.to_dict("list") == {"MOB1_7+": [0.5, 0.1], "MOB1_30+": [0.3, 0.3]}


def test_labels_side_by_side_under_one_header_row():
    table = pd.DataFrame({"bin": ["a", "b"], "m3_bad_rate": [0.1, 0.2], "m6_bad_rate": [0.3, 0.4]})
    predicted = OverduePredictor("score").fit(table).predict(["b"])
    assert predicted.to_dict("list") == {"m3": [0.2], "m6": [0.4]}


def test_bin_table_s_output_loads_with_all_its_labels():
    loans = book().assign(late=lambda loans: (loans["MOB1"] > 0) * 1)
    table = bin_table(loans, "score", ["target", "late"], bins=[450])
    expected = loans.query("score < 450")[["target", "late"]].mean().to_dict()
    assert OverduePredictor("score").fit(table).predict([0]).iloc[0].to_dict() == expected


def test_a_scorecard_s_table_gives_the_rates_of_one_feature():
    loans = book().assign(other=lambda loans: loans["MOB1"] % 3)
    card = Scorecard(cuts={"score": [450]}, keep=["score", "other"])
    table = card.fit(loans[["score", "other"]], loans["target"]).table_
    assert predict(table, [0]) == [pytest.approx(loans.query("score < 450")["target"].mean())]


@pytest.mark.parametrize(
    ("rates", "overall", "adjusted"),
    [
        ([0.1, 0.2], 0.35, [0.2, 0.4]),
        # A factor of 2 would do without the cap; with it, 0.25 + 0.75 · 0.1f = 0.55 at f = 4.
        ([0.8, 0.1], 0.55, [1, 0.4]),
        ([0, 0], 0, [0, 0]),
    ],
)
def test_the_auto_coefficient_meets_the_overall_rate(rates, overall, adjusted):
    table = typed(["a", "b", "Total"], [*rates, overall], share=["25%", "75%", ""])
    predicted = predict(table, ["a", "b", "z"], coefficients="auto")
    assert predicted == pytest.approx([*adjusted, overall])


@pytest.mark.parametrize(
    ("table", "parameters", "message"),
    [
        (typed(["(0, 5]", "[5, 9)"], [0.1, 0.2]), {}, "overlap"),
        (typed(["(0, 9)", "(2, 3)"], [0.1, 0.2]), {}, "overlap"),
        (typed(["(0, 5]", "(0, 5]"], [0.1, 0.2]), {}, "twice"),
        (typed(["(0, 5]", "missing", "缺失值"], [0.1, 0.2, 0.3]), {}, "overlap"),
        (typed(["a, b", "b"], [0.1, 0.2]), {}, "two groups"),
        (typed(["(5, 0]"], [0.1]), {}, "holds no number"),
        (typed(["(0, 5]", "(5; 9]"], [0.1, 0.2]), {}, r"'\(5; 9]' is not an interval"),
        (typed(["a"], [12]), {}, r"in \[0, 1\]"),
        (typed(["a"], [-0.1]), {}, r"in \[0, 1\]"),
        (typed(["a"], ["high"]), {}, "has high under 'bad_rate'"),
        (typed(["a"], [NAN]), {}, "nothing to learn"),
        (typed([], []), {}, "nothing to learn"),
        (typed(["a"], [0.1]), {"bad_rate_col": "p"}, "no rates in a column 'p'"),
        (typed(["a"], [0.1]), {"bin_label_col": "band"}, "bin_label_col="),
        (typed(["a", "b"], [0.1, 0.2]), {"coefficients": "auto"}, "needs each bin's share"),
        (
            typed(["a", "b", "Total"], [0, 1, 0.9], rows=[1, 1, 2]),
            {"coefficients": "auto"},
            "lifts",
        ),
    ],
)
def test_a_faulty_table_is_refused(table, parameters, message):
    with pytest.raises(InputError, match=message):
        OverduePredictor("score", **parameters).fit(table)
