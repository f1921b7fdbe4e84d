"""The top of the report: where the latest vintages are heading, and what needs attention."""

from collections.abc import Iterator

import pandas as pd

from credit_assets.models import alerts
from credit_assets.reports import charts
from credit_assets.reports.charts import Series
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
from credit_assets.reports.formats import DECIMAL, PERCENT, counted, months
from credit_assets.reports.vocabulary import SAMPLE_NAMES, at_label, label_meaning

_INTERVAL = {"lower": "90% from", "upper": "90% to"}
_LATEST = 6
_CHARTED = 48


def outlook(facts: Facts) -> Blocks:
    headline = alerts.not_discriminating(facts.evaluation.metrics)
    if headline:
        yield Notice("Don't decide by this score", headline, "warning")
    rows = forecasts_of(facts.forecast, facts.label)
    yield Figures(list(_figures(facts, rows)))
    if len(rows) > 1:
        note = _meaning(facts, facts.label, "count")
        yield Charts([forecast_chart(rows, "Bad rate by vintage", note, wide=True)])
    if attention := [sentence for sentence in facts.attention() if sentence not in headline]:
        yield Notice("Needs attention", attention, "warning")
    elif not headline:
        checked = "No check found weak ranking, shifted scores or a vintage above expectation."
        yield Notice("Nothing needs attention", [checked], "fine")
    if not rows.empty:
        yield latest_table(rows)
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
        headings=_INTERVAL,
    )
    if backtest := facts.notes("vintage_forecast").get("backtest"):
        yield ReportTable(
            "Backtest",
            pd.DataFrame(backtest["labels"]),
            f"The forecasts of {counted(len(backtest['as_of_dates']), 'past month')}, replayed, "
            "against what then happened. Errors are mean absolute differences in the rate.",
            headings={
                "bin_rate_error": "Error from scores alone",
                "error_ratio": "Times more accurate",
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
        return ReportTable("Latest vintages", shown, f"{note} All are mature.", ["observed_rate"])
    estimates = latest[["forecast", "lower", "upper"]].mask(latest["mature"])
    shown = latest[["vintage", "age", "loans", "mature", "observed_so_far", "expected"]]
    return ReportTable(
        "Latest vintages", shown.join(estimates), note, ["forecast"], headings=_INTERVAL
    )


def _meaning(facts: Facts, label: str, basis: str) -> str:
    whole = "booked loans" if basis == "count" else "the amount lent"
    return f"Share of {whole} {label_meaning(label, facts.settings.labels.operator)}."


def _figures(facts: Facts, rows: pd.DataFrame) -> Iterator[Figure]:
    rate = PERCENT.text
    for latest in rows[~rows["mature"]].tail(1).itertuples():
        interval = f"90% interval {rate(latest.lower)} to {rate(latest.upper)}"
        yield Figure(f"Bad rate forecast, {latest.vintage:%Y-%m}", rate(latest.forecast), interval)
    for latest in rows[rows["mature"]].tail(1).itertuples():
        detail = f"of {counted(latest.loans, 'loan')}; {rate(latest.expected)} expected"
        yield Figure(f"Bad rate observed, {latest.vintage:%Y-%m}", rate(latest.forecast), detail)
    approvals = facts.frame("approval_rates")
    if approvals["rejected"].any():
        for latest in approvals.dropna(subset="approval_rate").tail(1).itertuples():
            detail = f"of {counted(latest.approved + latest.rejected, 'decision')}"
            detail += ", weighted" if facts.settings.columns.weight else ""
            yield Figure(
                f"Approval rate, {latest.vintage:%Y-%m}", rate(latest.approval_rate), detail
            )
    measured = alerts.observed_metrics(facts.evaluation.metrics).dropna(subset="auc")
    for last in measured.tail(1).itertuples():
        yield Figure(
            f"AUC, {SAMPLE_NAMES[last.Index].lower()}",
            DECIMAL.text(last.auc),
            f"observed loans; {last.auc_lower:.2f} to {last.auc_upper:.2f}",
        )


def _track_record(facts: Facts) -> Blocks:
    keys = ["vintage", "label", "basis"]
    history = facts.frame("forecast_history").query("not mature and basis == 'count'")
    outcomes = facts.forecast.query("mature")[keys].assign(observed_rate=facts.forecast["forecast"])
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
        headings=_INTERVAL,
    )
