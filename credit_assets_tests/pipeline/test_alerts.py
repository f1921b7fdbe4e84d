import pandas as pd
import pytest

from credit_assets.pipeline import alerts
from credit_assets.project.folder import Project
from credit_assets.warehouse.store import Warehouse

SETTINGS = """
vintages: {first: 2023-01}
applications: inbox/*.csv
columns: {date: date, decision: decision}
features: {income: number}
labels: {mob: [3, 12], dpd: 30}
"""
RULES = (
    alerts.unstable_scores,
    alerts.auc_drop,
    alerts.not_discriminating,
    alerts.vintages_above_expected,
)


@pytest.fixture
def warehouse(tmp_path):
    (tmp_path / "credit.yaml").write_text(SETTINGS)
    return Warehouse(Project.load(tmp_path))


def write_metrics(warehouse, margin, **areas):
    rows = pd.DataFrame({"sample": list(areas), "population": "observed", "auc": areas.values()})
    rows = rows.assign(auc_lower=rows["auc"] - margin, auc_upper=rows["auc"] + margin)
    flattering = rows.assign(population="with_inferred", auc=0.9, auc_lower=0.89, auc_upper=0.91)
    warehouse["model_metrics"].write(pd.concat([rows, flattering]))


@pytest.mark.parametrize("rule", RULES)
def test_nothing_to_judge_before_the_table_exists(warehouse, rule):
    assert rule(warehouse) == []


def test_psi_must_be_over_the_limit(warehouse):
    months = pd.date_range("2024-01", periods=4, freq="MS")
    rows = pd.DataFrame({"vintage": months, "applications": 500, "psi": [0.25, None, 0.26, 0.4]})
    warehouse["score_stability"].write(rows[:2])
    assert alerts.unstable_scores(warehouse) == []
    warehouse["score_stability"].write(rows)
    (sentence,) = alerts.unstable_scores(warehouse)
    assert "in 2024-03 to 2024-04." in sentence
    assert "0.40 in 2024-04" in sentence
    warehouse["score_stability"].write(rows.assign(applications=40))
    assert alerts.unstable_scores(warehouse) == []


@pytest.mark.parametrize(
    ("margin", "areas", "drops"),
    [
        (0.02, {"ins": 0.76, "oos": 0.75, "oot": 0.70}, True),
        (0.06, {"ins": 0.76, "oos": 0.75, "oot": 0.70}, False),  # chance explains it
        (0.001, {"ins": 0.80, "oos": 0.75, "oot": 0.74}, False),  # sure, but slight
        (0.02, {"ins": 0.76, "oot": 0.70}, True),
        (0.02, {"ins": 0.76, "oos": 0.60}, False),
        (0.02, {"oos": 0.75, "oot": float("nan")}, False),
    ],
)
def test_auc_drop(warehouse, margin, areas, drops):
    write_metrics(warehouse, margin, **areas)
    assert bool(alerts.auc_drop(warehouse)) == drops


@pytest.mark.parametrize(
    ("areas", "fails"),
    [
        ({"ins": 0.6, "oos": 0.52}, True),
        ({"ins": 0.6, "oos": 0.4}, True),
        ({"ins": 0.6, "oos": 0.54, "oot": 0.54}, False),
        ({"ins": 0.52}, True),
    ],
)
def test_not_discriminating(warehouse, areas, fails):
    write_metrics(warehouse, 0.03, **areas)
    assert bool(alerts.not_discriminating(warehouse)) == fails


@pytest.mark.parametrize(
    ("mature", "loans", "lower", "forecast", "above"),
    [
        (False, 900, 0.11, 0.14, True),
        (False, 100, 0.13, 0.14, False),  # nearly mature, but luck explains it
        (False, 900, 0.09, 0.14, False),
        (False, 900_000, 0.103, 0.105, False),  # sure, but slight
        (True, 900, 0.14, 0.14, True),  # four standard errors
        (True, 100, 0.14, 0.14, False),
    ],
)
def test_vintages_above_expected(warehouse, mature, loans, lower, forecast, above):
    row = {"vintage": pd.Timestamp("2024-05"), "label": "mob12_dpd30", "basis": "count"}
    row |= {"mature": mature, "loans": loans, "lower": lower, "forecast": forecast}
    warehouse["vintage_forecast"].write(pd.DataFrame([row | {"expected": 0.1}]))
    found = alerts.vintages_above_expected(warehouse)
    assert ["2024-05" in sentence and "14.0%" in sentence for sentence in found] == [True] * above
