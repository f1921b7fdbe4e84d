import pandas as pd
import pytest

from credit_assets.models import alerts


def metrics(margin, **areas):
    rows = pd.DataFrame({"sample": list(areas), "population": "observed", "auc": areas.values()})
    rows = rows.assign(auc_lower=rows["auc"] - margin, auc_upper=rows["auc"] + margin)
    flattering = rows.assign(population="with_inferred", auc=0.9, auc_lower=0.89, auc_upper=0.91)
    return pd.concat([rows, flattering])


@pytest.mark.parametrize(
    ("areas", "rules"),
    [
        ({"ins": 0.99, "oos": 0.63}, ["overfit"]),
        ({"ins": 0.70, "oos": 0.64}, []),
        ({"ins": 0.99, "oos": 0.98}, ["leak"]),
    ],
)
def test_overfit_and_leak(areas, rules):
    found = alerts.training_alerts(metrics(0.02, **areas).assign(model_id="m"))
    assert [alert.rule for alert in found] == rules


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
