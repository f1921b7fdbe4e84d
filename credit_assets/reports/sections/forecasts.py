"""The top of the report: where the latest vintages are heading, and what needs attention."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from credit_assets.errors import counted
from credit_assets.methods import charts
from credit_assets.methods.charts import Series
from credit_assets.methods.formats import DECIMAL, PERCENT, months
from credit_assets.models import alerts
from credit_assets.models.monitoring.outcomes import FEWEST_BADS, span
from credit_assets.reports.document import (
    Blocks,
    Chart,
    Charts,
    Figure,
    Figures,
    Notice,
    ReportTable,
)
from credit_assets.reports.facts import Facts
from credit_assets.reports.sections.monitoring import hot
from credit_assets.reports.vocabulary import INTERVAL_90, SAMPLE_NAMES, at_label, label_meaning

_LATEST = 6
_CHARTED = 48
_FEWEST_LOANS = 200


def outlook(facts: Facts) -> Blocks:
    if headline := facts.raised("not_discriminating", "leak"):
        yield Notice("Don't decide by this score", headline, "warning")
    checks = facts.notes("alerts")
    if attention := [sentence for sentence in facts.attention() if sentence not in headline]:
        yield Notice("Needs attention", attention, "warning")
    elif not headline and checks.get("checked"):
        tone: Literal["plain", "fine"] = "plain" if checks["unchecked"] else "fine"
        yield Notice("These checks found nothing that needs attention", checks["checked"], tone)
    if checks.get("unchecked"):
        yield Notice("Could not be checked", checks["unchecked"])
    rows = forecasts_of(facts.forecast, facts.label)
    yield Figures(list(_figures(facts, rows)))
    if len(rows) > 1:
        note = _meaning(facts, facts.label, "count")
        yield Charts([forecast_chart(rows, "Bad rate by vintage", note, wide=True)])
    if not rows.empty:
        yield marked_latest(facts)
    if remarks := facts.remarks():
        yield Notice("Skipped or assumed", remarks)


def all_forecasts(facts: Facts) -> Blocks:
    forecast = facts.forecast
    if forecast.empty:
        return
    views = forecast[["label", "basis"]].drop_duplicates().itertuples(index=False)
    # The leading label by amount, and the others by count.
    views = [view for view in views if (view.label == facts.label) != (view.basis == "count")]
    others = [
        forecast_chart(
            forecasts_of(forecast, label, basis),
            f"{'Bad rate' if label == 'bad' else label}, by {basis}",
            _meaning(facts, label, basis),
            wide=len(views) == 1,
        )
        for label, basis in sorted(views, key=lambda view: view.basis != "count")
    ]
    if not forecast["mature"].all():
        yield (
            "A vintage is the loans of one application month. It is mature once its window has "
            "passed, and then shows its observed rate. Until then its rate is forecast from its "
            "scores and, where there is performance data, from its arrears so far."
        )
    if others and forecast["vintage"].nunique() > 1:
        yield Charts(others)
    columns = ["vintage", "label", "basis", "loans", "mature", "forecast", "lower", "upper"]
    yield ReportTable(
        "All forecasts",
        forecast[[*columns, "expected", "observed_so_far", "method"]],
        "Booked loans, for every label, by count and by amount.",
        bars=["forecast"],
        shown="workbook",
        headings=INTERVAL_90,
    )
    if backtest := facts.notes("vintage_forecast").get("backtest"):
        yield ReportTable(
            "Backtest",
            pd.DataFrame(backtest["labels"]),
            f"The forecasts of {counted(len(backtest['as_of_dates']), 'past month')}, replayed, "
            "against what then happened. Errors are mean absolute differences in the rate. Chain "
            "ladder and Bornhuetter-Ferguson are an actuary's methods. The interval score is its "
            "width plus 20 times any miss.",
            headings={
                "bin_rate_error": "Error from scores alone",
                "error_ratio": "Times as accurate as scores",
                "bornhuetter_ferguson_error": "Bornhuetter-Ferguson error",
                "actuarial_ratio": "Times as accurate as the better of those",
                "coverage": "Inside the 90% interval",
            },
        )
    yield from _track_record(facts)


def forecasts_of(forecast: pd.DataFrame, label: str, basis: str = "count") -> pd.DataFrame:
    chosen = forecast[(forecast["label"] == label) & (forecast["basis"] == basis)]
    return chosen.sort_values("vintage")


def forecast_chart(rows: pd.DataFrame, title: str, note: str = "", wide: bool = False) -> Chart:
    rows = rows.tail(_CHARTED)
    mature, rate = rows["mature"], rows["forecast"]
    series = [
        Series(
            "Expected from scores" if wide else "Expected", rows["expected"], "dashed", charts.GREY
        ),
        Series("Observed", rate.where(mature), "dots"),
        Series(
            "Forecast, with 90% interval" if wide else "Forecast",
            rate.mask(mature),
            "dots",
            charts.ORANGE,
            rows["lower"].mask(mature),
            rows["upper"].mask(mature),
        ),
    ]
    drawing = charts.plot(months(rows["vintage"]), series, height=280 if wide else 190)
    return Chart(title, drawing, note, wide)


def latest_table(rows: pd.DataFrame) -> ReportTable:
    latest = rows.tail(max(_LATEST, min((~rows["mature"]).sum(), 2 * _LATEST)))[::-1]
    note = f"Booked loans, by count{at_label(rows['label'].iloc[0])}."
    if latest["mature"].all():
        shown = latest[["vintage", "loans", "expected"]].assign(observed_rate=latest["forecast"])
        return ReportTable("Latest vintages", shown, note, ["observed_rate"])
    estimates = latest[["forecast", "lower", "upper"]].mask(latest["mature"])
    shown = latest[["vintage", "age", "loans", "mature", "observed_so_far", "expected"]]
    return ReportTable(
        "Latest vintages", shown.join(estimates), note, ["forecast"], headings=INTERVAL_90
    )


def marked_latest(facts: Facts) -> ReportTable:
    rows = forecasts_of(facts.forecast, facts.label)
    table = latest_table(rows)
    rows = rows.loc[table.rows.index]
    expected = rows["expected"]
    luck = 2 * (expected * (1 - expected) / rows["loans"]) ** 0.5
    marks = {
        "may not be mature": rows["vintage"].isin(_collapsed(facts)),
        "hot": hot(rows, facts),
        "above expected": rows["lower"] > expected + luck,
    }
    notes = np.select(list(marks.values()), list(marks), "")
    note = table.note + (" The rates are weighted." if facts.settings.columns.weight else "")
    if "above expected" in notes:
        note += " One vintage above expected may be luck, so alerts judge several together."
    return replace(table, rows=table.rows.assign(note=notes), note=note, marked="note")


def _collapsed(facts: Facts) -> pd.DatetimeIndex:
    """Vintages that seem to hold finished loans only."""
    return pd.to_datetime(facts.notes("live_metrics").get("collapsed", []))


def _meaning(facts: Facts, label: str, basis: str) -> str:
    whole = "booked loans" if basis == "count" else "the amount lent"
    meaning = f"Share of {whole} {label_meaning(label, facts.settings.labels.operator)}."
    if len(doubtful := _collapsed(facts)):
        return f"{meaning} From {doubtful.min():%Y-%m} the vintages may not be mature."
    return meaning


def _figures(facts: Facts, rows: pd.DataFrame) -> Iterator[Figure]:
    rate, weighted = PERCENT.text, ", weighted" if facts.settings.columns.weight else ""
    for latest in rows[~rows["mature"]].tail(1).itertuples():
        interval = f"90% interval {rate(latest.lower)} to {rate(latest.upper)}"
        if facts.raised("arrears_broken", "feature_broken"):
            interval = "rests on broken data: see above"
        yield Figure(f"Bad rate forecast, {latest.vintage:%Y-%m}", rate(latest.forecast), interval)
    mature = rows[rows["mature"] & ~rows["vintage"].isin(_collapsed(facts))]
    # Back from the latest, until there are loans enough for a rate to mean something.
    mature = mature[mature["loans"][::-1].cumsum().shift(fill_value=0)[::-1] < _FEWEST_LOANS]
    if loans := mature["loans"].sum():
        observed, expected = mature[["forecast", "expected"]].T @ mature["loans"] / loans
        name = f"Bad rate observed, {span(*mature['vintage'].iloc[[0, -1]])}"
        detail = f"of {counted(loans, 'loan')}{weighted}; {rate(expected)} expected"
        yield Figure(name, rate(observed), detail)
    approvals = facts.frame("approval_rates")
    approvals = approvals[~approvals["vintage"].isin(_collapsed(facts))]
    if approvals["rejected"].any():
        for latest in approvals.dropna(subset="approval_rate").tail(1).itertuples():
            detail = f"of {counted(latest.approved + latest.rejected, 'decision')}{weighted}"
            name = "Approval rate"
            if share := facts.provenance["settings"]["reject_inference"].get("reject_rate"):
                name = "Approved in the files"
                detail += f"; the cut-offs take the true rate to be {rate(1 - share)}, as set"
            yield Figure(f"{name}, {latest.vintage:%Y-%m}", rate(latest.approval_rate), detail)
    live = facts.frame("live_metrics").dropna(subset="auc")
    live = live[live["segment"].isna() & (live["label"] == facts.model.target)]
    live = live[(live["vintages"] <= _LATEST) & (live["bads"] >= FEWEST_BADS)]
    for row in live.nlargest(1, "vintages").itertuples():
        yield Figure(
            f"AUC, {span(row.first_vintage, row.last_vintage)}",
            DECIMAL.text(row.auc),
            f"{row.auc_lower:.2f} to {row.auc_upper:.2f}, on {counted(row.loans, 'loan')}",
        )
        return
    measured = alerts.observed_metrics(facts.evaluation.metrics).dropna(subset="auc")
    for last in measured.tail(1).itertuples():
        detail = f"{SAMPLE_NAMES[last.Index]}; {last.auc_lower:.2f} to {last.auc_upper:.2f}"
        yield Figure("AUC at training", DECIMAL.text(last.auc), detail)


def _track_record(facts: Facts) -> Blocks:
    keys = ["vintage", "label", "basis"]
    history, now = facts.frame("forecast_history"), facts.forecast
    history = history[~history["mature"] & (history["basis"] == "count")]
    outcomes = now[keys].assign(observed_rate=now["forecast"])[now["mature"]]
    record = history.merge(outcomes, on=keys).sort_values(["vintage", "as_of"], kind="stable")
    if record.empty:
        return
    record["inside_interval"] = record["observed_rate"].between(record["lower"], record["upper"])
    label = facts.label if (record["label"] == facts.label).any() else record["label"].iloc[-1]
    first = record[record["label"] == label].drop_duplicates("vintage").tail(_CHARTED)
    series = [
        Series(
            "First forecast, with 90% interval",
            first["forecast"],
            "dots",
            charts.ORANGE,
            first["lower"],
            first["upper"],
        ),
        Series("Observed", first["observed_rate"], "rings"),
    ]
    drawing = charts.plot(months(first["vintage"]), series, height=220)
    if len(first) > 1:
        note = _meaning(facts, label, "count")
        yield Charts([Chart("What was forecast, and what happened", drawing, note, wide=True)])
    columns = ["vintage", "label", "as_of", "model_id", "forecast", "lower", "upper"]
    yield ReportTable(
        "Past forecasts and outcomes",
        record[[*columns, "observed_rate", "inside_interval"]][::-1],
        "Each forecast kept from an earlier refresh whose vintage has since matured, by count.",
        shown="open" if len(record) <= 2 * _LATEST else "folded",
        headings=INTERVAL_90,
    )
