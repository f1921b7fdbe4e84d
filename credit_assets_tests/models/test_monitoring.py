"""The live tables and their alerts, on frames made by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from credit_assets.methods.metrics import auc_interval
from credit_assets.methods.months import first_days
from credit_assets.methods.scorecard import Scorecard
from credit_assets.models.monitoring.arrears import arrears_broken, arrears_sums, monthly_arrears
from credit_assets.models.monitoring.drift import feature_alerts, scores_shifted
from credit_assets.models.monitoring.features import bin_sums, feature_stability, segment_stability
from credit_assets.models.monitoring.live import live_metrics
from credit_assets.models.monitoring.loans import Signal, WatchedLoans, segment_values
from credit_assets.models.monitoring.outcomes import outcome_alerts
from credit_assets.models.monitoring.segments import Standing, segment_forecast

RANDOM = np.random.default_rng(2)
VINTAGE = 648 + np.arange(24).repeat(1000)  # 2024 is for training, and 2025 is live
LIVE, BIN, LUCK = VINTAGE >= 660, RANDOM.integers(0, 5, 24_000), RANDOM.random(24_000)
CHANNEL = RANDOM.choice(["web", "shop", "broker"], 24_000, p=[0.5, 0.35, 0.15])
WEIGHT, LOG_ODDS = RANDOM.choice([1.0, 2.0], 24_000), -3.5 + 0.5 * np.arange(5)
MONTHS = pd.date_range("2024-01", periods=14, freq="MS")
MONTH, X = np.arange(14).repeat(1000), np.random.default_rng(0).normal(5, 1, 14_000)


def book(shift=0.0):
    """`pd` is through the door, and so well above the approved loans' rates."""
    onset = np.where(expit(LOG_ODDS[BIN] + shift * LIVE) > LUCK, 0, np.inf)
    signals = {"bad": Signal(onset, 0 * BIN, WEIGHT, expit(LOG_ODDS))}
    scores = 600 - 10 * BIN, expit(LOG_ODDS[BIN] + 0.5), BIN
    segments = {"channel": pd.Categorical(CHANNEL)}
    return WatchedLoans(VINTAGE, *scores, LIVE, ~LIVE, ~LIVE, ~LIVE, signals, segments)


def raised(loans):
    found = outcome_alerts(live_metrics(loans, "bad"))
    return {(alert.rule, alert.column and alert.subject) for alert in found}


def test_a_window_s_figures_are_those_of_its_loans():
    loans = book()
    row = live_metrics(loans, "bad").query("value == 'shop' and vintages == 6").iloc[0]
    own = (VINTAGE >= 666) & (CHANNEL == "shop")
    bad, risk, weight = loans.signals["bad"].bad[own], BIN[own], WEIGHT[own]
    assert (row.loans, row.first_vintage) == (own.sum(), pd.Timestamp("2025-07"))
    assert row.auc == pytest.approx(roc_auc_score(bad, risk, sample_weight=weight))
    assert (row.auc_lower, row.auc_upper) == pytest.approx(auc_interval(bad, risk, weight)[1:])
    assert row.observed_rate == pytest.approx(np.average(bad, weights=weight))
    then = ~LIVE & (CHANNEL == "shop")
    area = roc_auc_score(loans.signals["bad"].bad[then], BIN[then], sample_weight=WEIGHT[then])
    assert row.training_auc == pytest.approx(area)
    assert row.predicted_rate == pytest.approx(np.average(expit(LOG_ODDS[risk]), weights=weight))


@pytest.mark.parametrize(
    ("shift", "expected"),
    [
        (0, set()),
        (0.3 * (VINTAGE >= 663), {("running_hot", None), ("miscalibrated", None)}),
        (-0.5, {("miscalibrated", None)}),
    ],
)
def test_the_book_s_level_is_judged_from_training_s(shift, expected):
    assert raised(book(shift)) == expected


def test_only_the_hot_segment_is_named():
    found = raised(book(1.1 * (CHANNEL == "broker")))
    assert {value for rule, value in found if rule == "running_hot"} - {None} == {"broker"}


def test_shuffled_scores_raise_ranking_decay():
    loans = book()
    points = np.where(LIVE, np.roll(loans.points, 1), loans.points)
    assert raised(replace(loans, points=points)) == {("ranking_decay", None)}


def test_young_loans_are_compared_with_earlier_ones_at_their_age():
    age = np.minimum(672 - VINTAGE, 12)
    onset = np.random.default_rng(1).geometric(0.03, 24_000).astype(float)
    loans = replace(book(), signals={"late_so_far": Signal(onset, age, 0 * WEIGHT + 1)})
    row = live_metrics(loans, "bad").query("segment.isna() and vintages == 3").iloc[0]
    then = np.mean([(onset[~LIVE] <= months).mean() for months in (1, 2, 3)])
    assert row.predicted_rate == pytest.approx(then, rel=0.02)
    assert raised(loans) == set()


def test_segment_forecasts_add_up_and_follow_the_segment_s_record():
    loans, young = book(1.1 * (CHANNEL == "broker")), VINTAGE == 671
    bad, expected = loans.signals["bad"].bad & ~young, expit(LOG_ODDS[BIN])
    rates = np.bincount(VINTAGE - 648, WEIGHT * bad) / np.bincount(VINTAGE - 648, WEIGHT)
    rates[-1], margin = 0.11, 0.02 * (np.arange(24) == 23)
    columns = {"vintage": first_days(648 + np.arange(24)), "forecast": rates, "mature": margin == 0}
    forecast = pd.DataFrame(columns).assign(label="bad", basis="count")
    forecast = forecast.assign(lower=rates - margin, upper=rates + margin)
    standing = Standing(bad, expected * young, expected, WEIGHT)
    table = segment_forecast(loans, {"bad": standing}, forecast)
    sums = table.assign(bads=table.forecast * table.weight).groupby("vintage")[["bads", "weight"]]
    assert (sums.sum().bads / sums.sum().weight).tolist() == pytest.approx(rates)
    first = (VINTAGE == 648) & (CHANNEL == "broker")
    assert table.forecast[0] == pytest.approx(np.average(bad[first], weights=WEIGHT[first]))
    latest = table[~table.mature].set_index("value")
    assert latest.lower["broker"] > latest.upper["web"] > latest.forecast["web"]


def test_rare_segment_values_are_not_named():
    values = segment_values(pd.Series(["web"] * 10 + [None] * 10 + ["Jane Doe"]))
    assert list(values.categories) == ["(missing)", "(others)", "web"]


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        (lambda x, month: x, []),
        (lambda x, month: np.where(month == 13, np.nan, x), ["feature_broken"]),
        (lambda x, month: np.where(month > 3, np.nan, x), ["feature_broken"]),
        (lambda x, month: np.where(month == 9, np.nan, x), []),
        (lambda x, month: np.where(month == 13, x * 100, x), ["feature_broken"]),
        (lambda x, month: x + np.maximum(month - 3, 0) / 10, ["feature_drift"]),
    ],
)
def test_features(change, rules):
    table, _, found = watched_feature(change(X, MONTH))
    missing = pd.Series(change(X, MONTH)).isna().groupby(MONTH).mean()
    assert table.missing_share.tolist() == missing.tolist()
    assert [alert.rule for alert in found] == rules
    assert not any("Where" in alert.message for alert in found)


def arrears_of(panel, segments=None):
    return monthly_arrears(arrears_sums(panel.append_column("vintage", panel["month"]), segments))


def watched_feature(x, channel=CHANNEL[:14_000]):
    card = Scorecard().fit(pd.DataFrame({"x": X}), LUCK[:14_000] < expit(X - 6))
    rows = pd.DataFrame({"x": x, "vintage": MONTHS[MONTH], "_weight": 1.0, "decision": "approved"})
    whole = feature_stability(bin_sums(rows, card), card, MONTHS[:4])
    parts = segment_stability(
        bin_sums(rows, card, {"channel": pd.Categorical(channel)}), card, MONTHS[:4]
    )
    return whole, parts, list(feature_alerts(whole, parts, 20))


def test_a_feature_that_breaks_in_one_segment_names_it():
    hit = (MONTH == 13) & (CHANNEL[:14_000] == "broker")
    _, parts, (alert,) = watched_feature(np.where(hit, np.nan, X))
    assert parts.query("missing_share > 0")[["value", "applications"]].values.tolist() == [
        ["broker", hit.sum()]
    ]
    assert f"empty in {hit.sum() / 1000:.0%} of" in alert.message
    assert "Where `channel` is `broker`, it is empty in 100%" in alert.message
    _, _, (alert,) = watched_feature(np.where(hit, X * 100, X))
    assert alert.message.startswith("Where `channel` is `broker`, `x` looks rescaled")


def test_a_small_segment_is_held_to_the_book_s_gaps_unless_it_always_had_more():
    partner = np.arange(14_000) % 40 == 0
    new = np.where(partner & (MONTH == 13), "partner", "own")
    _, _, (alert,) = watched_feature(np.where(new == "partner", np.nan, X), new)
    assert alert.message.startswith("Where `channel` is `partner`, `x` is missing in 2025-02")
    assert not watched_feature(np.where(partner, np.nan, X), np.where(partner, "partner", "own"))[2]


def test_shifted_scores_are_about_now():
    rows = pd.DataFrame({"vintage": MONTHS[:4], "applications": 500, "psi": [6.0, 0.1, 0.26, 0.4]})
    assert [alert.subject for alert in scores_shifted(rows)] == ["2024-03 to 2024-04"]
    assert not list(scores_shifted(rows[:2]))
    assert not list(scores_shifted(rows[1:].assign(applications=40)))


@pytest.mark.parametrize(
    ("months", "factor", "named"),
    [
        ([], 0, []),
        ([13], 0, ["2025-02"]),
        ([13], np.nan, ["2025-02"]),
        ([13], 1 / 30, ["2025-02"]),
        (range(7, 14), 0, ["2024-08 to 2025-02"]),
        ([7], 0, []),
    ],
)
def test_arrears(months, factor, named):
    month = np.arange(14).repeat(1000)
    dpd = np.random.default_rng(0).integers(1, 120, 14_000) * (LUCK[:14_000] < 0.1) * 1.0
    dpd[np.isin(month, list(months))] *= factor
    panel = {"month": MONTHS[month], "mob": month + 1, "dpd": pa.array(dpd, from_pandas=True)}
    assert [alert.subject for alert in arrears_broken(arrears_of(pa.table(panel)))] == named


def test_arrears_that_break_in_one_segment_name_it():
    channel = CHANNEL[:14_000]
    dpd = np.random.default_rng(0).integers(1, 120, 14_000) * (LUCK[:14_000] < 0.15) * 1.0
    dpd[(MONTH == 13) & (channel == "broker")] = 0
    panel = pa.table({"month": MONTHS[MONTH], "mob": MONTH + 1, "dpd": dpd})
    table = arrears_of(panel, {"channel": pd.Categorical(channel)})
    late = pd.Series(dpd > 0)[channel == "shop"].groupby(MONTH[channel == "shop"]).mean()
    assert table.query("value == 'shop'").late_share.tolist() == late.tolist()
    assert [(a.column, a.subject) for a in arrears_broken(table)] == [("channel", "broker")]
