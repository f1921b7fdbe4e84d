import shutil

import pandas as pd

from credit_assets.pipeline.seeds import summarise_seeds
from credit_assets.reports.summary import comparison_text, seed_text, summary_text
from credit_assets.warehouse.table import Staged
from credit_assets_tests.lenders import query, table
from credit_assets_tests.reports.conftest import warehouse_of


def assert_one_screen(text):
    assert len(text.splitlines()) <= 40
    assert max(len(line) for line in text.splitlines() if "/" not in line) <= 100


def test_the_summary_gives_rows_rates_ranking_forecasts_and_outputs(lender):
    text = summary_text(warehouse_of(lender))
    assert_one_screen(text)
    rates = query(
        lender,
        "SELECT weighted_avg(bad, weight * (NOT inferred)::int) AS observed, "
        "weighted_avg(bad, weight) AS everyone FROM training_set",
    ).iloc[0]
    latest = table(lender, "vintage_forecast").query("label == 'mob12_dpd90' & basis == 'count'")
    expected = [
        f"{len(table(lender, 'rejected_applications')):,} rejected",
        f"{rates.observed:.1%} observed",
        f"{rates.everyone:.1%} with rejects inferred",
        f"{latest.forecast.iloc[-1]:.2%}",
        "reports/report.html",
    ]
    for row in table(lender, "model_metrics").query("population == 'observed'").itertuples():
        expected += [f"{row.auc:.3f}", f"{row.ks:.3f}"]
    assert [part for part in expected if part not in text] == []


def test_notices_that_overflow_the_screen_are_counted(trained):
    files = warehouse_of(trained)["inbox_files"]
    warnings = [f"Warning {number}." for number in range(50)]
    said = {"warnings": warnings, "messages": ["b.csv supersedes a.csv."]}
    files.write(Staged(files.frame(), files.notes() | said))
    sent = warehouse_of(trained)["notifications"]
    sent.write(Staged(sent.frame(), {"warnings": ["The webhook failed."]}))
    text = summary_text(warehouse_of(trained))
    assert_one_screen(text)
    assert "Attention  The webhook failed." in text
    assert "Warning 0." in text
    assert text.count("b.csv supersedes a.csv.") == 1
    assert "more, at the top of the report" in text


def test_without_a_model_it_says_what_was_skipped(trained):
    shutil.rmtree(trained / "models")
    text = summary_text(warehouse_of(trained))
    assert "3,001 lines in 1 file" in text
    assert "Training, predictions and reports" in text
    assert "report.html" not in text


def test_seed_text_places_the_configured_seed(finished):
    scans = pd.DataFrame({"seed": [3000, 3001], "sample": "oos", "auc": [0.7, 0.8], "ks": 0.4})
    scans = scans.assign(rows=100, bad_rate=0.1, lift=2.0, psi=0.0)
    text = seed_text(summarise_seeds(scans, warehouse_of(finished).project.settings))
    assert "AUC oos 0.750 0.071 0.700 0.800 0.700 25" in " ".join(text.split())
    assert "2 of 3 seeds are done" in text


def test_comparison_text_lists_each_method():
    rows = pd.DataFrame({"method": ["none", "auto"], "gap_recovered": [None, 0.5], "auc": 0.7})
    text = " ".join(comparison_text(Staged(rows, {"configured": "auto"})).split())
    assert "none – 0.700 auto 50.0% 0.700" in text


def test_missing_performance_files_are_named_as_the_cause_of_what_is_skipped(finished, lender):
    said = "There are no performance files, so vintage curves"
    assert said in summary_text(warehouse_of(finished))
    assert said not in summary_text(warehouse_of(lender))
