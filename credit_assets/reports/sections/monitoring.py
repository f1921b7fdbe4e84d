"""How the model in force is doing now: on new vintages, by segment, and on today's applicants."""

import pandas as pd

from credit_assets.models.alerts import PSI_LIMIT
from credit_assets.models.monitoring.drift import LARGE_CSI, MATERIAL_SHIFT, latest_vintages
from credit_assets.models.monitoring.loans import SO_FAR
from credit_assets.models.monitoring.outcomes import FEWEST_BADS, RULES, breaches, span
from credit_assets.reports.document import Blocks, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.vocabulary import INTERVAL_90, at_label

_HEADINGS = {
    "training_auc": "AUC at training",
    "predicted_rate": "Expected from scores",
    "pd_implied_rate": "Implied by pd",
    "vintages": "Months",
    "window": "Vintages",
}
_AREAS = ["auc", "auc_lower", "auc_upper", "training_auc"]
_RATES = ["predicted_rate", "pd_implied_rate", "observed_rate"]
_SHOWN_MONTHS = 6
_STABILITY = ["vintage", "feature", "applications", "csi", "points_shift", "missing_share"]
_STABILITY += ["usual_missing_share", "unseen_share"]


def live_model(facts: Facts) -> Blocks:
    live = facts.frame("live_metrics")
    if live.empty:
        yield (
            "No vintage that is new to the model has outcomes to rely on yet, so nothing here says "
            "how well it works today."
        )
        return
    early = (
        "A label that ends in `so_far` counts young loans as they stand today, against earlier "
        "loans of the same age, so it shows trouble first. "
    )
    yield (
        "These vintages are later than any that the model was fitted on. Each row pools the latest "
        "ones that have its label, beside loans of the training months. "
        f"{early if live['label'].str.endswith(SO_FAR).any() else ''}"
        "A gap that is small, or that luck could explain among so many rows, raises no alert."
    )
    broken, quoted = pd.DataFrame(index=live.index), []
    for rule in RULES:
        rows = breaches(live, rule)
        broken[rule.replace("_", " ")] = live.index.isin(rows.index)
        quoted += rows.drop_duplicates(["segment", "value"]).index.tolist()
    live["alert"] = [", ".join(broken.columns[row]) for row in broken.to_numpy()]
    longest = live.groupby("label")["vintages"].transform("max")
    usual, book = live["vintages"] == longest.clip(upper=_SHOWN_MONTHS), live["segment"].isna()
    leading = live["label"].isin([facts.model.target, "late_so_far", "bad_so_far"])
    shown = (usual & (book | leading)) | live.index.isin(quoted)
    yield _live_table("Live metrics", live[shown & book], [])
    if (shown & ~book).any():
        yield _live_table("Live metrics by segment", live[shown & ~book], ["segment", "value"])
    yield ReportTable(
        "All live metrics",
        live,
        "Every window, label and segment value. The whole book's rows have no segment.",
        shown="workbook",
        headings=_HEADINGS,
    )


def _live_table(title: str, rows: pd.DataFrame, keys: list[str]) -> ReportTable:
    rows = rows.assign(window=list(map(span, rows["first_vintage"], rows["last_vintage"])))
    rows.loc[rows["auc_change_se"].isna(), "training_auc"] = None
    rows.loc[rows["bads"] < FEWEST_BADS, _AREAS] = None
    columns = [*keys, "label", "window", "loans", *_AREAS, *_RATES, "alert"]
    return ReportTable(
        title,
        rows.sort_values(keys, kind="stable")[columns],
        "Booked loans. An AUC on too few bads is left out. `pd` is through the door, so it is "
        "moved by the gap that the approved loans had from it at training.",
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
    rows = forecast[forecast["label"] == facts.label]
    latest = rows[rows["vintage"].isin(rows["vintage"].drop_duplicates().nlargest(3))]
    yield ReportTable(
        "Latest vintages by segment",
        _with_marks(latest.drop(columns=["label", "weight"]), hot(latest, facts), "hot"),
        f"Booked loans, by count{at_label(facts.label)}. A mature vintage shows what was observed.",
        ["forecast"],
        headings=INTERVAL_90,
        marked="note",
    )
    yield ReportTable("Segment forecasts", forecast, shown="workbook", headings=INTERVAL_90)


def _covered(
    rows: pd.DataFrame, month: str, facts: Facts, rule: str, or_later: bool = False
) -> pd.Series:
    """Which rows lie in the months and the segment value of one of the rule's alerts."""
    segment, value = rows.reindex(columns=["segment", "value"]).T.to_numpy()
    found = pd.Series(False, rows.index)
    for alert in facts.alerts[facts.alerts["rule"] == rule].itertuples():
        named = (segment == alert.column) & (value == alert.subject)
        within = (rows[month] >= alert.first_vintage) & (
            (rows[month] <= alert.last_vintage) | or_later
        )
        found |= within & (pd.isna(segment) if pd.isna(alert.column) else named)
    return found


def hot(forecasts: pd.DataFrame, facts: Facts) -> pd.Series:
    """Above expectation in an alert's months, or beyond doubt so in later ones."""
    expected = forecasts["expected"]
    during = _covered(forecasts, "vintage", facts, "running_hot")
    since = _covered(forecasts, "vintage", facts, "running_hot", or_later=True)
    return (during & (forecasts["forecast"] > expected)) | (since & (forecasts["lower"] > expected))


def _with_marks(rows: pd.DataFrame, marked: pd.Series, word: str) -> pd.DataFrame:
    return rows.assign(note=marked.map({True: word, False: ""}))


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
    table = table.sort_values("month", ascending=False, kind="stable")
    book = table["segment"].isna()
    for title, rows in (
        ("Arrears by month", table[book].drop(columns=["segment", "value"])),
        ("Arrears by month and segment", table[~book]),
    ):
        if len(rows):
            broken = _covered(rows, "month", facts, "arrears_broken")
            yield ReportTable(
                title,
                _with_marks(rows, broken, "broken"),
                "Shares of the loans that reported in each month, past their month of booking.",
                shown="open" if broken.any() else "folded",
                marked="note",
            )
