"""Where to set the cut-off today: bad rates, profit, swaps, grades, and what to learn next."""

from typing import Any

import pandas as pd

from credit_assets.errors import counted
from credit_assets.methods import charts
from credit_assets.methods.charts import Series
from credit_assets.methods.formats import COUNT, PERCENT, RATE
from credit_assets.reports.document import Blocks, Chart, Charts, Heading, Notice, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.sections.sensitivity import held_out_tables
from credit_assets.reports.vocabulary import at_label

_RATES = ["bad_rate", "bad_rate_low", "bad_rate_high"]
_PROFITS = ["profit", "profit_low", "profit_high"]
_MONEY = dict.fromkeys([*_PROFITS, "expected_cost"], COUNT)
_HEADINGS = {"profit_low": "Profit, low", "profit_high": "Profit, high"}


def cutoffs(facts: Facts) -> Blocks:
    notes = facts.notes("cutoffs")
    if "vintages" in notes:
        yield from _outlook(facts.frame("cutoffs").sort_values("cutoff", ascending=False), notes)
    if notes.get("messages"):
        yield Notice("Notes", notes["messages"])
    if "swap" in notes:
        yield from _swap_set(notes["swap"])
    if "plan" in notes:
        yield from _plan(notes["plan"], notes["band"])
    yield from held_out_tables(facts.evaluation, shown="workbook")


def grades(facts: Facts) -> Blocks:
    notes = facts.notes("grades")
    if "vintages" not in notes:
        return
    table = facts.frame("grades").sort_values("min_points", ascending=False)
    failing = [alert["subject"] for alert in notes["alerts"]]
    tested = "No loan that could test them has matured yet."
    if notes["tested"]:
        tested = (
            f"The test is on the matured loans of {notes['tested']}, which the model was not "
            "fitted on. A small Jeffreys p says that their `pd` was too low."
        )
    if facts.settings.columns.weight:
        tested += " Rates use the sampling weights, so they are not bads over loans."
    yield f"Shares and mean `pd` are those of the applicants of {notes['vintages']}. {tested}"
    yield ReportTable(
        "Grades",
        table.assign(test=table["grade"].isin(failing).map({True: "understated", False: ""})),
        bars=["share"],
        formats={"pd": RATE, "loans_pd": RATE},
        headings={"min_points": "From points", "pd": "Mean pd", "loans_pd": "Loans' mean pd"}
        | {"lower": "95% from", "upper": "95% to"},
        marked="test",
    )


def _outlook(table: pd.DataFrame, notes: dict[str, Any]) -> Blocks:
    has_rejects, priced = bool(table["rejected_share"].any()), "profit" in notes
    level = "No forecast covers them, so they are taken to be as risky as those loans."
    if notes["forecast"]:
        rate, low, high = map(PERCENT.text, notes["forecast"])
        level = (
            f"In these months the approved are put at {rate} bad ({low} to {high}), which "
            f"is {notes['odds_today']:.2f} times the odds of those loans at the same score."
        )
    yield (
        f"What approving at or above each score would make of the "
        f"{counted(notes['applications'], 'application')} of {notes['vintages']}"
        f"{at_label(notes['label'])}. How risk falls with the score is measured on "
        f"{counted(notes['loans'], 'matured loan')}. {level}"
    )
    if has_rejects and notes["band"]:
        yield _band(notes["band"])
    kept = "Approval rate" if has_rejects else "Share of loans kept"
    drawn = [_chart("Bad rate of the approved book", table, _RATES, kept, wide=not priced)]
    if priced:
        yield _profit(table, notes["profit"])
        drawn.append(_chart("Expected profit", table, _PROFITS, kept))
    yield Charts(drawn)
    columns = ["approval_rate", *["rejected_share"] * has_rejects, *_RATES, *_PROFITS * priced]
    yield ReportTable(
        "Cut-off table",
        table[["cutoff", *columns, *["mark"] * bool(table["mark"].any())]],
        "A 95% range holds the doubt about the score, the level and the rejects, and the luck of "
        "so many applicants. Any knock-outs are refused at every score.",
        bars=["approval_rate"],
        formats=_MONEY | {"rejected_share": PERCENT},
        headings=_HEADINGS
        | {"approval_rate": kept, "rejected_share": "Of which now rejected", "mark": "Note"},
        marked="mark",
    )


def _chart(
    title: str, table: pd.DataFrame, columns: list[str], x: str, wide: bool = False
) -> Chart:
    values, lower, upper = (table[name] for name in columns)
    drawing = charts.plot(
        table["approval_rate"].to_numpy(),
        [Series("", values, "line", charts.BLUE, lower, upper)],
        PERCENT if columns is _RATES else COUNT,
        x_form=PERCENT,
        x_title=x,
    )
    return Chart(title, drawing, "With its 95% range.", wide)


def _band(band: dict[str, Any]) -> str:
    if band["basis"] == "assumption":
        return (
            f"Rejects have no outcomes, so their odds of bad are taken at {band['low']:g} to "
            f"{band['high']:g} times the inferred odds. That is an assumption."
        )
    return (
        f"The outcomes of {counted(band['random_approvals'], 'loan')} approved at random put the "
        f"rejects' odds of bad at {band['factor']:.2f} times the inferred ({band['low']:.2f} to "
        f"{band['high']:.2f}), knock-outs aside. The table uses that measurement."
    )


def _profit(table: pd.DataFrame, notes: dict[str, Any]) -> str:
    best = "At the low end of its range, every cut-off loses money."
    for row in table[table["cutoff"] == notes["best_cutoff"]].itertuples():
        best = (
            f"Judged by the low end of its range, the best cut-off is {row.cutoff:.0f}: it takes "
            f"{row.approval_rate:.1%} and is expected to earn {row.profit:,.0f} "
            f"({row.profit_low:,.0f} to {row.profit_high:,.0f})."
        )
    return (
        f"Profit is the interest over these loans' lives, less funding at "
        f"{notes['cost_of_funds']:g}% a year and a loss of {notes['lgd']:.0%} of what a "
        f"written-off loan owes. It is not discounted, and holds no fees or running costs. {best}"
    )


def _swap_set(swap: dict[str, Any]) -> Blocks:
    groups = pd.DataFrame(swap["groups"]).set_index("group").astype(float)
    before, after = groups.loc["approved now"], groups.loc["approved at the cut-off"]
    which = "your cut-off" if swap["own"] else "the cut-off that approves about as many"
    rate = PERCENT.text
    yield Heading("Who would be swapped")
    if not after["weight"]:
        yield f"At {swap['cutoff']:g} points, {which}, nobody would be approved."
        return
    yield (
        f"At {swap['cutoff']:g} points, {which}, approvals would go from {rate(before['share'])} "
        f"to {rate(after['share'])} of the applications, and the book's bad rate from "
        f"{rate(before['bad_rate'])} to {rate(after['bad_rate'])} ({rate(after['bad_rate_low'])} "
        f"to {rate(after['bad_rate_high'])})."
    )
    yield ReportTable(
        "Swap set",
        groups[groups["weight"] > 0].reset_index(),
        "Swapped out: approved, but below the cut-off. Swapped in: rejected, but at or above it.",
        bars=["share"],
        formats=_MONEY,
        headings=_HEADINGS,
    )


def _plan(plan: dict[str, Any], band: dict[str, Any]) -> Blocks:
    table = pd.DataFrame(plan["table"])
    total = table.sum()
    money = ""
    if "expected_cost" in total:
        cost = total["expected_cost"]
        money = (
            f" With their interest, they should {'cost' if cost > 0 else 'earn'} {abs(cost):,.0f}."
        )
    share = total["approve"] / total["rejects"]
    size = f"{share:.1%} of" if share <= 1 else f"{share:.1f} times"
    yield Heading("A plan for random approvals")
    yield (
        f"The rejects' band now runs from {band['low']:.2f} to {band['high']:.2f} times their "
        f"inferred odds: a factor of {plan['width_now']:.2f}. To halve that width in log-odds, to "
        f"a factor of {plan['width_after']:.2f}, book {counted(total['approve'], 'reject')} at "
        f"random, as below. That is {size} these vintages' rejects, knock-outs aside, and "
        f"{total['expected_bads']:,.0f} of them are expected to go bad.{money} Mark them in "
        "`columns.random_approval`: the band narrows as they mature."
    )
    yield ReportTable(
        "Random approvals",
        table,
        "Draw them by lot within each band, with no underwriter's say. Where the files hold a "
        "sample of the rejects, they count by their weight.",
        formats=_MONEY | {"rejects": COUNT, "expected_bads": COUNT},
        headings={
            "min_points": "From points",
            "max_points": "To points",
            "rejects": "Rejects, weighted",
        },
    )
