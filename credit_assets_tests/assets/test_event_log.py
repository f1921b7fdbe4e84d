"""The command line's event log holds what Dagster's own would."""

import dagster as dg
from dagster._core.storage.event_log import SqliteEventLogStorage

from credit_assets.assets.instance import KeptOpenEventLog
from credit_assets.assets.partitions import range_tags

KEYS = ["a", "b", "c", "d"]


@dg.asset(
    partitions_def=dg.StaticPartitionsDefinition(KEYS),
    backfill_policy=dg.BackfillPolicy.single_run(),
    check_specs=[dg.AssetCheckSpec("holds", asset="letters")],
)
def letters():
    yield dg.MaterializeResult(
        data_version=dg.DataVersion("7"), check_results=[dg.AssetCheckResult(passed=True)]
    )


def recorded(kind, folder):
    folder.mkdir()
    storage = {"module": kind.__module__, "class": kind.__name__}
    overrides = {"event_log_storage": storage | {"config": {"base_dir": str(folder / "events")}}}
    with dg.DagsterInstance.local_temp(str(folder), overrides) as instance:
        run = dg.materialize([letters], instance=instance, tags=range_tags("a", "d"))
        events = [entry.dagster_event for entry in instance.all_logs(run.run_id)]
        (record,) = instance.get_asset_records([letters.key])
        latest = record.asset_entry.last_materialization_record
        return {
            "events": [(each.event_type, each.partition) for each in events if each],
            "latest": (latest.storage_id, latest.partition_key),
            "versions": instance.event_log_storage.get_latest_tags_by_partition(
                letters.key, dg.DagsterEventType.ASSET_MATERIALIZATION, ["dagster/data_version"]
            ),
        }


def test_events_stored_in_batches_equal_those_stored_one_by_one(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DAGSTER_EVENT_BATCH_SIZE", "0")
    theirs = recorded(SqliteEventLogStorage, tmp_path / "theirs")
    monkeypatch.setenv("DAGSTER_EVENT_BATCH_SIZE", "1000")
    assert recorded(KeptOpenEventLog, tmp_path / "ours") == theirs
    assert theirs["versions"] == {key: {"dagster/data_version": "7"} for key in KEYS}
    assert "Falling back" not in capsys.readouterr().err
