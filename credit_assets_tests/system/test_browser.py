"""A newcomer's first visit, in headless Chromium, to a project that has never been run."""

import shutil

import pytest

from credit_assets_tests.lenders import (
    RESULT_TABLES,
    applications,
    assert_same_tables,
    cli,
    write_lender,
)
from credit_assets_tests.system.browser import chromium
from credit_assets_tests.system.processes import project_ui, wait_for

pytestmark = pytest.mark.system

NAME, LEVELS = "<b>住房</b>", {"own": "<i>x</i>", "rent": "=1+1 | **y**"}
DRAWN_CHARTS = """return [...document.images].filter(
    image => image.src.startsWith('data:image/') && image.naturalWidth > 200).length"""


def test_materialize_all_then_look_at_checks_charts_and_tables(tmp_path):
    rows = applications().replace({"housing": LEVELS}).rename(columns={"housing": NAME})
    features = {"bureau": "number", NAME: "category"}
    folder = write_lender(tmp_path / "project", rows, features=features)
    by_hand = shutil.copytree(folder, tmp_path / "by hand")

    with project_ui(folder) as ui, chromium(ui.url) as page:
        page.open("/asset-groups")
        page.wait_for_text("Global asset lineage", "intake", "training", "predicting")
        page.click("Materialize all")
        page.wait_for_text("Partition selection")
        page.click("All")
        page.click("Launch backfill")
        (backfill,) = wait_for(ui.backfills, "the backfill to be launched")
        assert cli("run", by_hand) == cli("scan", by_hand) == 0
        ui.wait_for_backfill(backfill)
        ui.wait_until_up_to_date()
        assert ui.stale() == set()

        page.open("/assets/model_metrics?view=checks")
        page.wait_for_text("auc_holds_out_of_time", "discriminates", "Succeeded")
        page.open("/assets/vintage_forecast")
        page.wait_for_text("Row count", "90% interval", "Bad rate by vintage")
        page.click("[Show Markdown]")
        wait_for(lambda: page.driver.execute_script(DRAWN_CHARTS), "the forecast chart", 180)
        page.open("/assets/scores")
        page.wait_for_text("Rows by vintage", "3,000")
        page.open("/assets/scorecard")
        page.wait_for_text("Timestamp")
        if "[Show Markdown]" in page.text():  # the UI folds a long table away
            page.click("[Show Markdown]")
        page.wait_for_text(NAME, *LEVELS.values())
    assert_same_tables(folder, by_hand, [*RESULT_TABLES, "seed_scan"])
