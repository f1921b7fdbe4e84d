import pytest

from credit_assets.assets.configuration import instance_config
from credit_assets.assets.instance import command_line_instance
from credit_assets.project.folder import Project
from credit_assets_tests.lenders import cli, write_lender


def test_a_projects_keys_join_the_defaults(tmp_path):
    (tmp_path / "dagster.yaml").write_text(
        "storage: {postgres: {postgres_url: 'postgresql://me@127.0.0.1/history'}}\n"
        "celery: {broker: 'redis://127.0.0.1'}"
    )
    config = instance_config(tmp_path)
    assert config["telemetry"] == {"enabled": False}
    assert "celery" not in config
    url = config["storage"]["postgres"]["postgres_url"]
    assert url == "postgresql+psycopg2://me@127.0.0.1/history"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("storag: {}", "storag"),
        ("celery: {chunks: 2}", "celery.broker"),
        ("a: [", "line 1"),
        ("{run_queue: {max_concurrent_runs: 2}, concurrency: {pools: {}}}", "run_queue"),
        ("run_queue: 3", "run_queue"),
        ("python_logs: {python_log_level: LOUD}", "LOUD"),
        ("storage: {sqlite: {base_dir: {env: NEVER_SET}}}", "NEVER_SET"),
    ],
)
def test_a_mistake_is_named(tmp_path, capsys, text, named):
    (write_lender(tmp_path) / "dagster.yaml").write_text(text)
    assert cli("refresh", tmp_path) == 2
    message = capsys.readouterr().err
    assert "dagster.yaml" in message
    assert named in message
    assert "Stack Trace" not in message


@pytest.mark.parametrize(
    ("text", "at_a_time"),
    [
        ("concurrency: {pools: {default_limit: 4}}", 1),
        ("concurrency: {runs: {max_concurrent_runs: 3}}", 3),
        ("run_queue:", 1),
        ("run_queue: {max_concurrent_runs: 3}", 3),
        ("run_queue: {tag_concurrency_limits: [{key: team, limit: 1}]}", 1),
        ("run_coordinator: {module: dagster, class: QueuedRunCoordinator}", 1),
    ],
)
def test_runs_take_turns_unless_the_project_says_otherwise(tmp_path, text, at_a_time):
    (write_lender(tmp_path) / "dagster.yaml").write_text(text)
    with command_line_instance(Project.load(tmp_path)) as instance:
        assert instance.get_concurrency_config().run_queue_config.max_concurrent_runs == at_a_time
