"""What the product promises, checked from the files in to the tables out."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

from credit_assets.models.model import Model
from credit_assets_tests.lenders import (
    SETTINGS,
    applications,
    assert_same_tables,
    cli,
    model_id,
    query,
    run_lender,
    table,
    write_lender,
)


def cuts_and_points(folder):
    return query(folder, "SELECT feature, bin, points FROM scorecard")


def test_every_line_is_accounted_for(tmp_path):
    rows = applications()
    rows.loc[0, "decision"] = "withdrawn"
    rows.loc[1, "day"] = "2023-01-15"
    rows = rows.astype({"bureau": object})
    rows.loc[2, "bureau"] = "high"
    folder = write_lender(tmp_path, pd.concat([rows, rows[3:4]]))
    rows[4:6].assign(amount=1).to_csv(folder / "inbox" / "applications-fixed.csv", index=False)
    assert cli("refresh", folder) == 0

    counts = table(folder, "inbox_files").select_dtypes("number").sum()
    decided = rows.decision[3:].value_counts()
    expected = {
        **decided,
        **{"other": 1, "out_of_scope": 1, "quarantined": 1, "repeated": 1, "superseded": 2},
    }
    assert counts[list(expected)].to_dict() == expected
    assert len(table(folder, "approved_applications")) == decided["approved"]
    assert len(table(folder, "rejected_applications")) == decided["rejected"]
    assert table(folder, "quarantine").line.tolist() == [4]
    corrected = query(folder, "SELECT application_id FROM raw_applications WHERE amount = 1")
    assert set(corrected.application_id) == {"A00004", "A00005"}


def test_held_out_outcomes_do_not_reach_the_model(finished, tmp_path):
    assigned = table(finished, "sample_assignment")
    rows = applications()
    held_out = rows.id.isin(assigned.application_id[assigned["sample"].isin(["oos", "oot"])])
    rows.loc[held_out, "status"] = rows.status.replace({"paid": "default", "default": "paid"})
    swapped = run_lender(tmp_path, rows)
    assert model_id(swapped) == model_id(finished)
    auc = "SELECT auc FROM model_metrics WHERE sample = 'oos' AND population = 'observed'"
    assert query(swapped, auc).auc[0] == pytest.approx(1 - query(finished, auc).auc[0])


def test_no_customer_is_in_both_ins_and_oos(finished):
    rows = applications().set_index("id")
    ins, oos = (table(finished, name).application_id for name in ("ins_sample", "oos_sample"))
    assert rows.customer[ins].duplicated().any()
    assert not set(rows.customer[ins]) & set(rows.customer[oos])
    assert ins.nunique() / (ins.nunique() + oos.nunique()) == pytest.approx(0.7, abs=0.04)


@pytest.mark.parametrize("sample", ["ins", "oos", "oot"])
def test_headline_metrics_use_observed_outcomes_and_sampling_weights(finished, sample):
    scored = query(
        finished,
        f"""SELECT application_id AS id, points FROM scores
        JOIN sample_assignment USING (application_id) WHERE sample = '{sample}'""",
    )
    loans = applications().query("decision == 'approved'").merge(scored)
    truth = {"y_true": loans.status == "default", "y_score": -loans.points}
    goods, bads, _ = roc_curve(**truth, sample_weight=loans.sampling_weight)
    metrics = table(finished, "model_metrics").set_index(["sample", "population"])
    assert metrics.auc[sample, "observed"] == pytest.approx(
        roc_auc_score(**truth, sample_weight=loans.sampling_weight)
    )
    assert metrics.ks[sample, "observed"] == pytest.approx(np.abs(bads - goods).max())


def test_a_model_of_noise_is_headlined_as_not_discriminating(tmp_path, capsys):
    rows = applications()
    rows[["bureau", "housing"]] = applications(seed=1)[["bureau", "housing"]]
    run_lender(tmp_path, rows)
    assert "not discriminat" in capsys.readouterr().out.lower()


def test_rescaling_the_weights_changes_no_cut_or_point(finished, tmp_path):
    rows = applications()
    rescaled = run_lender(tmp_path, rows.assign(sampling_weight=rows.sampling_weight * 12.5))
    pd.testing.assert_frame_equal(cuts_and_points(rescaled), cuts_and_points(finished))


def test_weight_two_equals_a_repeated_row(tmp_path):
    rows = applications()
    copies = rows[rows.sampling_weight == 2]
    repeated = pd.concat([rows, copies.assign(id=copies.id + "b")]).assign(sampling_weight=1)
    # Adaptation cross-fits, which the promise leaves out.
    weighted = run_lender(tmp_path / "weighted", rows, adaptation="none")
    repeated = run_lender(tmp_path / "repeated", repeated, adaptation="none")
    pd.testing.assert_frame_equal(cuts_and_points(weighted), cuts_and_points(repeated))
    metrics = "SELECT sample, population, auc, ks FROM model_metrics ORDER BY ALL"
    pd.testing.assert_frame_equal(query(weighted, metrics), query(repeated, metrics))


def test_row_order_and_file_split_change_nothing(finished, tmp_path):
    rows = applications().sample(frac=1, random_state=0)
    folder = write_lender(tmp_path, rows[:1000])
    rows[1000:].iloc[:, ::-1].to_csv(folder / "inbox" / "applications-2.csv", index=False)
    assert cli("run", folder) == 0
    assert model_id(folder) == model_id(finished)
    assert_same_tables(folder, finished)


def test_a_row_scores_the_same_alone_in_a_batch_and_in_sql(finished):
    saved = finished / "models" / model_id(finished)
    stored = table(finished, "scores").set_index("application_id")[["points", "pd"]]
    rows = applications()
    connection = duckdb.connect()
    connection.register("applications", rows)
    in_sql = connection.sql((saved / "scorecard.sql").read_text()).df().set_index("id")
    np.testing.assert_allclose(in_sql.loc[stored.index, ["points", "pd"]], stored, rtol=1e-9)
    scorecard = Model.read(saved).scorecard
    alone = [np.asarray(scorecard.points(rows[at : at + 1]))[0] for at in range(40)]
    assert alone == stored.points[:40].tolist()


def test_a_feature_that_only_the_approved_have_is_refused(tmp_path, capsys):
    rows = applications()
    rows["rate"] = np.where(rows.decision == "approved", rows.amount / 1000, np.nan)
    features = SETTINGS["features"] | {"rate": "number"}
    assert cli("run", write_lender(tmp_path, rows, features=features)) == 2
    assert "'rate'" in capsys.readouterr().err
    assert not (tmp_path / "models").exists()
    run_lender(tmp_path, rows, features=features, reject_inference="none")


def test_one_vintage_without_rejects_or_performance_runs_and_says_so(tmp_path, capsys):
    rows = applications(months=1).query("decision == 'approved'")
    folder = run_lender(tmp_path, rows)
    said = capsys.readouterr().out.lower()
    assert "no reject" in said
    assert "(oot) sample is skipped" in said
    assert "performance" in said
    assert table(folder, "oot_sample").empty
    assert len(table(folder, "scores")) == len(rows)


def test_dpd_labels_without_performance_files_stop_after_intake(tmp_path, capsys):
    folder = run_lender(tmp_path, labels={"mob": [3], "dpd": [30]})
    assert "Training was skipped" in capsys.readouterr().out
    assert len(table(folder, "raw_applications")) == 3000


def test_stored_formats_carry_their_version(finished):
    model = finished / "models" / model_id(finished) / "model.json"
    for path, version in ((model, 2), (finished / "warehouse" / "format.json", 2)):
        assert json.loads(path.read_text())["format_version"] == version
