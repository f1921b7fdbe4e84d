import dagster as dg
import pytest
import time_machine

from credit_assets.assets import project_definitions, runs, sensor
from credit_assets.assets.partitions import range_tags
from credit_assets_tests.assets.changes import add_march_correction
from credit_assets_tests.lenders import applications, model_id, run_lender, table, write_settings


class Daemon:
    """Ticks the sensor and carries out its requests, as the real one does."""

    def __init__(self, folder):
        self.definitions = project_definitions(folder)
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

    def settle(self):
        """Tick until there is nothing to launch, and return why."""
        for _ in range(6):
            if isinstance(requests := self.tick(), str):
                return requests
            for request in requests:
                self.execute(request)
        raise AssertionError("the sensor never came to rest")

    def red(self):
        """The assets whose latest run failed."""
        entries = [record.asset_entry for record in self.instance.get_asset_records()]
        runs = {e.asset_key.path[0]: self.instance.get_run_by_id(e.last_run_id) for e in entries}
        return {name for name, run in runs.items() if run.status.name == "FAILURE"}

    def add_started_run(self, job=None):
        job = job or self.definitions.resolve_job_def("read_inbox")
        started = dg.DagsterRunStatus.STARTED
        return self.instance.create_run_for_job(job, status=started, tags=job.tags).run_id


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
def test_a_run_that_was_lost_is_asked_for_again_after_a_pause(
    daemon, trained, monkeypatch, pause, again
):
    monkeypatch.setattr(sensor, "FIRST_RETRY_SECONDS", pause)
    add_march_correction(trained)
    first = daemon.tick()
    assert (daemon.tick() == first) is again


def test_a_killed_run_is_failed_but_a_silent_live_one_is_not(daemon, trained, monkeypatch):
    killed, alive = daemon.add_started_run(), daemon.add_started_run()
    monkeypatch.setitem(runs._LONGEST_SILENCE, dg.DagsterRunStatus.STARTED, -1e6)
    with runs.hold_project(trained, alive, print):
        daemon.tick()
    statuses = [daemon.instance.get_run_by_id(run).status.name for run in (killed, alive)]
    assert statuses == ["FAILURE", "STARTED"]


def test_another_jobs_quiet_run_is_left_alone(daemon, monkeypatch):
    unrelated = daemon.add_started_run(dg.GraphDefinition("refresh").to_job())
    monkeypatch.setitem(runs._LONGEST_SILENCE, dg.DagsterRunStatus.STARTED, -1e6)
    assert daemon.settle() == "Everything is up to date."
    assert daemon.instance.get_run_by_id(unrelated).status.name == "STARTED"


@pytest.mark.parametrize("mistake", ["file", "setting"])
def test_no_asset_stays_red_once_a_mistake_is_taken_back(daemon, trained, mistake):
    assert daemon.settle() == "Everything is up to date."
    wrong = trained / "inbox" / "applications-wrong.csv"
    if mistake == "file":
        wrong.write_text("id,day\nA1,2024-01-01\n")
    else:
        write_settings(trained, features={"bureau": "number", "nowhere": "number"})
    scheduled = dg.RunRequest(job_name="refresh", tags=range_tags("2024-01-01", "2024-06-01"))
    assert not daemon.execute(scheduled).success
    assert {"inbox_files", "scores", "report"} <= daemon.red()
    wrong.unlink(missing_ok=True)
    write_settings(trained)
    assert daemon.settle() == "Everything is up to date."
    assert daemon.red() == set()


def test_a_failed_retrain_is_not_called_up_to_date(daemon, trained):
    write_settings(trained, split={"oot_vintages": 5})
    assert not daemon.execute(dg.RunRequest(job_name="retrain")).success
    write_settings(trained)
    assert "sample_assignment" in daemon.settle().partition("The last attempt at")[2]


def test_a_restored_model_scores_the_month_that_waited(daemon, trained, finished):
    path = trained / "models" / model_id(trained) / "model.json"
    whole = path.read_bytes()
    path.write_bytes(whole[:-20])
    add_march_correction(trained)
    assert "model.json is damaged" in daemon.settle()
    path.write_bytes(whole)
    assert daemon.settle() == "Everything is up to date."
    assert table(trained, "scores").points.sum() < table(finished, "scores").points.sum()


def test_a_month_rolls_over_while_the_definitions_stay_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(sensor, "QUIET_SECONDS", 0)
    with time_machine.travel("2024-06-30 12:00+00:00") as clock:
        daemon = Daemon(run_lender(tmp_path, vintages={"first": "2024-01"}))
        assert daemon.settle() == "Everything is up to date."
        clock.shift(24 * 3600)
        july = applications()[:50].assign(id=lambda rows: rows.id + "J", day="2024-07-01")
        july.to_csv(tmp_path / "inbox" / "applications-july.csv", index=False)
        assert daemon.settle() == "Everything is up to date."
        schedule = daemon.definitions.resolve_schedule_def("refresh_schedule")
        (request,) = schedule.evaluate_tick(dg.build_schedule_context()).run_requests
    assert (table(tmp_path, "scores").vintage == "2024-07-01").sum() == 50
    assert range_tags("2024-01-01", "2024-07-01").items() <= request.tags.items()
