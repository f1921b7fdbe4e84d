"""The rows that the report marks beside an alert."""

from types import SimpleNamespace

import pandas as pd

from credit_assets.models.alerts import Alert
from credit_assets.reports.sections.forecasts import marked_latest
from credit_assets.reports.sections.monitoring import hot

MONTHS = pd.date_range("2025-01", periods=5, freq="MS")
FORECAST = pd.DataFrame(
    {
        "vintage": MONTHS,
        "forecast": [0.14, 0.11, 0.09, 0.13, 0.13],
        "lower": [0.13, 0.09, 0.08, 0.11, 0.09],
    }
).assign(label="bad", basis="count", loans=900, expected=0.1, upper=0.2, mature=False)


def facts_with(*alerts):
    return SimpleNamespace(
        alerts=pd.DataFrame(alerts, columns=Alert._fields),
        forecast=FORECAST.assign(age=1, observed_so_far=0.0),
        label="bad",
        notes=lambda _: {},
        settings=SimpleNamespace(columns=SimpleNamespace(weight=None)),
    )


def test_a_vintage_is_hot_only_if_its_own_figures_agree():
    table = marked_latest(facts_with(Alert("running_hot", "", "", MONTHS[1], MONTHS[2])))
    # Two standard errors are 0.02, so only January is above expected on its own.
    assert table.rows["note"].tolist()[::-1] == ["above expected", "hot", "", "hot", ""]


def test_a_segment_s_alert_marks_its_own_rows_and_not_the_book_s():
    facts = facts_with(Alert("running_hot", "web", "", MONTHS[0], MONTHS[4], "channel"))
    rows = FORECAST.assign(segment="channel", value=["web", "shop", "web", "shop", "web"])
    assert hot(rows, facts).tolist() == [True, False, False, False, True]
    assert not hot(FORECAST, facts).any()
