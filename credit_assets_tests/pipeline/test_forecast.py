import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest

from credit_assets import VintageForecaster
from credit_assets.models.registry import Registry
from credit_assets.pipeline.forecast import backtest_forecasts
from credit_assets.pipeline.history import extend_history
from credit_assets.pipeline.predicting import vintage_forecast
from credit_assets.project.folder import Project
from credit_assets.project.simulation import simulate_lender, write_project
from credit_assets.warehouse.store import Warehouse
from credit_assets_tests.lenders import applications, cli, query, run_lender

ROWS, SEED = 4000, 7
KEYS = ["vintage", "label", "basis"]
MEAN_PREDICTIONS = """
    SELECT p.vintage, label, 'count' AS basis, sum(predicted_rate * weight) / sum(weight) AS rate
    FROM overdue_predictions p JOIN loan_outcomes USING (application_id)
    WHERE has_performance OR {all_booked} GROUP BY ALL
"""


def warehouse_of(folder):
    return Warehouse(Project.load(folder))


@pytest.fixture(scope="module")
def panel_project(tmp_path_factory):
    """Trained without the last month, which a refresh then took in."""
    folder = write_project(tmp_path_factory.mktemp("panel"), ROWS, SEED)
    assert cli("run", folder) == 0
    shutil.copytree(folder / "held_back", folder / "inbox", dirs_exist_ok=True)
    assert cli("refresh", folder) == 0
    return folder


def test_mature_vintages_show_the_truth_and_young_ones_an_interval(panel_project):
    rows = warehouse_of(panel_project)["vintage_forecast"].frame()
    assert len(rows) == 36 * 6 * 2
    assert (
        rows["mature"] == (rows["age"] >= rows["label"].str.extract(r"(\d+)")[0].astype(int))
    ).all()
    booked = simulate_lender(ROWS, SEED).truth.query("booked").groupby("vintage")
    assert rows["loans"].tolist() == booked.size()[rows["vintage"]].tolist()
    for label, mature in rows.query("mature and basis == 'count'").groupby("label"):
        assert mature["forecast"].tolist() == booked[label].mean()[mature["vintage"]].tolist()
    young = rows[~rows["mature"]]
    assert set(young["method"]) == {"arrears"}
    assert young.eval("observed_so_far <= lower <= forecast <= upper < 1").all()


def test_the_pipeline_agrees_with_the_library_and_with_the_predictions(panel_project):
    rows = warehouse_of(panel_project)["vintage_forecast"].frame()
    loans = query(panel_project, "FROM loan_outcomes JOIN scores USING (application_id, vintage)")
    forecaster = VintageForecaster(
        score_col="risk", amount_col="amount", written_off_col="written_off"
    ).fit(loans.assign(risk=-loans["points"]), query(panel_project, "FROM raw_performance"))
    same = [*KEYS, "loans", "mature", "forecast", "lower", "upper", "observed_so_far"]
    pd.testing.assert_frame_equal(rows[same], forecaster.predict()[same], check_dtype=False)
    both = rows.merge(query(panel_project, MEAN_PREDICTIONS.format(all_booked=False)), on=KEYS)
    assert len(both) == 36 * 6
    assert both["expected"].tolist() == pytest.approx(both["rate"].tolist())


def test_the_library_calls_a_vintage_mature_when_at_most_a_tenth_still_wait():
    late = {"2024-01": 2, "2024-02": 3}  # of 20, booked three months after applying
    loans = pd.DataFrame(
        (f"{month} {n}", month, "2024-05" if n < late[month] else month)
        for month in late
        for n in range(20)
    ).set_axis(["application_id", "vintage", "booked"], axis=1)
    rows = loans.merge(pd.Series(range(4), name="mob"), how="cross").assign(dpd=0)
    forecaster = VintageForecaster(3, 30, booked_col="booked").fit(loans, rows, as_of="2024-06")
    assert forecaster.forecast_["mature"].tolist() == [True, False]


def test_the_backtest_repeats_what_was_forecast_a_month_ago(panel_project):
    warehouse = warehouse_of(panel_project)
    history = warehouse["forecast_history"].frame()
    assert history["as_of"].dt.strftime("%Y-%m").unique().tolist() == ["2025-11", "2025-12"]
    model = Registry(warehouse.project).in_force()
    replayed = backtest_forecasts(warehouse, model, date(2025, 12, 1))
    both = replayed.rows.merge(history.query("basis == 'count'"), on=["as_of", "vintage", "label"])
    assert len(both) == 6  # of each label, the vintage that has matured since
    for figure in ("forecast", "lower", "upper"):
        assert both[f"{figure}_x"].tolist() == pytest.approx(both[f"{figure}_y"].tolist())
    summary = warehouse["vintage_forecast"].notes()["backtest"]
    assert {row["label"] for row in summary["labels"]} == set(model.overdue.labels)


def test_an_outcome_column_falls_back_to_bin_rates(finished):
    table = warehouse_of(finished)["vintage_forecast"]
    rows = table.frame().query("basis == 'count'")
    assert rows["method"].tolist() == ["observed"] * 5 + ["bin rates"]
    pending = rows.merge(query(finished, MEAN_PREDICTIONS.format(all_booked=True))).iloc[-1]
    assert pending["forecast"] == pytest.approx(pending["rate"])
    chance = 1.645 * np.sqrt(pending["rate"] * (1 - pending["rate"]) / pending["loans"])
    assert 2 * chance < pending["upper"] - pending["lower"] < 4 * chance
    assert "fall back to plain bin rates" in table.notes()["messages"][0]
    assert "backtest" not in table.notes()


def test_dpd_columns_tell_what_the_score_cannot(tmp_path):
    rows = applications()
    month, bad = rows["day"].str[5:7].astype(int), rows["status"] == "default"
    bad |= (month == 5) & (rows.index % 2 == 0)
    rows = rows.assign(first=20 * bad, third=80 * bad)
    rows.loc[month == 4, "third"] = np.nan  # due, but not delivered yet
    folder = run_lender(
        tmp_path,
        rows,
        as_of="2024-07",
        columns={"id": "id", "date": "day", "decision": "decision"},
        labels={"mob": {"first": 1, "third": 3}, "dpd": [30]},
        overdue={"feature": "housing"},
    )
    forecast = warehouse_of(folder)["vintage_forecast"].frame().query("label == 'mob3_dpd30'")
    assert forecast["method"].tolist() == ["observed"] * 3 + ["arrears"] * 3
    actual = bad[rows["decision"] == "approved"].groupby(month).mean()
    assert forecast["forecast"].tolist() == pytest.approx(actual.tolist(), abs=0.03)
    both = forecast.merge(query(folder, MEAN_PREDICTIONS.format(all_booked=True)))
    assert both["expected"].tolist() == pytest.approx(both["rate"].tolist())


def test_the_history_keeps_first_forecasts_and_takes_none_made_with_hindsight():
    def forecast(as_of, model_id, rate):
        keys = {
            "as_of": pd.Timestamp(as_of),
            "model_id": model_id,
            "label": "bad",
            "basis": "count",
        }
        return pd.DataFrame(keys | {"vintage": range(len(rate)), "forecast": rate})

    history = None
    for rows in [
        forecast("2024-02", "a", [0.1, 0.2]),
        forecast("2024-02", "b", [0.3]),
        forecast("2024-01", "a", [0.4]),
        forecast("2024-02", "a", [0.5]),
    ]:
        history = extend_history(history, rows)
    assert history["forecast"].tolist() == [0.1, 0.2, 0.3]


def test_a_label_added_since_training_is_forecast_from_arrears(panel_project):
    project = Project.load(panel_project)
    labels = project.settings.labels.model_copy(update={"dpd": [60], "target": None})
    staged = vintage_forecast.function(
        **{name: Warehouse(project)[name] for name in vintage_forecast.inputs},
        settings=project.settings.model_copy(update={"labels": labels}),
        as_of=date(2025, 12, 1),
        registry=Registry(project),
        previous=Warehouse(project)["vintage_forecast"],
    )
    assert staged.rows["expected"].isna().all()
    assert "no bin rates for mob3_dpd60" in staged.notes["messages"][0]
    rates = staged.rows.query("label == 'mob12_dpd60'")["forecast"].to_numpy()
    known = Warehouse(project)["vintage_forecast"].frame().set_index("label")["forecast"]
    assert (known["mob12_dpd90"] <= rates).all()
    assert (rates <= known["mob12_dpd30"]).all()
