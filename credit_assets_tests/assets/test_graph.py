"""The Dagster side as the UI and the daemon use it: jobs launched one by one, not by a command."""

import shutil

import dagster as dg
import pandas as pd
import pytest

from credit_assets.assets import project_definitions
from credit_assets.assets.instance import dagster_home
from credit_assets.assets.partitions import range_tags
from credit_assets.errors import InputError
from credit_assets.project.folder import Project
from credit_assets.warehouse.table import Table
from credit_assets_tests.assets.changes import add_march_correction
from credit_assets_tests.lenders import (
    applications,
    assert_same_tables,
    cli,
    model_id,
    model_log,
    table,
    write_lender,
    write_settings,
)

pytestmark = pytest.mark.slow


def definitions(folder):
    return project_definitions(folder)


def execute(folder, job, tags=None, assets=None):
    job = definitions(folder).resolve_job_def(job)
    return job.execute_in_process(tags=tags, asset_selection=assets)


def built(result):
    return {event.asset_key.path[0] for event in result.get_asset_materialization_events()}


def test_the_clones_definitions_load():
    from credit_assets.definitions import defs

    dg.Definitions.validate_loadable(defs)
    specs = {spec.key.path[0]: spec for spec in defs.resolve_all_asset_specs()}
    assert all(spec.description and spec.code_version for spec in specs.values())
    assert {name for name, spec in specs.items() if spec.partitions_def} == {
        *("raw_applications", "approved_applications", "rejected_applications"),
        "raw_performance",
        *("scores", "score_history", "overdue_predictions", "seed_scan"),
    }
    assert dg.AssetKey("raw_performance") in {dep.asset_key for dep in specs["loan_outcomes"].deps}
    refreshed = defs.resolve_job_def("refresh").asset_layer.executable_asset_keys
    assert not any(specs[key.path[0]].group_name == "training" for key in refreshed)


def test_partitions_match_the_vintages_even_when_the_last_lies_ahead(tmp_path):
    write_lender(tmp_path, vintages={"first": "2024-01", "last": "2060-02"})
    keys = definitions(tmp_path).resolve_assets_def("scores").partitions_def.get_partition_keys()
    assert (keys[0], keys[-1], len(keys)) == ("2024-01-01", "2060-02-01", 36 * 12 + 2)


def test_a_setting_moves_the_code_version_of_the_assets_that_read_it(tmp_path):
    def versions():
        specs = definitions(tmp_path).resolve_all_asset_specs()
        return {spec.key.path[0]: spec.code_version for spec in specs}

    write_lender(tmp_path)
    before = versions()
    write_settings(tmp_path, split={"seed": 1})
    assert {name for name, _ in versions().items() - before.items()} == {
        *("sample_assignment", "scorecard", "saved_model", "score_stability", "report"),
        *("gate", "model_comparison"),
        *("seed_scan", "seed_summary", "inference_comparison", "label_coverage"),
    }


def test_a_command_line_run_shows_on_the_instance_that_the_ui_opens(finished):
    with dg.DagsterInstance.from_config(str(dagster_home(Project.load(finished)))) as instance:
        assert not instance.telemetry_enabled
        assert len(instance.get_materialized_partitions(dg.AssetKey("scores"))) == 6
        event = instance.get_latest_materialization_event(dg.AssetKey("scorecard"))
        metadata = event.asset_materialization.metadata
        assert metadata["dagster/row_count"].value == len(table(finished, "scorecard"))
        check = dg.AssetCheckKey(dg.AssetKey("approved_applications"), "validation_is_current")
        record = instance.get_latest_asset_check_evaluation_record(check)
        assert record.event.dagster_event.event_specific_data.passed


def test_the_io_manager_loads_a_partition(finished):
    march = definitions(finished).load_asset_value("scores", partition_key="2024-03-01")
    assert len(march) == (applications().day == "2024-03-15").sum()


def test_training_refuses_while_a_vintage_is_not_taken_in(trained):
    add_march_correction(trained)
    with pytest.raises(InputError, match="approved_applications 2024-03"):
        execute(trained, "retrain", assets=[dg.AssetKey("sample_assignment")])


@pytest.mark.parametrize("tags", [None, {"dagster/partition": "2024-06-01"}])
def test_a_retrain_just_after_a_file_lands_takes_it_in_first(trained, finished, tmp_path, tags):
    add_march_correction(trained)
    by_hand = shutil.copytree(trained, tmp_path / "by hand")
    assert cli("run", by_hand) == 0
    events = execute(trained, "retrain", tags).get_asset_materialization_events()
    assert model_log(trained, "trainings")[-1]["model_id"] == model_id(by_hand) != model_id(trained)
    assert ("scores", "2024-03-01") in {(e.asset_key.path[0], e.partition) for e in events}


def test_only_the_promotion_stage_promotes(trained, finished):
    write_settings(trained, scorecard={"pdo": 40})
    execute(trained, "retrain")
    execute(trained, "run_all", assets=[dg.AssetKey("model_in_force")])
    assert model_id(trained) == model_id(finished)


def test_dagster_shows_just_the_seeds_that_the_warehouse_holds(trained):
    instance, key = dg.DagsterInstance.ephemeral(), dg.AssetKey("seed_scan")

    def scan(tags):
        definitions(trained).resolve_job_def("scan").execute_in_process(
            instance=instance, tags=tags
        )
        return instance.get_materialized_partitions(key), set(table(trained, "seed_scan").seed)

    assert scan(range_tags(3000, 3002)) == ({"3000", "3001", "3002"}, {3000, 3001, 3002})
    write_settings(trained, scorecard={"max_bins": 3})
    assert scan({"dagster/partition": "3001"}) == ({"3001"}, {3001})


def test_a_company_mounts_the_assets_beside_its_own(trained):
    @dg.asset
    def mean_points(scores: pd.DataFrame) -> float:
        return scores["points"].mean()

    @dg.asset
    def rows_scored(scores: Table, mean_points: float) -> int:
        return len(scores.arrow(["points"]))

    theirs = dg.Definitions(
        assets=[mean_points, rows_scored],
        jobs=[dg.define_asset_job("theirs", [mean_points, rows_scored])],
        resources={"io_manager": dg.mem_io_manager, "project": "their own"},
        executor=dg.multiprocess_executor,
    )
    merged = dg.Definitions.merge(theirs, project_definitions(trained))
    dg.Definitions.validate_loadable(merged)
    result = merged.resolve_job_def("theirs").execute_in_process()
    assert result.output_for_node("mean_points") == table(trained, "scores").points.mean()
    assert result.output_for_node("rows_scored") == 3000


def test_backfills_in_pieces_then_training_equal_the_command_line(finished, tmp_path):
    folder = write_lender(tmp_path)
    first = execute(folder, "refresh", range_tags("2024-04-01", "2024-06-01"))
    assert "approved_applications" in built(first)
    assert not {"loan_outcomes", "scores"} & built(first)
    execute(folder, "refresh", range_tags("2024-01-01", "2024-03-01"))
    execute(folder, "retrain")
    execute(folder, "refresh", range_tags("2024-01-01", "2024-06-01"))
    assert_same_tables(folder, finished)


def test_retraining_makes_a_challenger_until_it_is_promoted(trained, finished):
    add_march_correction(trained)
    assert cli("refresh", trained) == 0
    execute(trained, "retrain")
    challenger = model_log(trained, "trainings")[-1]["model_id"]
    assert model_id(trained) == model_id(finished) != challenger
    assert challenger in (trained / "reports" / "report.html").read_text(encoding="utf-8")
    assert cli("promote", trained, challenger) == 0
    assert set(table(trained, "scores").model_id) == {challenger}


@pytest.mark.parametrize("job", ["refresh", "retrain"])
def test_a_schedules_tick_asks_for_a_run_that_succeeds(trained, job):
    schedule = definitions(trained).resolve_schedule_def(f"{job}_schedule")
    (request,) = schedule.evaluate_tick(dg.build_schedule_context()).run_requests
    assert "report" in built(execute(trained, schedule.job_name, request.tags))


def test_a_bad_cron_is_named(tmp_path, capsys):
    assert cli("run", write_lender(tmp_path, schedules={"refresh": "daily at six"})) == 2
    assert "schedules.refresh" in capsys.readouterr().err
