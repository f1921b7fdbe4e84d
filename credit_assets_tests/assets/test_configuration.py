import pytest

from credit_assets.assets.configuration import instance_config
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
    [("storag: {}", "storag"), ("celery: {chunks: 2}", "celery.broker"), ("a: [", "line 1")],
)
def test_a_mistake_is_named(tmp_path, capsys, text, named):
    (write_lender(tmp_path) / "dagster.yaml").write_text(text)
    assert cli("refresh", tmp_path) == 2
    message = capsys.readouterr().err
    assert "dagster.yaml" in message
    assert named in message
