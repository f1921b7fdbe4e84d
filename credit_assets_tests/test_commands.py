import json
import shutil
import subprocess
import sys

import duckdb
import pandas as pd
import pytest

from credit_assets_tests.lenders import (
    SETTINGS,
    applications,
    assert_same_tables,
    cli,
    model_id,
    model_log,
    query,
    run_lender,
    stored_files,
    table,
    write_lender,
    write_settings,
)

pytestmark = pytest.mark.slow

BY_VINTAGE = [
    *("raw_applications", "approved_applications", "rejected_applications"),
    *("scores", "overdue_predictions"),
]


def rewritten_vintages(before, after):
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    return {name.split("/")[2][:7] for name in changed if name.split("/")[-2:][0] in BY_VINTAGE}


def with_value(column, value):
    rows = applications()
    rows.loc[rows.index[rows.decision == "approved"][0], column] = value
    return rows


@pytest.mark.parametrize(
    ("rows", "changes", "named"),
    [
        (None, {"applications": [{"files": "inbox/absent.csv"}]}, ["inbox/absent.csv"]),
        (applications().drop(columns="housing"), {}, ["applications.csv", "housing"]),
        (None, {"splitt": {}}, ["splitt", "'split'"]),
        (None, {"reject_inference": {"method": "fuzy"}}, ["fuzy", "fuzzy"]),
        (with_value("decision", "maybe"), {}, ["applications.csv, line 2", "decisions"]),
        (with_value("status", "lost"), {}, ["applications.csv, line 2", "labels"]),
    ],
    ids=["file", "column", "key", "method", "decision", "outcome"],
)
def test_a_mistake_is_named_and_leaves_the_warehouse(trained, capsys, rows, changes, named):
    assert cli("refresh", trained) == 0
    before = stored_files(trained)
    assert cli("run", write_lender(trained, rows, **changes)) == 2
    message = capsys.readouterr().err
    assert all(word in message for word in named), message
    assert stored_files(trained) == before


def test_refresh_rebuilds_only_the_vintages_that_files_touch(trained, finished):
    rows = applications()
    fixed = rows[rows.day.isin(["2024-02-15", "2024-05-15"])].head(20).assign(bureau=400)
    correction = trained / "inbox" / "applications-fixed.csv"
    fixed.to_csv(correction, index=False)
    before = stored_files(trained)
    assert cli("refresh", trained) == 0
    assert rewritten_vintages(before, stored_files(trained)) == {"2024-02", "2024-05"}
    points = table(trained, "scores").set_index("application_id").points
    was = table(finished, "scores").set_index("application_id").points
    assert points[fixed.id].mean() < was[fixed.id].mean()
    assert points.drop(fixed.id).equals(was.drop(fixed.id))
    assert len(model_log(trained, "trainings")) == 1

    correction.unlink()
    assert cli("refresh", trained) == 0
    assert_same_tables(trained, finished)


def test_refresh_with_nothing_new_loads_neither_dagster_nor_sklearn(trained):
    script = (
        "import sys; from credit_assets.cli import main; main(['refresh', sys.argv[1]]);"
        "print({'dagster', 'sklearn'} & sys.modules.keys())"
    )
    done = subprocess.run([sys.executable, "-c", script, trained], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["Nothing new: every table is up to date.", "set()"]


def test_refresh_without_a_model_stops_after_intake(tmp_path):
    assert cli("refresh", write_lender(tmp_path)) == 0
    tables = set(query(tmp_path, "SHOW TABLES").name)
    assert {"approved_applications", "loan_outcomes", "approval_rates"} <= tables
    assert not {"scores", "training_set"} & tables


def test_refresh_follows_the_settings_but_leaves_training_to_run(trained, finished, capsys):
    features = SETTINGS["features"] | {"customer": "number"}
    months = {"first": "2024-02", "last": "2024-06"}
    write_settings(trained, features=features, vintages=months, scorecard={"pdo": 40})
    assert cli("refresh", trained) == 0
    assert "(features, scorecard). A refresh never trains" in capsys.readouterr().out
    assert table(trained, "approved_applications").customer.notna().all()
    assert str(table(trained, "scores").vintage.min().date()) == "2024-02-01"
    assert model_id(trained) == model_id(finished)


def test_promote_rolls_back_to_a_model_whose_feature_is_no_longer_listed(trained, finished):
    first = model_id(finished)
    write_settings(trained, features={"bureau": "number", "amount": "number"})
    assert cli("refresh", trained) == 0
    assert cli("train", trained, "--name", "lean") == cli("promote", trained, "lean") == 0
    second = model_id(trained)
    assert cli("promote", trained, first[:6]) == 0
    assert_same_tables(trained, finished, ["scores", "overdue_predictions", "vintage_forecast"])
    log = model_log(trained, "promotions")
    assert [entry["model_id"] for entry in log] == [first, second, first]
    assert all(entry["at"] and entry["by"] for entry in log)
    assert set(table(trained, "forecast_history").model_id) == {first, second}
    assert cli("promote", trained, "nonsense") == 2


def test_a_moved_project_gets_its_catalog_back(trained, finished, tmp_path):
    assert cli("refresh", trained) == 0
    moved = shutil.move(trained, tmp_path / "it's [moved] 新")
    assert cli("refresh", moved) == 0
    assert_same_tables(moved, finished)


def test_an_analyst_holding_the_catalog_blocks_nothing(trained, finished):
    with duckdb.connect(trained / "warehouse.duckdb"):
        command = [sys.executable, "-m", "credit_assets.cli", "run", trained]
        assert subprocess.run(command, capture_output=True).returncode == 0
    assert_same_tables(trained, finished)


@pytest.mark.parametrize(
    ("content", "said"), [('{"format_version": 99}', "version 99"), ("{", "damaged")]
)
def test_a_newer_or_damaged_warehouse_is_refused(trained, capsys, content, said):
    (trained / "warehouse" / "format.json").write_text(content)
    before = stored_files(trained)
    assert cli("run", trained) == 2
    message = capsys.readouterr().err
    assert "format.json" in message
    assert said in message
    assert stored_files(trained) == before


def test_a_scan_resumes_and_never_mixes_in_stale_seeds(trained, capsys):
    assert cli("scan", trained) == 0
    scan = table(trained, "seed_scan").set_index(["seed", "sample"])
    metrics = table(trained, "model_metrics").set_index(["population", "sample"])
    assert scan.auc[3000, "oos"] == pytest.approx(metrics.auc["observed", "oos"])
    assert scan.auc[3001, "oos"] != scan.auc[3000, "oos"]

    (trained / "warehouse" / "seed_scan" / "3001.parquet").unlink()
    capsys.readouterr()
    assert cli("scan", trained) == 0
    assert "seeds: 3001 (1 of 1)" in capsys.readouterr().err
    assert table(trained, "seed_scan").set_index(["seed", "sample"]).equals(scan)

    write_settings(trained, split={"ins_share": 0.5}, seed_scan={"count": 2})
    assert cli("scan", trained) == 0
    again = table(trained, "seed_summary").set_index(["seed", "sample"])
    assert set(again.index.get_level_values("seed")) == {3000, 3001}
    assert again.rows[3000, "oos"] > scan.rows[3000, "oos"]


def test_compare_fills_its_table_and_the_report(trained, capsys):
    assert cli("compare", trained) == 0
    assert {"auto", "fuzzy", "parceling"} <= set(table(trained, "inference_comparison").method)
    assert "parceling" in capsys.readouterr().out
    assert "parceling" in (trained / "reports" / "report.html").read_text(encoding="utf-8")


def test_score_gives_the_warehouses_scores_and_keeps_the_files_columns(finished, tmp_path):
    model, output = finished / "models" / model_id(finished), tmp_path / "scored.csv"
    assert cli("score", model, finished / "inbox" / "applications.csv", "-o", output) == 0
    scored, stored = pd.read_csv(output), table(finished, "scores")
    assert list(scored)[:9] == list(applications())
    assert scored.points.tolist() == stored.points.tolist()
    assert scored.pd.tolist() == pytest.approx(stored.pd.tolist())


@pytest.mark.parametrize(
    ("edit", "said"), [({"format_version": 3}, "version 3"), ({"target": "other"}, "damaged")]
)
def test_score_refuses_a_newer_or_edited_model(finished, tmp_path, capsys, edit, said):
    saved = json.loads((finished / "models" / model_id(finished) / "model.json").read_text())
    model = tmp_path / "edited.json"
    model.write_text(json.dumps(saved | edit))
    assert (
        cli("score", model, finished / "inbox" / "applications.csv", "-o", tmp_path / "o.csv") == 2
    )
    message = capsys.readouterr().err
    assert "edited.json" in message
    assert said in message


def test_bins_from_reuses_an_earlier_models_bins(trained, finished):
    run_lender(trained, applications(seed=5), scorecard={"bins_from": model_id(finished)})
    bins = "SELECT bin FROM scorecard WHERE feature = 'bureau'"
    assert table(trained, "saved_model").model_id[0] != model_id(finished)
    assert query(trained, bins).equals(query(finished, bins))


def test_a_new_sql_file_becomes_a_table(trained):
    (trained / "dbt_like_sql").mkdir()
    model = trained / "dbt_like_sql" / "scored_rows.sql"
    model.write_text("select count(*) as total from {{ ref('scores') }}")
    assert cli("refresh", trained) == 0
    assert table(trained, "scored_rows").total.tolist() == [3000]
    model.write_text("select * from {{ ref('score') }}")
    assert cli("refresh", trained) == 2
    model.unlink()
    assert cli("refresh", trained) == 0
    assert "scored_rows" not in set(query(trained, "SHOW TABLES").name)
    assert not (trained / "warehouse" / "scored_rows").exists()


def test_a_projects_own_sql_replaces_a_shipped_mart(trained):
    (trained / "dbt_like_sql").mkdir()
    table(trained, "score_stability").assign(psi=0.125).to_parquet(trained / "mine.parquet")
    (trained / "dbt_like_sql" / "score_stability.sql").write_text(f"from '{trained}/mine.parquet'")
    assert cli("refresh", trained) == 0
    assert set(table(trained, "score_stability").psi) == {0.125}


@pytest.mark.parametrize("command", ["scan", "compare"])
def test_an_experiment_leaves_the_trainings_tables_alone(trained, finished, command):
    more = applications(300, seed=3).assign(id=lambda rows: rows.id + "b")
    more.to_csv(trained / "inbox" / "applications-more.csv", index=False)
    assert cli("refresh", trained) == cli(command, trained) == 0
    assert_same_tables(trained, finished, ["sample_assignment", "training_set", "model_metrics"])


def test_the_demo_runs_and_refuses_a_missing_month_of_performance(tmp_path, capsys):
    folder = tmp_path / "demo"
    assert cli("demo", folder, "--rows", 4000) == 0
    summary = capsys.readouterr().out.splitlines()
    assert summary[0].startswith("Simulated lender")
    assert len(summary) <= 45
    assert max(map(len, summary)) <= 100
    before = stored_files(folder)
    (missing,) = (folder / "inbox").glob("performance*2024-09*")
    missing.unlink()
    assert cli("refresh", folder) == 2
    assert "2024-09" in capsys.readouterr().err
    assert stored_files(folder) == before
