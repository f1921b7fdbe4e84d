"""Vintage and lifetime loss forecasts against what happened, on real and on simulated lenders."""

import argparse
import time
import tracemalloc

import numpy as np
import pandas as pd

from benchmarks.harness import ROOT, print_table
from credit_assets import LossForecaster, backtest_summary, backtest_vintages
from credit_assets.methods.months import month_numbers
from credit_assets.project.simulation import simulate_lender

LENDING_CLUB = ROOT.parent / "shared" / "data" / "lendingclub-lifetime" / "inbox" / "loans.csv.gz"
COLUMNS = {"id_col": "loan_id", "vintage_col": "issue_d"}


def real_forecaster() -> LossForecaster:
    return LossForecaster(
        **COLUMNS,
        amount_col="funded_amnt",
        rate_col="int_rate",
        score_col="grade_rank",
        closed_col="closed",
        loss_col="net_loss",
        written_off_col="lost",
    )


def vintage_table(loans: pd.DataFrame) -> None:
    """With the interest rate as the score, on vintages of 200 loans or more."""
    ended = month_numbers(loans["closed"]) - month_numbers(loans["issue_d"])
    loan, mob = np.nonzero(np.arange(25) <= ended[:, None])
    lost = loans["lost"].to_numpy()[loan] & (mob == ended[loan])
    panel = pd.DataFrame(
        {"loan_id": loans["loan_id"].to_numpy()[loan], "mob": mob, "dpd": 1 * lost}
    )
    sizes, replays = loans["issue_d"].value_counts(), []
    for months, first in (12, "2009-03"), (24, "2010-03"):
        dates = pd.date_range(first, "2012-06", freq="3MS")
        rows = backtest_vintages(
            loans, panel, dates, mobs=months, dpds=0, score_col="int_rate", **COLUMNS
        )
        replays.append(rows[rows["vintage"].isin(pd.to_datetime(sizes.index[sizes >= 200]))])
    print_table("LendingClub's vintages", backtest_summary(pd.concat(replays)).to_dict("records"))


def judged(book: pd.Series, remaining: float) -> dict[str, float]:
    forecast, lower, upper = book[["forecast", "lower", "upper"]] - book["lost_so_far"]
    return {"error": forecast / remaining - 1, "covered": float(lower <= remaining <= upper)}


def real_table(loans: pd.DataFrame) -> None:
    rows = []
    for month in pd.date_range("2009-12", "2013-06", freq="6MS").strftime("%Y-%m"):
        book = real_forecaster().fit(loans, as_of=month).book_loss_.iloc[0]
        remaining = loans.query("issue_d <= @month < closed and lost")["net_loss"].sum()
        rows.append({"as of": month} | judged(book, remaining))
    mean = pd.DataFrame(rows).drop(columns="as of").abs().mean().to_dict()
    print_table("LendingClub's remaining loss", [*rows, {"as of": "mean absolute"} | mean])


def simulated_table(seeds: range) -> None:
    rows = []
    for seed in seeds:
        lender = simulate_lender(30_000, seed)
        panel = lender.performance.assign(lost=lender.performance["status"] == "written_off")
        forecaster = LossForecaster(
            vintage_col="application_date",
            amount_col="loan_amount",
            term_col="term_months",
            rate_col="interest_rate",
            score_col="old_score",
            loss_col="net_loss",
            balance_col="balance",
            written_off_col="lost",
        )
        book = forecaster.fit(lender.applications[lender.truth["booked"]], panel).book_loss_.iloc[0]
        rows.append(judged(book, lender.truth["lifetime_loss"].sum() - book["lost_so_far"]))
    print_table(f"{len(seeds)} simulated lenders", [pd.DataFrame(rows).mean().to_dict()])


def cost_table(loans: pd.DataFrame, copies: int) -> None:
    many = pd.concat([loans] * copies).assign(loan_id=np.arange(copies * len(loans)))
    start = time.process_time()
    open_loans = len(real_forecaster().fit(many, as_of="2011-12").expected_losses_)
    seconds = time.process_time() - start
    tracemalloc.start()
    real_forecaster().fit(many, as_of="2011-12")
    peak = tracemalloc.get_traced_memory()[1] / 1e9
    print_table("Cost", [{"open loans": open_loans, "CPU seconds": seconds, "GB more": peak}])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small run")
    quick = parser.parse_args().quick
    simulated_table(range(5000, 5001 if quick else 5012))
    if not LENDING_CLUB.exists():
        print(f"\nSkipped: {LENDING_CLUB} is not there.")
        return
    loans = pd.read_csv(LENDING_CLUB)
    loans["lost"] = loans["loan_status"] == "Charged Off"
    loans["grade_rank"] = loans["sub_grade"].rank(method="dense")
    vintage_table(loans)
    real_table(loans)
    cost_table(loans, 1 if quick else 30)


if __name__ == "__main__":
    main()
