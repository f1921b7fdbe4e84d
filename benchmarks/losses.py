"""Vintage and lifetime loss forecasts against what happened, on real and on simulated lenders.

The seeds here, from 5,000 up, were not used while the forecaster was built.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import ROOT, print_table
from credit_assets import LossForecaster, Scorecard, backtest_summary, backtest_vintages
from credit_assets.methods.months import month_numbers
from credit_assets.project.simulation import simulate_lender

LENDING_CLUB = ROOT.parent / "shared" / "data" / "lendingclub-lifetime" / "inbox" / "loans.csv.gz"
COLUMNS = {"id_col": "loan_id", "vintage_col": "issue_d"}
FEATURES = [
    *("sub_grade", "term", "purpose", "home_ownership", "annual_inc", "dti", "inq_last_6mths"),
    *("pub_rec", "revol_util"),
]
SIMULATED = {
    "vintage_col": "application_date",
    "amount_col": "loan_amount",
    "term_col": "term_months",
    "rate_col": "interest_rate",
    "score_col": "old_score",
    "loss_col": "net_loss",
    "written_off_col": "lost",
}


def real_forecaster(score: str) -> LossForecaster:
    return LossForecaster(
        **COLUMNS,
        amount_col="funded_amnt",
        rate_col="int_rate",
        score_col=score,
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


def scorecard_of_the_day(loans: pd.DataFrame, month: str) -> np.ndarray:
    """Each loan's chance of a write-off by month 12, learned from those that were as old then."""
    issued, closed = month_numbers(loans["issue_d"]), month_numbers(loans["closed"])
    mature = issued + 12 <= month_numbers([month])[0]
    bad = loans["lost"] & (closed - issued <= 12)
    scorecard = Scorecard().fit(loans.loc[mature, FEATURES], bad[mature])
    return scorecard.predict_proba(loans[FEATURES])[:, 1]


def real_table(loans: pd.DataFrame) -> None:
    rows = []
    for month in pd.date_range("2009-12", "2013-06", freq="6MS").strftime("%Y-%m"):
        scored, row = loans.assign(scorecard=scorecard_of_the_day(loans, month)), {"as of": month}
        remaining = loans.query("issue_d <= @month < closed and lost")["net_loss"].sum()
        for score in "sub-grade", "scorecard":
            book = real_forecaster(score).fit(scored, as_of=month).book_loss_.iloc[0]
            row |= {f"{score}: {name}": x for name, x in judged(book, remaining).items()}
        rows.append(row)
    mean = pd.DataFrame(rows).drop(columns="as of").abs().mean().to_dict()
    print_table("LendingClub's remaining loss", [*rows, {"as of": "mean absolute"} | mean])


def simulated_book(rows: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The booked loans, with their closing dates and true losses, and their panel."""
    lender = simulate_lender(rows, seed)
    loans, truth = (frame[lender.truth["booked"]] for frame in (lender.applications, lender.truth))
    ends = truth["vintage"].to_numpy("datetime64[M]") + truth["closed_mob"].to_numpy(int)
    closed = pd.Series(ends, loans.index).where(ends <= truth["vintage"].max().to_datetime64())
    return (
        loans.assign(closed=closed, lost=loans["net_loss"].notna(), truth=truth["lifetime_loss"]),
        lender.performance.assign(lost=lender.performance["status"] == "written_off"),
    )


def fits(loans: pd.DataFrame, panel: pd.DataFrame) -> dict[str, Callable[[], LossForecaster]]:
    from_panel = LossForecaster(**SIMULATED, balance_col="balance")
    from_closings = LossForecaster(**SIMULATED, closed_col="closed")
    return {
        "a monthly panel": partial(from_panel.fit, loans, panel),
        "closing dates": partial(from_closings.fit, loans),
    }


def simulated_table(seeds: range) -> None:
    rows = []
    for seed in seeds:
        loans, panel = simulated_book(30_000, seed)
        for source, fit in fits(loans, panel).items():
            book = fit().book_loss_.iloc[0]
            rows.append({"from": source} | judged(book, loans["truth"].sum() - book["lost_so_far"]))
    summary = (
        pd.DataFrame(rows)
        .groupby("from", as_index=False)
        .agg(
            bias=("error", "mean"),
            standard_error=("error", "sem"),
            absolute_error=("error", lambda errors: errors.abs().mean()),
            coverage=("covered", "mean"),
        )
    )
    print_table(f"{len(seeds)} simulated lenders", summary.to_dict("records"))


def cost_table(copies: int) -> None:
    loans, panel = simulated_book(100_000, 5000)
    loan = pd.Index(loans["application_id"]).get_indexer(panel["application_id"])
    panel = pd.concat([panel[["mob", "dpd", "balance", "lost"]]] * copies, ignore_index=True)
    panel["application_id"] = (len(loans) * np.arange(copies)[:, None] + loan).ravel()
    loans = pd.concat([loans[[*SIMULATED.values(), "closed"]]] * copies, ignore_index=True)
    rows = []
    for source, fit in fits(loans.assign(application_id=loans.index), panel).items():
        start = time.process_time()
        row = {"from": source, "open loans": len(fit().expected_losses_)}
        row["CPU seconds"] = time.process_time() - start
        tracemalloc.start()
        fit()
        rows.append(row | {"GB more": tracemalloc.get_traced_memory()[1] / 1e9})
        tracemalloc.stop()
    print_table(f"Cost, with {len(loans):,} loans and {len(panel):,} performance rows", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small run")
    quick = parser.parse_args().quick
    simulated_table(range(5000, 5001 if quick else 5200))
    cost_table(1 if quick else 23)
    if not LENDING_CLUB.exists():
        print(f"\nSkipped: {LENDING_CLUB} is not there.")
        return
    loans = pd.read_csv(LENDING_CLUB)
    loans["lost"] = loans["loan_status"] == "Charged Off"
    loans["sub-grade"] = loans["sub_grade"].rank(method="dense")
    vintage_table(loans)
    real_table(loans)


if __name__ == "__main__":
    main()
