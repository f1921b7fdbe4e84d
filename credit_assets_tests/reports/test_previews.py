from credit_assets.reports.previews import preview
from credit_assets_tests.lenders import table
from credit_assets_tests.reports.conftest import warehouse_of


def test_key_tables_have_a_preview_and_none_shows_an_applicant(lender):
    warehouse = warehouse_of(lender)
    previews = {name: preview(warehouse[name], "bad") for name in warehouse.names()}
    assert {name for name, shown in previews.items() if shown} >= {
        *("inbox_files", "sample_assignment", "training_set", "adaptation_weights", "scorecard"),
        *("overdue_table", "model_metrics", "model_in_force", "vintage_forecast"),
        *("approval_rates", "vintage_curves", "roll_rates", "score_stability"),
    }
    assert not any(previews[name] for name in ("scores", "loan_outcomes", "oot_sample"))


def test_a_small_table_shows_its_rows_unless_they_are_applicants(trained):
    warehouse, scores = warehouse_of(trained), table(trained, "scores")[:3]
    warehouse["by_month"].write(scores[["vintage"]].assign(loans=1200))
    warehouse["worst_loans"].write(scores)
    assert "| vintage | loans |" in preview(warehouse["by_month"], "bad")["Rows"]
    assert "| 1,200 |" in preview(warehouse["by_month"], "bad")["Rows"]
    assert preview(warehouse["worst_loans"], "bad") == {}
