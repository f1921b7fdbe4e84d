import dagster as dg
import pytest

from credit_assets.assets import runs, sensor
from credit_assets.assets.graph import build_definitions
from credit_assets.assets.partitions import range_tags
from credit_assets.project.folder import Project
from credit_assets_tests.assets.changes import add_march_correction


class Daemon:
    """Ticks the sensor and carries out its requests, as the real one does."""

    def __init__(self, folder):
        self.definitions = build_definitions(Project.load(folder))
        self.instance, self.cursor = dg.DagsterInstance.ephemeral(), None

    def tick(self):
        context = dg.build_sensor_context(self.instance, self.cursor, definitions=self.definitions)
        result = self.definitions.resolve_sensor_def("inbox_sensor").evaluate_tick(context)
        self.cursor = result.cursor
        return result.run_requests or result.skip_message

    def execute(self, request):
        return self.definitions.resolve_job_def(request.job_name).execute_in_process(
            instance=self.instance,
            tags=request.tags,
            asset_selection=request.asset_selection,
            raise_on_error=False,
        )

    def add_started_run(self):
        job = self.definitions.resolve_job_def("read_inbox")
        return self.instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED).run_id


@pytest.fixture
def daemon(trained, monkeypatch):
    monkeypatch.setattr(sensor, "QUIET_SECONDS", 0)
    return Daemon(trained)


def test_it_waits_then_parses_then_refreshes_the_touched_vintage(daemon, trained, monkeypatch):
    add_march_correction(trained)
    with monkeypatch.context() as patch:
        patch.setattr(sensor, "QUIET_SECONDS", 3600)
        assert "stopped growing" in daemon.tick()
    (request,) = daemon.tick()
    assert request.job_name == "read_inbox"
    assert daemon.execute(request).success
    (request,) = daemon.tick()
    assert range_tags("2024-03-01", "2024-03-01").items() <= request.tags.items()
    assert daemon.execute(request).success
    assert daemon.tick() == "Everything is up to date."


def test_a_mistake_is_shown_and_waits_for_its_mend(daemon, trained, monkeypatch):
    monkeypatch.setattr(sensor, "FIRST_RETRY_SECONDS", 0)
    wrong = trained / "inbox" / "applications-wrong.csv"
    wrong.write_text("id,day\nA1,2024-01-01\n")
    assert not daemon.execute(*daemon.tick()).success
    assert "applications-wrong.csv" in daemon.tick()
    wrong.unlink()
    assert daemon.execute(*daemon.tick()).success


def test_a_damaged_table_is_named_and_holds_back_new_files_until_it_goes(daemon, trained):
    damaged = trained / "warehouse" / "scores" / "2024-01-01.parquet"
    damaged.write_bytes(b"damaged")
    add_march_correction(trained)
    assert f"{damaged} is damaged" in daemon.tick()
    damaged.unlink()
    assert [request.job_name for request in daemon.tick()] == ["read_inbox"]


@pytest.mark.parametrize(("pause", "again"), [(0, True), (3600, False)])
def test_a_run_that_was_lost_is_asked_for_again_after_a_pause(daemon, monkeypatch, pause, again):
    monkeypatch.setattr(sensor, "FIRST_RETRY_SECONDS", pause)
    first = daemon.tick()
    assert (daemon.tick() == first) is again


def test_a_killed_run_is_failed_but_a_silent_live_one_is_not(daemon, trained, monkeypatch):
    killed, alive = daemon.add_started_run(), daemon.add_started_run()
    monkeypatch.setitem(runs._LONGEST_SILENCE, dg.DagsterRunStatus.STARTED, -1e6)
    with runs.hold_project(trained, alive, print):
        daemon.tick()
    statuses = [daemon.instance.get_run_by_id(run).status.name for run in (killed, alive)]
    assert statuses == ["FAILURE", "STARTED"]
