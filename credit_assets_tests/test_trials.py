"""A trial leaves the live tables alone; and the rarer turns of a model's life."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from credit_assets.pipeline.recalibrating import _overdue_offsets
from credit_assets.project.columns import stand_in
from credit_assets_tests.lenders import (
    SETTINGS,
    applications,
    cli,
    model_id,
    model_log,
    run_lender,
    stored_files,
    table,
    write_lender,
    write_settings,
)

pytestmark = pytest.mark.slow


def live_files(folder):
    stored = {k: v for k, v in stored_files(folder).items() if k != "warehouse.duckdb"}
    return stored, (folder / "reports" / "report.html").read_bytes()


@pytest.mark.parametrize(
    "changes",
    [
        {"labels": {"bad": ["default", "open"], "good": ["paid"]}},
        {"features": SETTINGS["features"] | {"amount": {"type": "number", "max": 19800}}},
        None,
    ],
    ids=["labels", "a limit that quarantines", "a new file"],
)
def test_train_and_models_write_no_live_file(trained, capsys, changes):
    before = live_files(trained)
    if changes:
        write_settings(trained, **changes)
    else:
        rows = applications(300, seed=1)
        rows.assign(id="N" + rows.id).to_csv(trained / "inbox/applications-2.csv", index=False)
    assert cli("train", trained, "--name", "trial") == cli("models", trained) == 0
    assert capsys.readouterr().out.count("trial, challenger") == 2
    assert live_files(trained) == before


def test_a_trial_in_its_own_file_never_reaches_the_live_tables(trained, finished, tmp_path):
    write_settings(tmp_path, exclude={"housing": ["other"]})
    assert cli("train", trained, "--name", "few", "--settings", tmp_path / "credit.yaml") == 0
    assert cli("refresh", trained) == 0
    evidence = [{p.name for p in each.iterdir()} for each in trained.glob("models/*/evidence")]
    assert evidence[0] == evidence[1]
    for name in ("loan_outcomes", "scores", "score_history", "forecast_history"):
        assert table(trained, name).equals(table(finished, name))
    few = table(trained, "model_comparison").set_index("name").loc["few"]
    assert "exclude.housing other" in few.differs
    assert "exclude" in (trained / "models" / few.model_id / "credit.yaml").read_text()


def test_a_correction_to_a_feature_newer_than_the_row_is_recorded(trained, finished):
    rows = applications()
    rows["signal"] = np.random.default_rng(1).normal(size=len(rows)) + (rows.status == "default")
    features = SETTINGS["features"] | {"signal": "number"}
    assert cli("run", write_lender(trained, rows, features=features)) == 0
    assert model_id(trained) != model_id(finished)
    assert table(trained, "score_history").equals(table(finished, "score_history"))
    for signal, number in (9, 7), (8, 8):
        rows.loc[number, "signal"] = signal
        assert cli("refresh", write_lender(trained, rows, features=features)) == 0
    corrected = table(trained, "score_history").query("revision > 1")
    assert corrected[["application_id", "signal"]].to_numpy().tolist() == [
        ["A00007", 9],
        ["A00008", 8],
    ]


def test_without_ids_a_change_of_features_adds_no_history(tmp_path):
    columns = {k: v for k, v in SETTINGS["columns"].items() if k != "id"}
    rows = applications().assign(extra=np.random.default_rng(1).normal(size=3000))
    given = table(run_lender(tmp_path, rows, columns=columns), "score_history")
    rows.loc[3000] = rows.loc[0].to_dict() | {"bureau": 333}
    features = SETTINGS["features"] | {"extra": "number"}
    assert cli("refresh", write_lender(tmp_path, rows, columns=columns, features=features)) == 0
    history = table(tmp_path, "score_history")
    assert len(history.merge(given)) == len(given)
    assert history[history.live].bureau.tolist() == [333]


def test_a_damaged_model_in_force_gives_way(trained, finished):
    (trained / "models" / model_id(finished) / "model.json").write_text("{}")
    write_settings(trained, features={"housing": "category"})  # far worse, had it been compared
    assert cli("run", trained) == 0
    assert model_id(trained) != model_id(finished)
    assert "damaged" in model_log(trained, "verdicts")[-1]["reason"]


def test_a_weak_first_model_goes_into_force_and_is_headlined(tmp_path, capsys):
    rows = applications().assign(noise=np.random.default_rng(5).normal(size=3000))
    features = {"noise": {"type": "number", "keep": True, "cuts": [0]}}
    run_lender(tmp_path, rows, features=features)
    said = " ".join(capsys.readouterr().out.split())
    assert f"Model {model_id(tmp_path)} is in force only because it is the project's first" in said


def test_a_workbook_that_is_open_gets_a_spare_until_it_is_closed(trained, capsys, monkeypatch):
    def as_on_windows(path, target, replace=Path.replace):
        if Path(target).name == "report.xlsx":
            raise PermissionError
        return replace(path, target)

    spare = trained / "reports" / "report-new.xlsx"
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        write_settings(trained, name="Open")
        assert cli("refresh", trained) == 0
    assert spare.exists()
    assert spare.name in capsys.readouterr().out
    write_settings(trained, name="Closed")
    assert cli("refresh", trained) == 0
    assert not spare.exists()


def test_each_label_is_recalibrated_with_its_own_stand_ins():
    # Of 200 loans, 100 went bad early. 50 others were sold, so the last 50 count twice later on.
    labels = pd.DataFrame(
        {
            "early": np.repeat([1, 0, 0, 0], [100, 50, 25, 25]),
            "late": np.repeat([1, np.nan, 1, 0], [100, 50, 25, 25]),
            stand_in("early"): 1.0,
            stand_in("late"): np.repeat([1, 1, 2, 2], [100, 50, 25, 25]),
        }
    )
    even = SimpleNamespace(base_rate=np.array([0.5]))
    by_bin = SimpleNamespace(
        labels=["early", "late"],
        layout=SimpleNamespace(codes=lambda binned, _: binned),
        rates={"count": {"early": even, "late": even}},
    )
    model = SimpleNamespace(target="late", overdue=SimpleNamespace(by_bin=by_bin, feature="points"))
    offsets = _overdue_offsets(model, np.zeros(200, int), labels, np.ones(200))
    assert offsets == pytest.approx({"early": 0, "late": np.log(150 / 50)})
