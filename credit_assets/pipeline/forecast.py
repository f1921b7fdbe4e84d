"""Each vintage's final overdue rates, forecast with the model in force, and their history."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.methods.forecast.backtest import backtest_summary, backtest_table, replay_months
from credit_assets.methods.forecast.book import Book, Reports, whole_histories
from credit_assets.methods.forecast.loans import (
    Codes,
    Loans,
    Outcome,
    as_dates,
    month_numbers,
)
from credit_assets.methods.forecast.tables import forecast_table
from credit_assets.methods.inputs import Floats, as_floats
from credit_assets.methods.labels import Flags
from credit_assets.pipeline.labels import bad_rule, loan_histories, loan_labels, mature_vintages
from credit_assets.pipeline.model import Model
from credit_assets.project import columns as c
from credit_assets.project.months import months_between
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Staged

CONFIDENCE = 0.9
# The replays that every refresh pays for, and those of a backtest that is asked for.
_QUICK_REPLAYS = {"count": 4, "every": 3}
_FULL_REPLAYS = {"count": 36, "every": 1}


def forecast_vintages(warehouse: Warehouse, model: Model, as_of: date) -> Staged:
    """The table `vintage_forecast`. Its notes hold a short backtest, where one is possible."""
    portfolio = _load(warehouse, model, as_of)
    rows = forecast_table(
        portfolio.loans, portfolio.outcomes, portfolio.book, portfolio.as_of, CONFIDENCE
    )
    rows.insert(rows.columns.get_loc("as_of"), "model_id", pd.Series(model.id, rows.index, "str"))
    messages = _messages(rows, model, portfolio.book is not None)
    notes: dict[str, Any] = {"messages": messages, "warnings": []}
    if summary := portfolio.backtest(**_QUICK_REPLAYS).notes:
        notes["backtest"] = summary
    return Staged(rows, notes)


def backtest_forecasts(warehouse: Warehouse, model: Model, as_of: date) -> Staged:
    """Forecasts for up to 36 past months beside what happened, with the errors in the notes."""
    return _load(warehouse, model, as_of).backtest(**_FULL_REPLAYS)


def extend_history(previous: pd.DataFrame | None, forecast: pd.DataFrame) -> pd.DataFrame:
    """The table `forecast_history`. A repeated `as_of` and model replaces its earlier rows."""
    if previous is None:
        return forecast
    keys = ["as_of", "model_id"]
    repeated = pd.MultiIndex.from_frame(previous[keys]).isin(
        pd.MultiIndex.from_frame(forecast[keys])
    )
    return pd.concat([previous[~repeated], forecast]).sort_values(
        "as_of", kind="stable", ignore_index=True
    )


@dataclass(frozen=True)
class _Portfolio:
    loans: Loans
    outcomes: list[Outcome]
    book: Book | None  # None without arrears
    as_of: int

    def backtest(self, count: int, every: int) -> Staged:
        months = replay_months(self.book, self.as_of, count, every) if self.book else []
        rows = backtest_table(self.book, self.outcomes, months, CONFIDENCE)
        if rows.empty:
            return Staged(rows)
        dates = rows["as_of"].drop_duplicates().dt.strftime("%Y-%m-%d").tolist()
        labels = json.loads(backtest_summary(rows).to_json(orient="records"))
        return Staged(rows, {"as_of_dates": dates, "labels": labels})


def _load(warehouse: Warehouse, model: Model, as_of: date) -> _Portfolio:
    settings = warehouse.project.settings
    approved = warehouse["loan_outcomes"].frame()
    labels = loan_labels(approved, settings, as_of)
    booked = labels["booked"].to_numpy()
    month = months_between(date(1970, 1, 1), as_of)

    def numbers(column: pd.Series) -> Floats:
        return as_floats(column, str(column.name))[booked]

    scores = warehouse["scores"].frame([c.DECISION, "points"], categories=[c.DECISION])
    points = scores["points"][scores[c.DECISION] == "approved"]
    months, vintage = month_numbers(approved[c.VINTAGE][booked])
    loans = Loans(
        months=months,
        vintage=vintage,
        start=month - labels["age"].to_numpy(np.int64)[booked],
        risk=-numbers(points),
        bin=_bins(warehouse, model, points)[booked],
        bins=len(model.overdue.by_bin.layout.names_by_code),
        weight=numbers(approved["weight"]),
        amount=numbers(approved["amount"]) if settings.columns.amount else None,
    )
    outcomes = []
    mature: dict[int | None, Flags] = {}
    for label in settings.labels.all:
        if label.mob not in mature:
            dates = mature_vintages(labels, settings, as_of, label)
            mature[label.mob] = np.isin(as_dates(months), np.array(dates, dtype="datetime64[ms]"))
        rule = None if label.mob is None else bad_rule(label, settings)
        rates = np.array([_bin_rates(model, label.name, basis) for basis in loans.bases])
        observed = numbers(labels[label.name])
        outcomes.append(Outcome(label.name, label.mob, rule, observed, rates, mature[label.mob]))

    book = None
    if booked.any() and settings.labels.dpd_columns:
        cells = _reports_in_columns(warehouse, loans, booked, month)
        book = Book(loans, [cells], np.ones(len(vintage), dtype=bool), outcomes, columns=True)
    elif not settings.labels.from_outcome and approved["has_performance"].any():
        reports = _reports_in_panel(warehouse, pa.array(approved[c.ID][booked]))
        followed = whole_histories(loan_histories(approved, as_of))[booked]
        book = Book(loans, reports, followed, outcomes)
    return _Portfolio(loans, outcomes, book, month)


def _bins(warehouse: Warehouse, model: Model, points: pd.Series) -> Codes:
    """Each approved application's bin, as in `overdue_predictions`."""
    layout = model.overdue.by_bin.layout
    if model.overdue.feature == "points":  # far quicker than reading a row per loan and label
        return layout.codes(points, "points") % len(layout.names_by_code)
    texts = ["label", "bin"]
    rows = warehouse["overdue_predictions"].frame([*texts, "assumed"], categories=texts)
    bins = rows["bin"][(rows["label"] == model.overdue.labels[0]) & ~rows["assumed"]]
    return pd.Index(layout.names_by_code).get_indexer(bins)


def _bin_rates(model: Model, label: str, basis: str) -> Floats:
    """A model that saw no amounts gives its rates by count, and one without the label gives NaN."""
    table = model.overdue.by_bin
    if label not in table.labels:
        return np.full(len(table.layout.names_by_code), np.nan)
    by_count = table.predicted(label)
    rates = table.predicted(label, basis) if basis in table.rates else by_count
    return np.where(np.isnan(rates), by_count, rates)


def _reports_in_panel(warehouse: Warehouse, loan_ids: pa.Array) -> Iterator[Reports]:
    rows = warehouse["raw_performance"].arrow([c.ID, "mob", "dpd", "written_off"], None, [c.ID])
    batches = rows.to_batches()
    # Each id is looked up once per batch, rather than once per row.
    distinct = pa.chunked_array([batch[c.ID].dictionary for batch in batches])
    found = pc.index_in(distinct, loan_ids).fill_null(-1).to_numpy()
    for batch in batches:
        ids, mob, dpd, written_off = batch.columns
        loan, found = found[ids.indices.to_numpy()], found[len(ids.dictionary) :]
        days = pc.if_else(written_off, np.inf, dpd).to_numpy(zero_copy_only=False)
        yield Reports(loan, mob.to_numpy(), days).where(loan >= 0)


def _reports_in_columns(warehouse: Warehouse, loans: Loans, booked: Flags, as_of: int) -> Reports:
    mobs = warehouse.project.settings.labels.mobs
    columns = warehouse["approved_applications"].frame([c.dpd_at(mob) for mob in mobs])
    days = columns.to_numpy(np.float64)[booked]
    loan, column = np.nonzero(~np.isnan(days) & (loans.start[:, None] + mobs <= as_of))
    return Reports(loan, np.array(mobs)[column], days[loan, column])


def _messages(rows: pd.DataFrame, model: Model, has_arrears: bool) -> list[str]:
    messages = []
    if plain := rows.loc[rows["method"] == "bin rates", c.VINTAGE].nunique():
        vintages = "1 vintage" if plain == 1 else f"{plain} vintages"
        why = "their arrears are not known" if has_arrears else "there are no performance rows"
        messages.append(f"The forecasts of {vintages} fall back to plain bin rates, since {why}.")
    if new := [name for name in rows["label"].unique() if name not in model.overdue.labels]:
        messages.append(
            f"The model in force has no bin rates for {', '.join(new)}, which can be forecast "
            "from arrears only. `credit-assets run` trains a model that has them."
        )
    return messages
