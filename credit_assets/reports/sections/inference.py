"""What reject inference changed, and how sure it is."""

from typing import Any

import numpy as np
import pandas as pd

from credit_assets.errors import counted
from credit_assets.methods import charts
from credit_assets.methods.charts import Series
from credit_assets.methods.formats import PERCENT
from credit_assets.methods.metrics.cutoffs import ODDS_BAND
from credit_assets.reports.document import Blocks, Chart, Charts, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.vocabulary import at_label

_MOST_FEATURES = 8


def reject_inference(facts: Facts) -> Blocks:
    notes = facts.training_notes["training_set"]
    observed = f"{notes['observed_bad_rate']:.1%} went bad{at_label(facts.model.target)}"
    if notes["through_the_door_bad_rate"] is None:
        yield f"No reject was inferred, so the model rests on approved loans, of which {observed}."
        return
    yield (
        f"Only approved loans have outcomes, and {observed}. A model built on them alone may "
        "flatter the applicants who were turned down. With the rejects accounted for by the "
        f"`{notes['method']}` method, an estimated {notes['through_the_door_bad_rate']:.1%} of "
        "all applicants would have gone bad."
    )
    if share := facts.provenance["settings"]["reject_inference"].get("reject_rate"):
        yield (
            f"As `reject_rate` is set, the rejects weigh {share:.0%} of all applicants, here and "
            "in the cut-off table, whatever their share of the files."
        )
    if notes["reject_bad_rate_interval"]:
        yield _certainty(notes)
    outside = pd.Series(notes["outside_approved_range"], dtype=float)
    outside = outside.sort_values(ascending=False, kind="stable")
    drawn = [rates_chart(notes)]
    if len(far := outside[outside >= 0.0005].head(_MOST_FEATURES)):
        drawn.append(
            Chart(
                "Rejects unlike any approved loan",
                charts.bar_chart(far.index, [Series("", far, "bars", charts.ORANGE)]),
                "Share outside the approved range, where risk is extrapolated.",
            )
        )
    yield Charts(drawn)
    yield rates_table(notes)
    if len(outside):
        yield ReportTable(
            "Rejects outside the range",
            outside.rename_axis("feature").reset_index(name="share"),
            "Share of the rejects with a value beyond those of every approved loan.",
            bars=["share"],
            shown="folded",
        )


def rates_table(notes: dict[str, Any]) -> ReportTable:
    interval = notes["reject_bad_rate_interval"] or {}
    ends = interval.get("lower"), interval.get("upper")
    assumed = interval.get("basis") == "assumption"
    rows = [
        ("Approved, observed", notes["observed_bad_rate"], np.nan, np.nan),
        ("Rejected, inferred", notes["reject_bad_rate"], *ends),
        ("All applicants", notes["through_the_door_bad_rate"], np.nan, np.nan),
    ]
    table = pd.DataFrame(rows, columns=["population", "bad_rate", "lower", "upper"])
    return ReportTable(
        "Reject inference",
        table.dropna(subset="bad_rate").astype({"lower": float, "upper": float}),
        f"Mature vintages. The range is {'assumed' if assumed else 'measured'}."
        if interval
        else "Mature vintages.",
        shown="workbook",
        headings={"lower": "Range from", "upper": "Range to"},
    )


def rates_chart(notes: dict[str, Any]) -> Chart:
    table = rates_table(notes)
    rows = table.rows
    series = Series("", rows["bad_rate"], "bars", charts.PALE, rows["lower"], rows["upper"])
    return Chart("Bad rate", charts.bar_chart(rows["population"], [series]), table.note)


def _certainty(notes: dict[str, Any]) -> str:
    interval = notes["reject_bad_rate_interval"]
    span = f"{PERCENT.text(interval['lower'])} to {PERCENT.text(interval['upper'])}"
    inferred = f"The rejects are inferred at {PERCENT.text(notes['reject_bad_rate'])} bad."
    if interval["basis"] == "assumption":
        return (
            f"{inferred} That is an assumption, which no data here can test. If their true odds "
            f"are {ODDS_BAND[0]:g} to {ODDS_BAND[1]:g} times the inferred odds, it is {span}. "
            "Approving a few rejects at random would measure it."
        )
    tested = counted(notes["random_approvals"], "loan")
    return f"{inferred} The outcomes of {tested} approved at random put it at {span}."
