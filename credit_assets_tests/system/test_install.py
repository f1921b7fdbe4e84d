"""What a new user does with the last commit: clones it, or installs it somewhere else."""

import sys
import zipfile

import pytest
import yaml

from credit_assets_tests.system.processes import (
    BIN,
    COMMAND,
    ROOT,
    project_ui,
    serving,
    succeed,
)

pytestmark = pytest.mark.system

PIP = (sys.executable, "-m", "pip")
ON_DEMAND = {"seed_scan", "seed_summary", "inference_comparison"}


@pytest.fixture
def clone(tmp_path):
    succeed("git", "clone", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


def assert_chain_is_materialized(ui):
    for name, node in ui.assets().items():
        assert node["description"] and node["groupName"], name
        if name not in ON_DEMAND:
            (latest,) = node["assetMaterializations"]
            labels = {entry["label"] for entry in latest["metadataEntries"]}
            assert {"dagster/row_count", "dagster/column_schema"} <= labels, name
            assert node["staleStatus"] == "FRESH", name


def test_a_bare_dagster_dev_loads_a_fresh_clone_and_shares_its_history(clone, tmp_path):
    with serving(BIN / "dagster", "dev", log=tmp_path / "dev.log", cwd=clone) as ui:
        config = yaml.safe_load(ui.ask("{ instance { info } }")["info"])
        assert config["telemetry"] == {"enabled": False}
        ui.wait_until_up_to_date()
        succeed(COMMAND, "run", "data", cwd=clone)
        assert_chain_is_materialized(ui)
    assert succeed("git", "status", "--short", cwd=clone).stdout == ""


def assert_installs_and_runs(requirement, tmp_path):
    place = tmp_path / "environment"
    succeed(sys.executable, "-m", "venv", "--without-pip", place)
    pins = ("--constraint", ROOT / "constraints.txt")
    succeed(*PIP, "--python", place, "install", "--no-compile", *pins, requirement, cwd=tmp_path)
    command = place / "bin" / "credit-assets"
    assert "AUC" in succeed(command, "demo", "demo", "--rows", 4000, cwd=tmp_path).stdout
    with project_ui(tmp_path / "demo", command) as ui:
        assert "roll_rates" in ui.assets()
        assert_chain_is_materialized(ui)


def test_the_wheel_holds_the_sql_models_and_no_user_data(clone, tmp_path):
    for folder in ("data/inbox", "dbt_like_sql", "credit_assets"):
        (clone / folder / "applicants.csv").write_text("private")
    succeed(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, clone)
    (wheel,) = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    tracked = succeed("git", "ls-files", "credit_assets", "dbt_like_sql", cwd=clone).stdout
    assert packed == set(tracked.split())
    assert "dbt_like_sql/staging/loan_outcomes.sql" in packed
    assert_installs_and_runs(wheel, tmp_path)


def test_an_install_from_git(clone, tmp_path):
    assert_installs_and_runs(f"git+{clone.as_uri()}", tmp_path)
