import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from credit_assets import OverduePredictor, overdue_prediction_report
from credit_assets_tests.methods.overdue.test_predictor import LOANS
from credit_assets_tests.methods.test_workbook import cells

NEW = pd.DataFrame({"score": [100, 500, 600, np.nan], "amount": [700, 100, 100, 100]})
OPTIONS = {"target": "target", "rules": [400], "amount": "amount"}


def test_without_rows_to_predict_it_is_the_predictor_s_report():
    expected = OverduePredictor("score", **OPTIONS).fit(LOANS).get_report()
    assert_frame_equal(overdue_prediction_report(LOANS, "score", **OPTIONS), expected)


def test_the_total_row_sums_up_the_prediction():
    report = overdue_prediction_report(LOANS[:8], "score", NEW, coefficients=2, **OPTIONS)
    assert report.filter(regex="^bin|^new_").to_dict("list") == {
        "bin": ["[-inf, 400)", "[400, inf)", "(no bin)", "Total"],
        "new_rows": [1, 2, 1, 4],
        "new_uncovered": [0, 0, 1, 1],
        "new_bads": [1, 1, 0.75, 2.75],
        "new_share": [0.25, 0.5, 0.25, 1],
        "new_rate": [1, 0.5, 0.75, 2.75 / 4],
    }
    assert OverduePredictor("score").fit(report).predict(NEW).tolist() == [0.5, 0.25, 0.25, 0.375]


def test_by_amount_the_prediction_weighs_the_new_amounts():
    report = overdue_prediction_report(LOANS, "score", NEW, metric="amount", **OPTIONS)
    assert report["new_rate"].iloc[-1] == pytest.approx((700 * 0.6 + 200 * 0.1 + 100 * 1) / 1000)


def test_the_workbook_holds_the_summary_and_both_reports_with_text_as_text(tmp_path):
    loans = LOANS.assign(score=["=1+1"] * 4 + ["<b>逾期</b>"] * 6)
    path = tmp_path / "report.xlsx"
    overdue_prediction_report(loans, "score", loans[:4], path, **OPTIONS | {"rules": ["=1+1"]})
    summary = dict(zip(*cells(path, "Summary")[2:], strict=True))
    assert (summary["base_rate"], summary["new_rows"], summary["new_rate"]) == (0.4, 4, 0.5)
    assert [row[1] for row in cells(path, "Bins")[3:]] == ["=1+1", "<b>逾期</b>", "Total"]
    assert cells(path, "Bins by amount")[3][:4] == ["target", "=1+1", 4, 1000]
