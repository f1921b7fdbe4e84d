"""How the model in force is doing now: on new vintages, by segment, and on today's applicants."""

import pandas as pd

from credit_assets.models.alerts import PSI_LIMIT
from credit_assets.models.monitoring.drift import LARGE_CSI, MATERIAL_SHIFT, latest_vintages
from credit_assets.models.monitoring.outcomes import span
from credit_assets.reports.document import Blocks, ReportTable, Shown
from credit_assets.reports.facts import Facts
from credit_assets.reports.vocabulary import at_label

_HEADINGS = {
    "training_auc": "AUC at training",
    "predicted_rate": "Expected from scores",
    "pd_implied_rate": "Implied by pd",
    "vintages": "Months",
    "window": "Vintages",
}
_SHOWN = ["window", "loans", "auc", "auc_lower", "auc_upper", "training_auc"]
_SHOWN += ["predicted_rate", "pd_implied_rate", "observed_rate", "alert"]
_SHOWN_MONTHS = 6
_STABILITY = ["vintage", "feature", "applications", "csi", "points_shift", "missing_share"]
_STABILITY += ["usual_missing_share", "unseen_share"]


def live_model(facts: Facts) -> Blocks:
    live = with_alerts(facts)
    if live.empty:
        yield (
            "No vintage that is new to the model has outcomes to rely on yet, so nothing here says "
            "how well it works today."
        )
        return
    early = live["label"].str.endswith("_so_far").any()
    yield (
        "These vintages are later than any that the model was fitted on. Each row pools the latest "
        "ones that have its label, beside the held-out loans of the training months. "
        + "A label that ends in `so_far` counts young loans as they stand today, against earlier "
        "loans of the same age, so it shows trouble first. "
        * bool(early)
        + "A gap that is small, or that luck could explain among so many rows, raises no alert."
    )
    usual, book = live["vintages"] == _usual_window(live), live["segment"].isna()
    flagged = live["alert"] != ""
    yield _table("Live metrics", live[book & (usual | flagged)], ["label"])
    leading = live["label"].isin([facts.model.target, "late_so_far", "bad_so_far"])
    if len(rows := live[~book & ((usual & leading) | flagged)]):
        yield _table("Live metrics by segment", rows, ["segment", "value", "label"])
    yield ReportTable(
        "All live metrics",
        live.drop(columns="window"),
        "Every window, label and segment value. The whole book's rows have no segment.",
        shown="workbook",
        headings=_HEADINGS,
    )


def with_alerts(facts: Facts) -> pd.DataFrame:
    """`live_metrics`, with the rules that each row has raised."""
    live, raised = facts.frame("live_metrics"), {}  # type: ignore[var-annotated]
    for alert in facts.alerts.dropna(subset="label").fillna({"column": ""}).itertuples():
        value = alert.subject if alert.column else ""
        key = (alert.column, value, alert.label, alert.first_vintage)
        raised.setdefault(key, []).append(alert.rule.replace("_", " "))
    named = live[["segment", "value", "label"]].fillna("").assign(first=live["first_vintage"])
    return live.assign(
        window=list(map(span, live["first_vintage"], live["last_vintage"])),
        alert=[", ".join(raised.get(key, [])) for key in named.itertuples(index=False, name=None)],
    )


def _usual_window(live: pd.DataFrame) -> pd.Series:
    return live.groupby("label")["vintages"].transform("max").clip(upper=_SHOWN_MONTHS)


def _table(title: str, rows: pd.DataFrame, keys: list[str]) -> ReportTable:
    return ReportTable(
        title,
        rows.sort_values(keys[:-1], kind="stable")[[*keys, *_SHOWN]],
        "Booked loans. `pd` is through the door, so it is moved by the gap that the approved "
        "loans had from it at training.",
        headings=_HEADINGS,
        marked="alert",
    )


def segments(facts: Facts) -> Blocks:
    forecast = facts.frame("segment_forecast").sort_values(["segment", "value"], kind="stable")
    if forecast.empty:
        return
    yield (
        "Each vintage's forecast, shared among a segment's values by their scores, their arrears "
        "and their own record. A small one leans on the book, and together they add up to it."
    )
    rows, interval = (
        forecast.query("label == @facts.label"),
        {"lower": "90% from", "upper": "90% to"},
    )
    latest = rows[rows["vintage"].isin(rows["vintage"].drop_duplicates().nlargest(3))]
    yield ReportTable(
        "Latest vintages by segment",
        latest.drop(columns=["label", "weight"]),
        f"Booked loans, by count{at_label(facts.label)}. A mature vintage shows what was observed.",
        ["forecast"],
        headings=interval,
    )
    yield ReportTable("Segment forecasts", forecast, shown="workbook", headings=interval)


def features_now(facts: Facts) -> Blocks:
    book, by_segment = facts.frame("feature_stability"), facts.frame("segment_stability")
    if book["vintage"].nunique() < 2:
        return
    raised = {
        (alert.subject, vintage): alert.rule.removeprefix("feature_")
        for alert in facts.alerts[facts.alerts["rule"].str.startswith("feature_")].itertuples()
        for vintage in pd.date_range(alert.first_vintage, alert.last_vintage, freq="MS")
    }
    now, parts = (rows[rows["vintage"].isin(latest_vintages(book))] for rows in (book, by_segment))
    marks = [raised.get(key, "") for key in zip(now["feature"], now["vintage"], strict=True)]
    points = MATERIAL_SHIFT * facts.model.scorecard.get_params()["pdo"]
    yield ReportTable(
        "Features now",
        now[_STABILITY].assign(alert=marks).sort_values("csi", ascending=False, kind="stable"),
        "Applications against those of the training months. Drift is a CSI beyond chance that is "
        f"over {LARGE_CSI}, or over {PSI_LIMIT} and moves the mean score by {points:g} points"
        + (", in the book or in a segment." if len(parts) else "."),
        ["csi"],
        marked="alert",
    )
    if len(alerted := parts[parts["feature"].isin([feature for feature, _ in raised])]):
        yield ReportTable(
            "Alerted features by segment",
            alerted.sort_values("feature", kind="stable")[["segment", "value", *_STABILITY]],
            "Each value against its own applications of the training months. One that had few "
            "then has no CSI.",
            ["csi"],
            shown="folded",
        )
    yield ReportTable("Features by vintage", book, shown="workbook")
    if len(parts):
        yield ReportTable("Features now, by segment", parts, shown="workbook")


def arrears_by_month(facts: Facts) -> Blocks:
    table = facts.frame("monthly_arrears").drop(columns="total_dpd")
    table = table[table["month"].isin(table["month"].drop_duplicates().nlargest(12))]
    table, book = (
        table.sort_values("month", ascending=False, kind="stable"),
        table["segment"].isna(),
    )
    raised = facts.alerts[facts.alerts["rule"] == "arrears_broken"]
    marks = pd.Series("", table.index)
    for alert in raised.itertuples():
        named = (table["segment"] == alert.column) & (table["value"] == alert.subject)
        within = table["month"].between(alert.first_vintage, alert.last_vintage)
        marks[within & (book if pd.isna(alert.column) else named)] = "broken"
    table = table.assign(alert=marks) if len(raised) else table
    note = "Shares of the loans that reported in each month, past their month of booking."
    for title, rows in (
        ("Arrears by month", table.loc[book].drop(columns=["segment", "value"])),
        ("Arrears by month and segment", table.loc[~book]),
    ):
        if len(rows):
            shown: Shown = "open" if marks[rows.index].any() else "folded"
            yield ReportTable(title, rows, note, shown=shown, marked="alert")
