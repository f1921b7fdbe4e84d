"""The model itself: the scorecard, feature by feature, and the overdue table."""

import pandas as pd

from credit_assets.errors import counted
from credit_assets.methods.charts.bins import rate_bars
from credit_assets.methods.formats import RATE
from credit_assets.methods.scorecard.scorer import Scorer
from credit_assets.reports.document import Blocks, Chart, Charts, Heading, Notice, ReportTable
from credit_assets.reports.facts import Facts

_MOST_FEATURES, _MOST_BINS = 12, 20
_MOST_ROWS_LEFT_OUT = 200


def scorecard(facts: Facts) -> Blocks:
    card: Scorer = facts.model.scorecard
    table, scale = card.table_, card.get_params()
    summary = card.summary_.sort_values("iv", ascending=False, kind="stable")
    inferred = bool((table["rows"] > table["observed_rows"]).any())
    population = f"training applications (`ins`){', with inferred rejects' if inferred else ''}"
    yield (
        f"A score is the sum of the points of {counted(len(summary), 'feature')}, and high is "
        f"good. {scale['points']:g} points stand for {scale['odds']:g} good loans to one bad, and "
        f"every {scale['pdo']:g} more double those odds. The charts show the bad rate of each bin "
        f"among the {population}, for up to {_MOST_FEATURES} features, the most informative first."
    )
    if card.warnings_:
        yield Notice("Kept as you asked", card.warnings_)
    by_feature = dict(list(table.groupby("feature", sort=False)))
    charted = summary["feature"].head(_MOST_FEATURES)
    yield Charts([_feature_chart(name, by_feature[name]) for name in charted])
    yield ReportTable(
        "Features",
        summary,
        "IV is the information value. The coefficient is the slope of a feature's points on its "
        "WoE, p is the chance that noise would add as much beside the other features, and VIF is "
        "the variance inflation. An unseen value scores as average risk, and is flagged.",
        bars=["iv"],
        headings={"p_value": "p", "vif": "VIF"},
    )
    if card.dropped_:
        dropped = pd.DataFrame(card.dropped_.items(), columns=["feature", "reason"])
        yield ReportTable("Features left out", dropped)
    yield points_table(table, f"Counts and rates are of the {population}.")
    if len(left_out := card.dropped_table_):
        yield ReportTable(
            "Bins of features left out",
            left_out.drop(columns="rows"),  # an inferred reject may be two of them
            f"Each feature on its own, among the {population}.",
            bars=["bad_rate"],
            shown="workbook" if len(left_out) > _MOST_ROWS_LEFT_OUT else "folded",
        )

    overdue = facts.model.overdue
    rates = overdue.table()
    yield Heading("Overdue table")
    yield (
        f"Each application's overdue rates are read from its bin of `{overdue.feature}`. They are "
        "the observed rates of the `ins` loans; a reject's are assumed."
    )
    yield rates_by_label(rates)
    yield ReportTable(
        "Overdue table",
        rates,
        "Observed `ins` loans, by label and bin.",
        bars=["base_rate"],
        shown="workbook",
        headings={"lower": "95% from", "upper": "95% to"},
    )


def points_table(table: pd.DataFrame, note: str = "") -> ReportTable:
    columns = ["feature", "bin", "points", "observed_rows", "weight", "share", "goods", "bads"]
    return ReportTable(
        "Scorecard",
        table[[*columns, "bad_rate", "woe", "iv"]],
        note,
        ["bad_rate"],
        headings={"observed_rows": "Observed loans"},
    )


def rates_by_label(rates: pd.DataFrame) -> ReportTable:
    wide = rates.pivot(index="bin", columns="label", values="predicted_rate")
    wide = wide.loc[rates["bin"].unique(), rates["label"].unique()]
    return ReportTable(
        "Overdue rates by bin",
        wide.reset_index(),
        "Predicted rates of booked loans.",
        bars=list(wide),
        formats=dict.fromkeys(wide, RATE),
        headings={label: "Bad rate" if label == "bad" else label for label in wide},
    )


def _feature_chart(name: str, bins: pd.DataFrame) -> Chart:
    drawing = rate_bars(bins[bins["weight"] > 0].head(_MOST_BINS))
    span = f"{bins['points'].min()} to {bins['points'].max()} points"
    return Chart(name, drawing, f"{span}, IV {bins['iv'].sum():.3f}")
