"""What the book will lose, in money."""

import pandas as pd

from credit_assets.methods import charts
from credit_assets.methods.charts import Series
from credit_assets.methods.formats import COUNT, PERCENT, WHOLE, months
from credit_assets.reports.document import (
    Blocks,
    Chart,
    Charts,
    Figure,
    Figures,
    Notice,
    ReportTable,
    Shown,
)
from credit_assets.reports.facts import Facts
from credit_assets.reports.vocabulary import INTERVAL_90

_MONEY = {
    "lent": "Lent",
    "lost_so_far": "Lost so far",
    "forecast": "Lifetime loss",
    **INTERVAL_90,
    "balance": "Balance",
    "balance_in_arrears": "In arrears",
    "write_offs": "Net write-offs",
    "ecl": "Expected credit loss",
    "opening": "Remaining then",
    "new_lending": "New lending",
    "run_off": "Run-off",
    "changed_expectations": "Changed expectations",
    "closing": "Remaining now",
}
_FORMATS = dict.fromkeys([*_MONEY, "weight"], COUNT) | {"stage": WHOLE, "ecl_share": PERCENT}
_HEADINGS = _MONEY | {"weight": "Loans", "ecl_share": "Share of balance"}
_CHARTED = 60
_STAGES = "Open loans. In stage 2 the risk has risen much since booking, and stage 3 is in default."


def losses(facts: Facts) -> Blocks:
    notes = facts.notes("expected_losses")
    if "skipped" in notes:
        yield notes["skipped"]
        return

    def table(title: str, rows: pd.DataFrame, note: str, shown: Shown = "open") -> ReportTable:
        if "scenario" in rows and not scenarios:  # `weighted` would repeat `base`
            rows = rows[rows["scenario"] == "base"].drop(columns="scenario")
        return ReportTable(title, rows, note, (), shown, _FORMATS, _HEADINGS)

    book, vintages, stages = facts.frame("book_loss"), facts.frame("loss_forecast"), _stages(facts)
    outlook, base = facts.frame("book_outlook"), book.set_index("scenario").loc["base"]
    scenarios = len(book) > 2
    year = outlook.loc[outlook["scenario"] == "base", "write_offs"].sum()
    yield Figures(
        [
            still_to_come(book),
            Figure("In the next 12 months", COUNT.text(year), "written off, after recoveries"),
            Figure("Expected credit loss", COUNT.text(stages["ecl"].sum()), "by stage, discounted"),
            Figure("Open balance", COUNT.text(base["balance"]), f"of {base['lent']:,.0f} lent"),
        ]
    )
    yield (
        "The loss still to come is over the open loans' whole lives. The expected credit loss is "
        "discounted, and for a loan in stage 1 counts only the defaults of the next 12 months."
    ) + (" It weighs all scenarios; the other figures are of `base`." if scenarios else "")
    yield Charts([_by_vintage(vintages[vintages["scenario"] == "base"].tail(_CHARTED))])
    yield table("Lifetime loss", book, "Undiscounted, and with what is lost already.")
    yield table("Expected loss by stage", stages, _STAGES)
    if len(change := facts.frame("loss_change")):
        since = change["since"].iloc[0]
        note = f"In the loss still to come, since {since:%Y-%m}. Run-off is what was written off."
        change, whole = change.drop(columns="since"), change["segment"].isna()
        yield table("Change in the loss", change[whole].drop(columns=["segment", "value"]), note)
        if not whole.all():
            yield table("Change in the loss by segment", change[~whole], note, "folded")
    coming = "Today's open loans only."
    yield table("The next twelve months", outlook.dropna(axis=1, how="all"), coming, "folded")
    yield table("Lifetime loss by vintage", vintages, "Vintages' intervals don't add up.", "folded")
    if len(segments := facts.frame("segment_loss")):
        whole = segments["vintage"].isna()
        yield table(
            "Lifetime loss by segment", segments[whole].drop(columns="vintage"), "", "folded"
        )
        yield table("Loss by segment and vintage", segments[~whole], "", "workbook")
        yield table("Twelve months by segment", facts.frame("segment_outlook"), coming, "workbook")
    caveat = "These figures feed an allowance, but don't settle one."
    yield Notice("What the losses assume", [*notes["assumptions"], caveat])


def still_to_come(book: pd.DataFrame) -> Figure:
    """In the base scenario of `book_loss`."""
    base = book.set_index("scenario").loc["base"]
    loss, lower, upper = (base[["forecast", "lower", "upper"]] - base["lost_so_far"]).map(
        COUNT.text
    )
    return Figure("Loss still to come", loss, f"90% interval {lower} to {upper}")


def _stages(facts: Facts) -> pd.DataFrame:
    loans = facts.tables["expected_losses"].frame(["stage", "weight", "balance", "ecl"])
    loans[["balance", "ecl"]] = loans[["balance", "ecl"]].mul(loans["weight"], axis=0)
    stages = loans.groupby("stage", as_index=False).sum()
    return stages.assign(ecl_share=stages["ecl"] / stages["balance"])


def _by_vintage(rows: pd.DataFrame) -> Chart:
    share = rows[["lost_so_far", "forecast", "lower", "upper"]].div(rows["lent"], axis=0)
    ends = share["lower"], share["upper"]
    series = [
        Series("Lost so far", share["lost_so_far"], "bars", charts.PALE),
        Series("Lifetime, with 90% interval", share["forecast"], "dots", charts.ORANGE, *ends),
    ]
    drawing = charts.plot(months(rows["vintage"]), series, height=240)
    return Chart(
        "Loss by vintage", drawing, "Share of the amount lent, in the base scenario.", True
    )
