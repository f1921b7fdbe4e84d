"""How arrears build up: vintage curves and roll rates."""

import pandas as pd

from credit_assets.methods import charts
from credit_assets.methods.charts import Series
from credit_assets.methods.formats import PERCENT, RATE, months
from credit_assets.reports.document import Blocks, Chart, Charts, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.sections.monitoring import arrears_by_month

_LONGEST_CURVE = 36


def arrears(facts: Facts) -> Blocks:
    curves, rolls = facts.frame("vintage_curves"), facts.frame("roll_rates")
    if not curves.empty:
        yield (
            "Each line is one vintage: the share of its loans that has gone bad, "
            "month by month. A young vintage that climbs above the older ones is an early warning."
        )
        yield Charts(curve_charts(curves))
        for dpd, by_mob in _curves_by_threshold(curves).items():
            named = by_mob.rename(columns="Month {}".format)
            yield ReportTable(
                f"Vintage curves, {dpd} days" if dpd is not None else "Vintage curves",
                named.reset_index(),
                "Share of booked loans that "
                + ("ended badly" if dpd is None else f"ever passed {dpd} days past due")
                + ", by month on book.",
                shown="workbook",
                formats=dict.fromkeys(named, RATE),
            )
    if not rolls.empty:
        yield roll_table(rolls)
    if "monthly_arrears" in facts.tables:  # a model's stored evidence has none
        yield from arrears_by_month(facts)


def curve_charts(curves: pd.DataFrame) -> list[Chart]:
    drawn = []
    for dpd, by_mob in _curves_by_threshold(curves[curves["mob"] <= _LONGEST_CURVE]).items():
        names = months(by_mob.index)
        keyed = {names[0], names[len(names) // 2], names[-1]}
        series = [
            Series(name if name in keyed else "", rates, "line", shade)
            for name, rates, shade in zip(
                names, by_mob.to_numpy(), charts.shades(len(names)), strict=True
            )
        ]
        drawing = charts.plot(by_mob.columns.to_numpy(float), series, x_title="Months on book")
        title = "Ended badly" if dpd is None else f"Ever past {dpd} days"
        drawn.append(Chart(title, drawing, "Deeper blue lines are later vintages."))
    return drawn


def roll_table(rolls: pd.DataFrame) -> ReportTable:
    moves = rolls.pivot_table(
        "weight", ["from_rank", "from_bucket"], ["to_rank", "to_bucket"], "sum", fill_value=0
    )
    moves = moves.droplevel(0).droplevel(0, axis=1)
    shares = moves.div(moves.sum(axis=1), axis=0).add_prefix("To ")
    counts = rolls.groupby("from_bucket")["transitions"].sum()
    return ReportTable(
        "Roll rates",
        shares.assign(transitions=counts).reset_index(),
        "Where loans stand a month later, by days past due, over all vintages.",
        formats=dict.fromkeys(shares, PERCENT),
        headings={"from_bucket": "From", "transitions": "Loan months"},
    )


def _curves_by_threshold(curves: pd.DataFrame) -> dict[int | None, pd.DataFrame]:
    """Curves from closing dates have no threshold."""
    return {
        None if pd.isna(dpd) else dpd: rows.pivot(index="vintage", columns="mob", values="bad_rate")
        for dpd, rows in curves.groupby("dpd", dropna=False)
    }
