"""How the applicants have changed, and what the model does about it."""

from typing import Any

import pandas as pd

from credit_assets.methods import charts
from credit_assets.methods.charts import Series
from credit_assets.methods.formats import DECIMAL, TENTHS, months
from credit_assets.models.alerts import PSI_LIMIT
from credit_assets.models.monitoring.drift import FEW_APPLICATIONS
from credit_assets.reports.document import Blocks, Chart, Charts, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.sections.monitoring import features_now

_MOST_FEATURES = 8


def drift(facts: Facts) -> Blocks:
    stability = facts.frame("score_stability")
    if len(stability) > 1:
        yield (
            "The population stability index (PSI) says how far a month's scores lie from those of "
            f"the training months. Under 0.1 is stable; over {PSI_LIMIT} is a shift, unless "
            "the month has too few applications to tell."
        )
        yield Charts(stability_charts(stability))
    else:
        yield "With one vintage, there is no drift to measure."
    yield ReportTable(
        "Scores by vintage",
        stability.drop(columns=["model_id", "weight"]),
        "Approved and rejected applications, scored by the model in force.",
        shown="folded",
        headings={"psi": "PSI, from the first year", "training_psi": "PSI, from training"},
    )
    yield from features_now(facts)


def adaptation(facts: Facts) -> Blocks:
    notes = facts.training_notes["adaptation_weights"]
    yield adaptation_text(notes)
    if notes["shift"]:
        yield Charts([shift_chart(notes)])
        yield ReportTable(
            "Feature shift",
            pd.DataFrame(notes["shift"]),
            f"Each feature's PSI from `ins` to `{notes['target']}`, at training.",
            bars=["before"],
            shown="folded",
            headings={"before": "Before weighting", "after": "After weighting"},
        )


def stability_charts(stability: pd.DataFrame) -> list[Chart]:
    vintages = months(stability["vintage"])
    means = [Series("All applications", stability["mean_points"])]
    if not stability["approved_mean_points"].equals(stability["mean_points"]):
        means.append(Series("Approved", stability["approved_mean_points"], colour=charts.TEAL))
    # A wobble of a point should not fill the chart.
    usual = [stability["mean_points"].mean() + points for points in (-5, 5)]
    # Chance alone gives a tiny month a PSI that would flatten all the others.
    count = stability["applications"]
    small = (count < FEW_APPLICATIONS) & (count < count.median() / 2)
    index = [Series("", stability.get("training_psi", stability["psi"]).mask(small), "bars")]
    drawing = charts.plot(vintages, index, DECIMAL, rule=(PSI_LIMIT, "Limit"))
    note = "Months with too few applications are left out." * bool(small.any())
    return [
        Chart("Score PSI by vintage", drawing, note),
        Chart("Mean points by vintage", charts.plot(vintages, means, TENTHS, reach=usual)),
    ]


def adaptation_text(notes: dict[str, Any]) -> str:
    if notes["target"] is None:
        return "The training applications were not reweighted."
    target = {
        "recent": "the vintages that were recent at training",
        "oot": "the out-of-time vintages (their features, never their outcomes)",
    }[notes["target"]]
    compared = (
        f"A classifier tells the training applications from {target} with an AUC of "
        f"{notes['domain_auc']:.2f}, where 0.5 means alike."
    )
    if notes["power"] == 0:
        return f"{compared} That is no clear drift, so nothing was reweighted."
    return (
        f"{compared} Training was reweighted towards them by the `{notes['method']}` method, which "
        f"left an effective sample of {notes['effective_share']:.0%}."
    )


def shift_chart(notes: dict[str, Any]) -> Chart:
    shift = pd.DataFrame(notes["shift"]).head(_MOST_FEATURES)
    series = [Series("Before weighting", shift["before"], "bars", charts.GREY)]
    if notes["power"]:
        series.append(Series("After", shift["after"], "bars"))
    drawing = charts.bar_chart(shift["feature"], series, DECIMAL)
    return Chart(
        "The features that moved most", drawing, f"PSI from ins to {notes['target']}, at training."
    )
