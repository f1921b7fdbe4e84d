"""`credit-assets ui` left running: the real daemon's sensor, schedules, queue and backfills."""

import shutil
import socket

import pytest

from credit_assets.assets.partitions import range_tags
from credit_assets_tests.assets.changes import add_march_correction
from credit_assets_tests.lenders import (
    assert_same_tables,
    cli,
    model_id,
    model_log,
    stored_files,
    table,
    write_lender,
    write_settings,
)
from credit_assets_tests.system.processes import (
    COMMAND,
    PATIENCE,
    kill,
    project_ui,
    started,
    succeed,
    wait_for,
)

pytestmark = pytest.mark.system

TAKEN_IN = ["approved_applications", "scores", "overdue_predictions", "vintage_forecast"]


def test_a_dropped_file_ends_as_predictions_for_its_vintage_alone(trained, finished, tmp_path):
    by_hand = shutil.copytree(trained, tmp_path / "by hand")
    add_march_correction(by_hand)
    assert cli("refresh", by_hand) == cli("refresh", trained) == 0
    before = stored_files(trained)

    with project_ui(trained) as ui:

        def comes_to_rest_after(count):
            wait_for(lambda: len(ui.runs(sensor_name="inbox_sensor")) >= count, "the runs")
            ui.wait_until_up_to_date()
            return [(run["jobName"], run["status"]) for run in ui.runs(sensor_name="inbox_sensor")]

        assert ui.stale() == set()
        add_march_correction(trained)
        assert comes_to_rest_after(2) == [("read_inbox", "SUCCESS"), ("refresh", "SUCCESS")]
        assert_same_tables(trained, by_hand, TAKEN_IN)
        rewritten = {name for name, _ in stored_files(trained).items() - before.items()}
        assert {name.split("/")[-1][:7] for name in rewritten if "/2024" in name} == {"2024-03"}
        assert ui.stale() == {"sample_assignment", "overdue_table", "saved_model"}

        (trained / "inbox" / "applications-fixed.csv").unlink()
        assert len(comes_to_rest_after(4)) == 4
        assert_same_tables(trained, finished)
        assert ui.stale() == set()

        ui.process.terminate()
        assert ui.process.wait(PATIENCE) == 0
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", ui.port)) != 0


def test_changed_settings_are_reloaded_and_both_schedules_tick(trained, finished):
    with project_ui(trained) as ui:
        write_settings(trained, scorecard={"pdo": 40})
        wait_for(lambda: "scorecard" in ui.stale(), "the new code version")
        every_minute = {"refresh": "* * * * *", "retrain": "* * * * *"}
        write_settings(trained, scorecard={"pdo": 40}, schedules=every_minute)
        for schedule in ("refresh_schedule", "retrain_schedule"):
            runs = wait_for(lambda name=schedule: ui.runs(schedule_name=name), schedule)
            assert ui.outcome(runs[0]["id"]) == "SUCCESS"
    challenger = model_log(trained, "trainings")[-1]["model_id"]
    assert model_id(trained) == model_id(finished) != challenger
    assert challenger in (trained / "reports" / "report.html").read_text(encoding="utf-8")


def test_the_command_line_and_the_ui_take_turns_even_after_a_kill(trained, finished):
    every_month = range_tags("2024-01-01", "2024-06-01")
    with project_ui(trained) as ui:
        log = trained.with_suffix(".log")
        with started(COMMAND, "run", trained, log=log) as process:
            wait_for(lambda: "Building" in log.read_text(), "the run to begin", pause=0.01)
            kill(process)
        queued = ui.launch("run_all", every_month)
        wait_for(lambda: ui.status(queued) != "QUEUED", "the killed run to leave the queue")
        succeed(COMMAND, "run", trained)
        assert ui.outcome(queued) == "SUCCESS"
        statuses = [run["status"] for run in ui.runs() if run["jobName"] == "run_all"]
        assert statuses == ["SUCCESS", "FAILURE", "SUCCESS", "SUCCESS"]
    assert_same_tables(trained, finished)
    assert len(model_log(trained, "promotions")) == 1


def test_backfills_of_empty_months_and_of_seeds_equal_the_command_line(tmp_path):
    settings = {"vintages": {"first": "2023-12", "last": "2024-08"}, "seed_scan": {"count": 4}}
    folder = write_lender(tmp_path / "project", **settings)
    assert cli("run", folder) == 0
    by_hand = shutil.copytree(folder, tmp_path / "by hand")
    assert cli("scan", by_hand) == 0

    with project_ui(folder) as ui:
        months = ["2023-12-01", "2024-01-01", "2024-07-01", "2024-08-01"]
        by_month = ui.backfill(job="refresh", partitionNames=months)
        in_one_run = ui.backfill(["seed_scan"], partitionNames=["3000", "3001"])
        for seed in ("3002", "3003"):
            assert ui.outcome(ui.launch("scan", {"dagster/partition": seed})) == "SUCCESS"
        for backfill in (by_month, in_one_run):
            ui.wait_for_backfill(backfill)
        assert len(ui.runs(backfill=in_one_run)) == 1
        assert ui.outcome(ui.launch("scan", range_tags(3000, 3003))) == "SUCCESS"
        events = ui.ask(
            """{ assetNodeOrError(assetKey: {path: ["seed_scan"]}) { ... on AssetNode {
                assetMaterializations { partition metadataEntries {
                    label ... on FloatMetadataEntry { floatValue } } } } } }"""
        )["assetMaterializations"]
    shown = {
        (int(event["partition"]), entry["floatValue"])
        for event in events
        for entry in event["metadataEntries"]
        if entry["label"] == "auc_oos"
    }
    expected = table(by_hand, "seed_scan").query("sample == 'oos'")
    assert shown == set(zip(expected.seed, expected.auc, strict=True))
    assert_same_tables(folder, by_hand, [*TAKEN_IN, "seed_scan", "seed_summary"])
    assert len(model_log(folder, "trainings")) == 1
