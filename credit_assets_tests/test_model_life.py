"""Trials, the gate, recalibration and the two histories, as a lender meets them."""

import shutil

import numpy as np
import pandas as pd
import pytest

from credit_assets.assets import project_definitions
from credit_assets_tests.lenders import (
    SETTINGS,
    applications,
    cli,
    model_id,
    model_log,
    query,
    table,
    write_lender,
    write_settings,
)
from credit_assets_tests.test_released_formats import released_project  # noqa: F401

pytestmark = pytest.mark.slow

YEAR = {"first": "2024-01", "last": "2024-12"}
BACKUP = ("credit.yaml", "inbox", "models", "warehouse/score_history", "warehouse/forecast_history")


def deliver(folder, months, odds=1):
    for month in months:
        rows = applications(900, seed=month, months=1)
        risk = odds * np.exp(
            -1.4 - (rows.bureau.fillna(650) - 650) / 55 + 0.7 * (rows.housing == "rent")
        )
        bad = np.random.default_rng([month, 1]).random(len(rows)) < risk / (1 + risk)
        rows = rows.assign(id=f"M{month}" + rows.id, day=f"2024-{month:02}-15")
        rows["status"] = np.where(bad, "default", "paid")
        rows.to_csv(folder / "inbox" / f"applications-{month:02}.csv", index=False)


def test_a_year(tmp_path, capsys):
    folder = tmp_path / "lender"
    (folder / "inbox").mkdir(parents=True)

    def said(command, *arguments):
        capsys.readouterr()
        assert cli(command, folder, *arguments) == 0
        print(text := capsys.readouterr().out)
        return " ".join(text.split())

    write_settings(folder, vintages=YEAR)
    deliver(folder, range(1, 7))
    said("run")
    first, scores, given = model_id(folder), table(folder, "scores"), table(folder, "score_history")
    assert not given.live.any()
    january = scores[scores.reason_1.notna()].iloc[0]

    write_settings(folder, vintages=YEAR, features={"bureau": "number"})
    assert "drops housing" in said("train", "--name", "lean")
    write_settings(folder, vintages=YEAR, features={"housing": "category"})
    assert "failed the gate" in said("run")
    assert table(folder, "scores").equals(scores)
    write_settings(folder, vintages=YEAR, scorecard={"pdo": 40})
    assert "scorecard.pdo 40" in said("train", "--name", "wide")
    said("promote", "wide", "--reason", "Committee of June")
    assert model_log(folder, "promotions")[-1]["reason"] == "Committee of June"
    assert table(folder, "score_history").equals(given)
    wide, forecasts = model_id(folder), table(folder, "forecast_history")

    deliver(folder, range(7, 13), odds=2)
    assert "2024-07 to 2024-12" in said("recalibrate", "--name", "moved")
    before = table(folder, "scores")
    said("promote", "moved")
    after = table(folder, "scores")
    (shift,) = set(after.points - before.points)
    assert -50 <= shift <= -30  # the odds have doubled, which is 40 points
    assert after.reason_1.equals(before.reason_1)
    assert table(folder, "model_comparison").set_index("name").mean_pd.isna()["moved"]

    said("promote", first)
    late = pd.read_csv(folder / "inbox" / "applications-12.csv").head(1).assign(bureau=400)
    late.to_csv(folder / "inbox" / "applications-fix.csv", index=False)
    said("refresh")
    assert "lean, challenger" in said("models")
    history = table(folder, "score_history")
    counts = history.groupby(["model_id", "live", "revision"]).size().to_dict()
    assert counts == {(first, False, 1): 5400, (wide, True, 1): 5400, (first, True, 2): 1}

    original, folder = folder, tmp_path / "restored"
    (folder / "warehouse").mkdir(parents=True)
    for name in BACKUP:
        (shutil.copy if "." in name else shutil.copytree)(original / name, folder / name)
    said("refresh")
    assert table(folder, "score_history").equals(history)
    assert len(table(folder, "forecast_history").merge(forecasts)) == len(forecasts)
    said("promote", "moved")
    then, today = said("explain", january.application_id).split("Today")
    assert (
        f"{first} {january.points} points, pd {january.pd:.2%} Reasons: {january.reason_1}" in then
    )
    assert "by model moved" in today


def test_a_leaking_feature_stops_training_until_it_is_vouched_for(trained, finished, capsys):
    rows = applications()
    rows["recovered"] = (rows.status == "default") * rows.amount
    features = SETTINGS["features"] | {"recovered": "number"}
    assert cli("run", write_lender(trained, rows, features=features)) == 2
    assert "'recovered' (AUC 1.000)" in capsys.readouterr().err
    write_settings(trained, features=features | {"recovered": {"type": "number", "vouched": True}})
    assert cli("run", trained) == 0
    assert model_id(trained) == model_id(finished)
    assert "leaks" in model_log(trained, "verdicts")[-1]["reason"]


def test_a_trial_without_inference_is_shown_with_rejects_and_promoted_in_the_ui(trained):
    write_settings(trained, reject_inference="none")
    assert cli("train", trained, "--name", "plain") == 0
    assert set(table(trained, "gate").population) == {"observed", "with_inferred"}
    config = {"ops": {"put_in_force": {"config": {"model": "plain", "reason": "Simpler"}}}}
    project_definitions(trained).resolve_job_def("promote").execute_in_process(config)
    last = model_log(trained, "promotions")[-1]
    assert (last["model_id"], last["reason"]) == (table(trained, "gate").model_id[0], "Simpler")


def test_training_a_model_again_keeps_its_evidence_and_mends_damage(trained, capsys):
    folder = trained / "models" / model_id(trained)
    training, evaluation = ((folder / f"{n}.json").read_bytes() for n in ("training", "evaluation"))
    (folder / "evaluation.json").write_text("{}")
    assert cli("promote", trained, folder.name) == 2
    assert "evaluation.json is missing or damaged" in capsys.readouterr().err
    (trained / "inbox" / "applications.csv").rename(trained / "inbox" / "applications-all.csv")
    assert cli("run", trained) == 0
    assert (folder / "training.json").read_bytes() == training
    assert (folder / "evaluation.json").read_bytes() == evaluation


def test_a_released_projects_scores_seed_the_history(released_project):  # noqa: F811
    columns = ["application_id", "model_id", "points", "reason_1"]
    given = pd.read_parquet(
        sorted(released_project.glob("warehouse/scores/*.parquet")), columns=columns
    )
    other = {each["model_id"] for each in model_log(released_project, "trainings")} - {
        *given.model_id
    }
    assert cli("promote", released_project, other.pop()) == 0
    kept = table(released_project, "score_history")[columns]
    assert len(kept.merge(given)) == len(kept) == len(given)
    tags = query(released_project, "SELECT tags FROM duckdb_databases() WHERE NOT internal").tags[0]
    assert tags["storage_version"] == "v1.0.0+"


def test_narrowing_the_vintages_loses_no_history(trained, finished):
    write_settings(trained, vintages={"first": "2024-03", "last": "2024-06"}, as_of="2024-05")
    assert cli("refresh", trained) == 0
    for name in ("score_history", "forecast_history"):
        assert table(trained, name).equals(table(finished, name))
