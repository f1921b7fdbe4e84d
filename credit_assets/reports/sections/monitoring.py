"""How the model in force is doing now: on new vintages, by segment, and on today's applicants."""

import pandas as pd

from credit_assets.methods.formats import PERCENT, TENTHS
from credit_assets.models.monitoring.features import LARGE_CSI, MATERIAL_SHIFT, latest_rows
from credit_assets.models.monitoring.outcomes import span
from credit_assets.reports.document import Blocks, ReportTable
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
    table, alerts = facts.frame("feature_stability"), facts.alerts
    if table["vintage"].nunique() < 2:
        return
    now = table[table["vintage"].isin(latest_rows(table.drop_duplicates("vintage"))["vintage"])]
    raised = alerts[alerts["rule"].str.startswith("feature_")].set_index("subject")
    inside = now["vintage"].between(
        *(
            raised[end].reindex(now["feature"]).to_numpy()
            for end in ("first_vintage", "last_vintage")
        )
    )
    rule = now["feature"].map(raised["rule"].str.removeprefix("feature_")).astype("str")
    rule = rule.where(inside, "")
    formats = {name: PERCENT for name in table if name.endswith("_share")} | {
        "points_shift": TENTHS
    }
    headings = {"csi": "CSI", "usual_missing_share": "Missing at training"}
    points = MATERIAL_SHIFT * facts.model.scorecard.get_params()["pdo"]
    yield ReportTable(
        "Features now",
        now.iloc[:, :8].assign(alert=rule).sort_values("csi", ascending=False, kind="stable"),
        "Applications against those of the training months. Drift is a CSI beyond chance that is "
        f"over {LARGE_CSI}, or over 0.25 and moves the mean score by {points:g} points.",
        ["csi"],
        formats=formats,
        headings=headings,
        marked="alert",
    )
    yield ReportTable(
        "Features by vintage", table, shown="workbook", formats=formats, headings=headings
    )


def arrears_by_month(facts: Facts) -> Blocks:
    table = facts.frame("monthly_arrears").sort_values("month", ascending=False).head(12)
    if len(table):
        yield ReportTable(
            "Arrears by month",
            table.drop(columns="total_dpd"),
            "Shares of the loans that reported in each month, past their month of booking.",
            shown="open" if facts.raised("arrears_broken") else "folded",
            formats={name: PERCENT for name in table if name.endswith("_share")},
            headings={"blank_share": "No DPD", "late_share": "Late"}
            | {"over_30_share": "Over 30 days"},
        )
