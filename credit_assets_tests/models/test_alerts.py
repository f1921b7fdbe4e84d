import pandas as pd
import pytest

from credit_assets.models import alerts


def metrics(margin, **areas):
    rows = pd.DataFrame({"sample": list(areas), "population": "observed", "auc": areas.values()})
    rows = rows.assign(auc_lower=rows["auc"] - margin, auc_upper=rows["auc"] + margin)
    flattering = rows.assign(population="with_inferred", auc=0.9, auc_lower=0.89, auc_upper=0.91)
    return pd.concat([rows, flattering])


def test_psi_must_be_over_the_limit():
    months = pd.date_range("2024-01", periods=4, freq="MS")
    rows = pd.DataFrame({"vintage": months, "applications": 500, "psi": [0.25, None, 0.26, 0.4]})
    assert alerts.unstable_scores(rows[:2]) == []
    (sentence,) = alerts.unstable_scores(rows)
    assert "in 2024-03 to 2024-04." in sentence
    assert "0.40 in 2024-04" in sentence
    assert alerts.unstable_scores(rows.assign(applications=40)) == []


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
def test_auc_drop(margin, areas, drops):
    rows = metrics(margin, **areas)
    assert bool(alerts.auc_drop(rows)) == drops


@pytest.mark.parametrize(
    ("areas", "fails"),
    [
        ({"ins": 0.6, "oos": 0.52}, True),
        ({"ins": 0.6, "oos": 0.4}, True),
        ({"ins": 0.6, "oos": 0.54, "oot": 0.54}, False),
        ({"ins": 0.52}, True),
    ],
)
def test_not_discriminating(areas, fails):
    rows = metrics(0.03, **areas)
    assert bool(alerts.not_discriminating(rows)) == fails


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
def test_vintages_above_expected(mature, loans, lower, forecast, above):
    row = {"vintage": pd.Timestamp("2024-05"), "label": "mob12_dpd30", "basis": "count"}
    row |= {"mature": mature, "loans": loans, "lower": lower, "forecast": forecast}
    found = alerts.vintages_above_expected(pd.DataFrame([row | {"expected": 0.1}]), "mob12_dpd30")
    assert ["2024-05" in sentence and "14.0%" in sentence for sentence in found] == [True] * above
