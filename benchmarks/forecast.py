"""Vintage forecasts against plain bin rates: errors, coverage and time. No peer has them.

The seeds here, from 5,000 up, were not used while the forecaster was built.
"""

import argparse
import contextlib
import io
import shutil
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.arrears_worlds import VINTAGES, WORLDS, loan_book
from benchmarks.harness import ROOT, print_table, timed
from credit_assets import VintageForecaster, backtest_summary, backtest_vintages
from credit_assets.cli import main as credit_assets
from credit_assets.models.registry import Registry
from credit_assets.pipeline.forecast import backtest_forecasts
from credit_assets.project.folder import Project
from credit_assets.project.simulation import simulate_lender, write_project
from credit_assets.warehouse.store import Warehouse

FIRST_SEED = 5000
STEPS = (0.1, 0.0)
TARGET = "mob12_dpd90"
CARD_ACCOUNTS = ROOT.parent / "shared" / "data" / "card-accounts"


def judged(rows: pd.DataFrame, prefix: str = "") -> dict[str, str]:
    summary = backtest_summary(rows.assign(label="all")).iloc[0]
    return {
        f"{prefix}error ratio": f"{summary['error_ratio']:.1f}",
        f"{prefix}coverage": f"{summary['coverage']:.0%}",
    }


def replayed(world: str, loans: int, seeds: range) -> dict[str, str]:
    """Each book is forecast once, in the month of its last vintage."""
    figures = {}
    for step in STEPS:
        books = (loan_book(WORLDS[world], loans, step, seed) for seed in seeds)
        rows = pd.concat(
            backtest_vintages(*book, VINTAGES[-1], score_col="score") for book in books
        )
        figures |= judged(rows[rows["label"] == TARGET], f"step {step:g}: ")
    return figures


def run(folder: Path) -> Warehouse:
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as log,
    ):
        status = credit_assets(["run", str(folder)])
    if status:
        raise RuntimeError(log.getvalue())
    return Warehouse(Project.load(folder))


def through_the_pipeline(rows: int, step: float, seed: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        project = write_project(folder, rows, seed, compress=False, vintage_step=step)
        forecast = run(project)["vintage_forecast"].frame()
    lender = simulate_lender(rows, seed, vintage_step=step)
    booked = lender.truth.assign(count=1, amount=lender.applications["loan_amount"]).query("booked")
    young = forecast[~forecast["mature"] & (forecast["age"] >= 1)]
    by_vintage = dict(list(booked.groupby("vintage")))
    actual = [
        np.average(by_vintage[vintage][label], weights=by_vintage[vintage][basis])
        for vintage, label, basis in young[["vintage", "label", "basis"]].to_numpy()
    ]
    return young.assign(actual=actual)


def pipeline_table(rows: int, seeds: range) -> None:
    table = []
    for step in STEPS:
        forecasts = pd.concat(through_the_pipeline(rows, step, seed) for seed in seeds)
        for basis, part in forecasts.groupby("basis", sort=False):
            target = judged(part[part["label"] == TARGET], f"{TARGET}: ")
            table.append({"step": step, "basis": basis} | target | judged(part, "all labels: "))
    print_table(f"`vintage_forecast` on {len(seeds)} lenders of {rows:,} applications", table)


def card_accounts_table() -> None:
    if not CARD_ACCOUNTS.is_dir():
        print(f"\nSkipped: {CARD_ACCOUNTS} is not there.")
        return
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "inbox").mkdir()
        for path in [CARD_ACCOUNTS / "credit.yaml", *CARD_ACCOUNTS.glob("inbox/*")]:
            shutil.copyfile(path, folder / path.relative_to(CARD_ACCOUNTS))
        warehouse = run(Path(folder))
        as_of = date.fromisoformat(warehouse["inbox_files"].notes()["as_of"])
        backtest = backtest_forecasts(warehouse, Registry(warehouse.project).in_force(), as_of)
    dates = backtest.notes["as_of_dates"]
    print_table(f"card-accounts, {dates[0][:7]} to {dates[-1][:7]}", backtest.notes["labels"])
    target = backtest.rows.query("label == 'mob12_dpd30'")
    years = (target.groupby("as_of").ngroup() // 12).to_numpy()
    print_table(
        "card-accounts, mob12_dpd30, twelve months at a time",
        [
            {"from": f"{part['as_of'].min():%Y-%m}"} | judged(part)
            for _, part in target.groupby(years)
        ],
    )


def timing_table(sizes: list[int]) -> None:
    def times(loans: int) -> dict[str, object]:
        book = loan_book(WORLDS["the demo's"], loans, 0.1, FIRST_SEED)
        forecaster = VintageForecaster(score_col="score", amount_col="amount")
        return {
            "loans": f"{len(book[0]):,}",
            "performance rows": f"{len(book[1]):,}",
            "fit, s": timed(lambda: forecaster.fit(*book, VINTAGES[-1]), 2)[0],
            "backtest of 12 months, s": timed(forecaster.backtest, 2)[0],
        }

    print_table("VintageForecaster, six labels", [times(loans) for loans in sizes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small run")
    quick = parser.parse_args().quick

    def seeds(count: int, skip: int = 0) -> range:
        return range(FIRST_SEED + skip, FIRST_SEED + skip + (1 if quick else count))

    print_table(
        f"{TARGET} at ages 1 to 11, by kind of arrears: 30 books of 1,000 loans a month",
        [
            {"arrears": world} | replayed(world, 1000, seeds(30, 100 * place))
            for place, world in enumerate(WORLDS)
        ],
    )
    sizes = {100: 40, 300: 40} if quick else {100: 40, 300: 40, 3000: 20, 10_000: 15}
    print_table(
        f"{TARGET} at ages 1 to 11, by size",
        [
            {"loans a month": f"{loans:,}", "books": len(seeds(count))}
            | replayed("the demo's", loans, seeds(count, 1000))
            for loans, count in sizes.items()
        ],
    )
    pipeline_table(10_000 if quick else 100_000, seeds(10))
    card_accounts_table()
    timing_table([100] if quick else [100, 18_000])


if __name__ == "__main__":
    main()
