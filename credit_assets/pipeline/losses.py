"""What the book will lose, in money. `expected_losses` does the work, and hands on the totals."""

from datetime import date

import pandas as pd

from credit_assets.engine.stage import stage
from credit_assets.project.settings import CARRYING_SECTIONS, Settings
from credit_assets.warehouse.table import Staged, Table


@stage("predicting", reads=("labels", "columns", "loss", *CARRYING_SECTIONS))
def expected_losses(
    approved_applications: Table,
    loan_outcomes: Table,
    raw_performance: Table,
    scores: Table,
    settings: Settings,
    as_of: date,
) -> Staged:
    """Each open loan's balance, IFRS 9 stage, chances of default and expected credit loss."""
    from credit_assets.pipeline.loss_book import value_book

    return value_book(
        approved_applications, loan_outcomes, raw_performance, scores, settings, as_of
    )


@stage("predicting")
def loss_forecast(expected_losses: Table) -> pd.DataFrame:
    """Each vintage's lifetime loss by scenario, undiscounted, with a 90% interval."""
    return _totals(expected_losses, "loss_forecast")


@stage("predicting")
def book_loss(expected_losses: Table) -> pd.DataFrame:
    """The whole book's lifetime loss by scenario, undiscounted, with a 90% interval."""
    return _totals(expected_losses, "book_loss")


@stage("predicting")
def book_outlook(expected_losses: Table) -> pd.DataFrame:
    """The open loans' balances, arrears and net write-offs in each of the next twelve months."""
    return _totals(expected_losses, "book_outlook")


@stage("predicting")
def segment_loss(expected_losses: Table) -> pd.DataFrame:
    """`loss_forecast` by segment value. A row without a vintage holds all of them."""
    return _totals(expected_losses, "segment_loss")


@stage("predicting")
def segment_outlook(expected_losses: Table) -> pd.DataFrame:
    """`book_outlook` by segment value."""
    return _totals(expected_losses, "segment_outlook")


@stage("predicting")
def loss_history(
    loss_forecast: Table, segment_loss: Table, model_in_force: Table, previous: Table, as_of: date
) -> pd.DataFrame:
    """Every `as_of`'s loss forecasts. Rows are only ever added, and can't be rebuilt."""
    from credit_assets.pipeline import loss_book

    now = loss_book.by_vintage(loss_forecast.frame(), segment_loss.frame())
    model_id = model_in_force.arrow()["model_id"][0].as_py()
    return loss_book.extend_history(
        previous.frame() if previous.exists() else None, now, model_id, as_of
    )


@stage("predicting")
def loss_change(
    loss_forecast: Table, segment_loss: Table, loss_history: Table, as_of: date
) -> pd.DataFrame:
    """The change in the remaining loss since the last month recorded: new lending, run-off and
    changed expectations."""
    from credit_assets.pipeline import loss_book

    now = loss_book.by_vintage(loss_forecast.frame(), segment_loss.frame())
    return loss_book.change_since_last(loss_history.frame(), now, as_of)


def _totals(expected_losses: Table, name: str) -> pd.DataFrame:
    from credit_assets.pipeline.loss_book import totals

    return totals(expected_losses.document(), name)
